"""Seeded JavaScript expressions of the sort that a report or a schedule has, and what Node makes of them."""

import json
import random
import subprocess

from tests.support.real_agents import NODE

LOCALES = [
    *(None, None, "en", "en-US", "en-GB", "en-CA", "en-IN", "en-AU", "de", "de-DE", "de-CH", "fr-FR", "es-ES", "pt-BR"),
    *("sv-SE", "nl", "pl", "ru-RU", "tr", "ja-JP", "zh-CN", "zh-TW", "ko-KR", "hi-IN", "ar-EG", "th-TH", "fa", "da", "he"),
    *("EN-gb", "en-u-hc-h23", "de-u-co-phonebk", "en-u-kn", "en-u-nu-arab", "ja-u-ca-japanese", ["xx", "it"], "xx", []),
]  # fmt: skip
ZONES = ["UTC", "Asia/Tokyo", "America/New_York", "europe/london", "Asia/Kolkata", "Australia/Lord_Howe", "+05:30"]
WORDS = "a A b B á ä Ä z Z å ö ch ß ss v9 v10 V2 file-2 file_10 co-op coop résumé resume e\u0301 é 中 あ ア 😀 1 01 İ ı"
WIDTHS, DIGITS, STYLES = ["long", "short", "narrow"], ["numeric", "2-digit"], ["full", "long", "medium", "short"]
CLOCK = {"timeZone": ZONES, "hour12": [True, False], "hourCycle": ["h11", "h12", "h23", "h24"]}
DATE_FIELDS = {"weekday": WIDTHS, "year": DIGITS, "month": WIDTHS + DIGITS, "day": DIGITS}
TIME_FIELDS = {"hour": DIGITS, "minute": DIGITS, "second": DIGITS}
RARE_FIELDS = {
    "timeZoneName": ["short", "long", "shortOffset", "longOffset", "shortGeneric", "longGeneric"],
    **{"era": WIDTHS, "dayPeriod": WIDTHS, "fractionalSecondDigits": [1, 2, 3]},
    **{"calendar": ["gregory", "buddhist", "iso8601"], "numberingSystem": ["latn", "deva"]},
}
NUMBER_OPTIONS = {
    **{"minimumFractionDigits": [0, 1, 2], "maximumFractionDigits": [0, 1, 2, 5], "minimumIntegerDigits": [2, 3]},
    **{"maximumSignificantDigits": [1, 3], "useGrouping": [True, False, "min2"], "compactDisplay": ["long"]},
    **{"notation": ["compact", "compact", "scientific", "engineering"], "trailingZeroDisplay": ["stripIfInteger"]},
    **{"signDisplay": ["always", "exceptZero", "never", "negative"], "currencySign": ["accounting"]},
    **{"currencyDisplay": ["code", "name", "narrowSymbol"], "unitDisplay": WIDTHS},
    **{"roundingMode": ["floor", "ceil", "trunc", "expand", "halfEven"], "roundingPriority": ["lessPrecision"]},
}
COLLATOR_OPTIONS = {
    **{"numeric": [True, False], "sensitivity": ["base", "accent", "case", "variant"]},
    **{"caseFirst": ["upper", "lower", "false"], "ignorePunctuation": [True, False], "usage": ["search"]},
}


class Expressions:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def some(self, count):
        kinds = [self.formatted_date, self.formatted_number, self.ordering, self.phrase, self.local_time, self.parsing]
        return [kind() for kind in self.random.choices(kinds, [3, 3, 1, 1, 2, 2], k=count)]

    def one_of(self, *choices):
        return self.random.choice(choices)

    def options(self, table, chance):
        return {name: self.one_of(*values) for name, values in table.items() if self.random.random() < chance}

    def arguments(self, options):
        locale = self.one_of(*LOCALES)
        return f"{'undefined' if locale is None else json.dumps(locale)}, {json.dumps(options)}"

    def date(self):
        """Gives a date in the years that every recent zone database agrees on."""
        at = self.random.randrange(473_385_600_000, 1_735_689_600_000)
        return f"new Date({self.one_of(at, at, at - at % 43_200_000)})"

    def fields(self):
        """Gives a wall time, most often in the night of a change of summer time."""
        day = self.one_of((2, 10), (10, 3), (2, 31), (9, 27), (3, 7), (9, 6), (self.random.randrange(12), 15))
        return 2024, *day, self.one_of(0, 1, 1, 2, 2, 3, 12, 23), self.one_of(0, 15, 30, 59)

    def formatted_date(self):
        fields = self.one_of(
            {},
            self.options({"dateStyle": STYLES, "timeStyle": STYLES}, 0.7),
            self.options(DATE_FIELDS, 0.7),
            self.options(TIME_FIELDS, 0.7),
            self.options(DATE_FIELDS | TIME_FIELDS, 0.7) | self.options(RARE_FIELDS, 0.15),
        )
        given, date = self.arguments(fields | self.options(CLOCK, 0.3)), self.date()
        return self.one_of(
            *(f"{date}.toLocale{part}String({given})" for part in ("", "Date", "Time")),
            *(f"new Intl.DateTimeFormat({given}).{name}({date})" for name in ("format", "formatToParts")),
            f"Intl.DateTimeFormat({self.arguments(self.options({'timeStyle': STYLES} | CLOCK, 0.5))}).resolvedOptions()",
        )

    def formatted_number(self):
        style = self.one_of(
            {},
            {"style": "percent"},
            {"style": "currency", "currency": self.one_of("USD", "eur", "JPY", "CHF", "KWD")},
            {
                "style": "unit",
                "unit": self.one_of("megabyte", "second", "percent", "kilometer-per-hour", "byte-per-day"),
            },
        )
        given = self.arguments(style | self.options(NUMBER_OPTIONS, 0.12))
        usual = round(self.random.uniform(-1, 3) * 10 ** self.random.randrange(-2, 11), self.random.randrange(6))
        number = self.one_of(usual, usual, usual, self.one_of(0, "-0", 1, 2.5, 1.005, 1e21, 1e-7, "NaN", "-Infinity"))
        return self.one_of(
            f"({number}).toLocaleString({given})",
            f"[{number}, null, 12345678901234567891n].toLocaleString({given})",
            f"new Intl.NumberFormat({given}).format('{number}')",
            f"new Intl.NumberFormat({given}).formatToParts({number})",
            f"{{ ...Intl.NumberFormat({given}).resolvedOptions(), roundingPriority: 'which Node misreports' }}",
        )

    def ordering(self):
        given = self.arguments(self.options(COLLATOR_OPTIONS, 0.3))
        words = json.dumps(self.random.sample(WORDS.split(), 16))
        return self.one_of(
            f"{words}.sort((a, b) => a.localeCompare(b, {given}))",
            f"{words}.sort(new Intl.Collator({given}).compare)",
            f"{{ ...Intl.Collator({given}).resolvedOptions(), locale: 'whose keywords Node misreports' }}",
            f"{words}.join('i I').toLocale{self.one_of('Upper', 'Lower')}Case({given})",
        )

    def phrase(self):
        number, unit = self.one_of(-2, -1, "-0", 0, 1, 1.5, 3, 22, 1000), self.one_of("days", "hour", "quarter", "year")
        relative = self.options({"numeric": ["auto"], "style": WIDTHS}, 0.5)
        plural = self.options({"type": ["ordinal"], "minimumFractionDigits": [1]}, 0.4)
        listed = self.options({"type": ["disjunction", "unit"], "style": WIDTHS}, 0.5)
        return self.one_of(
            f"new Intl.RelativeTimeFormat({self.arguments(relative)}).format({number}, '{unit}')",
            f"new Intl.PluralRules({self.arguments(plural)}).select({number})",
            f"new Intl.ListFormat({self.arguments(listed)}).format([...'oixy'].slice({self.random.randrange(5)}))",
        )

    def local_time(self):
        date = self.one_of(self.date(), f"new Date{self.fields()}")
        field = self.one_of("FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds")
        return self.one_of(
            f"{date}.to{self.one_of('', 'Date', 'Time', 'ISO')}String()",
            f"(d => [d.getFullYear(), d.getMonth(), d.getDate(), d.getDay(), d.getHours(), d.getMinutes(), d.getTimezoneOffset()])({date})",
            f"(d => [d.set{field}(d.get{field}() + {self.one_of(-1, 0, 1)}), d])({date})",
            f"{date}.setHours({self.random.randrange(4)}, 30, 0, 0)",
        )

    def parsing(self):
        year, month, day, hour, minute = self.fields()
        name = ("Jan", "February", "mar", "Apr.", "May", "June", "Jul", "AUG", "Sept", "Oct", "Nov", "December")[month]
        iso = f"{year}-{month + 1:02}-{day:02}"
        date = self.one_of(
            *(iso, iso, iso, iso[:7], f"{year}-{month + 1}-{day}", f"{year}/{month + 1}/{day}", iso.replace("-", "")),
            *(f"{month + 1}/{day}/{year}", f"{day}.{month + 1}.{year}", f"{month + 1}/{day}/24", f"{day}-{name}-{year}"),
            *(f"{name} {day}, {year}", f"Sun, {day} {name} {year}", f"{name} {year}", f"{name} {day}th, {year}", "build 7"),
        )  # fmt: skip
        time = self.one_of(f"{hour:02}:{minute:02}", f"{hour:02}:{minute:02}:07.123456", f"{hour}:{minute:02}:07 PM")
        zone = self.one_of(
            "", "", "", "Z", "+09:00", "-0330", "+02", " +0100", " UTC", " EST", " CET", " GMT+2 (a (b))"
        )
        text = self.one_of(date, f"{date}T{time}{zone}", f"{date} {time}{zone}", f"{date}, {time}{zone}")
        return self.one_of(f"Date.parse('{text}')", f"new Date('{text}')")


def program_for(expressions):
    """Gives the body of a function that returns each expression's value as JSON text, or the name of its error."""
    functions = ",\n".join(f"() => ({expression})" for expression in expressions)
    return f"return [{functions}].map((f) => {{ try {{ return JSON.stringify([f()]); }} catch (e) {{ return e.name; }} }});"


def in_node(body, variables):
    program = f"console.log(JSON.stringify((() => {{ {body} }})()))"
    command = [NODE, "--input-type=module"]
    return json.loads(subprocess.check_output(command, input=program.encode(), env=variables))

"""This module formats numbers for `Intl.NumberFormat`, `Intl.PluralRules` and `Intl.RelativeTimeFormat`.

A `skeleton` is ICU's notation for a format's options, such as `currency/EUR .00`. A `number` is decimal text, so that
a BigInt loses no digits.
"""

import functools
from ctypes import c_double, c_void_p

from spwn.engine.intl import icu
from spwn.engine.intl.locales import id_of

_PLURAL_TYPES = ("cardinal", "ordinal")
_WIDTHS = ("long", "short", "narrow")
_UNITS_OF_TIME = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_DECIMAL = 1
_MINIMUM_GROUPING_DIGITS, _AS_THE_LOCALE_DOES = 22, -2
_NO_CAPITALS = 1 << 8


def format_number(tag: str, skeleton: str, number: str) -> str:
    return icu.text_from("unumf_resultToString", _formatted(tag, skeleton, number))


def format_with_fields(tag: str, skeleton: str, number: str) -> tuple[str, list[icu.Field]]:
    result, positions = _formatted(tag, skeleton, number), icu.Handle("ufieldpositer_open")
    icu.call("unumf_resultGetAllFieldPositions", result, positions)
    return icu.text_from("unumf_resultToString", result), icu.fields_in(positions)


def currency_digits(currency: str) -> int:
    return int(icu.call("ucurr_getDefaultFractionDigits", icu.utf16(currency)[0]))


def plural_category(tag: str, kind: str, skeleton: str, number: str) -> str:
    return icu.text_from("uplrules_selectFormatted", _plural_rules(tag, kind), _formatted(tag, skeleton, number))


def plural_categories(tag: str, kind: str) -> list[str]:
    return list(icu.names_from("uplrules_getKeywords", _plural_rules(tag, kind)))


def format_relative_time(tag: str, width: str, is_numeric: bool, number: str, unit: str) -> str:
    name = "ureldatefmt_formatNumeric" if is_numeric else "ureldatefmt_format"
    return icu.text_from(name, _relative_formatter(tag, width), c_double(float(number)), _UNITS_OF_TIME.index(unit))


def _formatted(tag: str, skeleton: str, number: str) -> icu.Handle:
    result, digits = icu.Handle("unumf_openResult", closer="unumf_closeResult"), number.encode()
    if number in ("NaN", "Infinity", "-Infinity"):
        icu.call("unumf_formatDouble", _formatter(tag, skeleton), c_double(float(number)), result)
    else:
        icu.call("unumf_formatDecimal", _formatter(tag, skeleton), digits, len(digits), result)
    return result


@functools.lru_cache(64)
def _formatter(tag: str, skeleton: str) -> icu.Handle:
    return icu.Handle("unumf_openForSkeletonAndLocale", *icu.utf16(skeleton), id_of(tag))


@functools.lru_cache(16)
def _plural_rules(tag: str, kind: str) -> icu.Handle:
    return icu.Handle("uplrules_openForType", id_of(tag), _PLURAL_TYPES.index(kind))


@functools.lru_cache(16)
def _relative_formatter(tag: str, width: str) -> icu.Handle:
    locale, style = id_of(tag), _WIDTHS.index(width)
    digits = c_void_p(icu.call("unum_open", _DECIMAL, None, 0, locale, None, returns=c_void_p))
    icu.function("unum_setAttribute", None)(digits, _MINIMUM_GROUPING_DIGITS, _AS_THE_LOCALE_DOES)
    return icu.Handle("ureldatefmt_open", locale, digits, style, _NO_CAPITALS)  # which now owns `digits`

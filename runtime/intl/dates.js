// `Intl.DateTimeFormat`, and the `toLocale` methods of a `Date`.

import { RealDate, now } from "../clock.js";
import { offsetAsText } from "../date/text.js";
import { callIcu, lookUp, partsOf, memoizeByOptions, tryIcu } from "./host.js";
import { KEYWORD, choicesOf, resolveLocale, supportedLocalesOf, withKeywords } from "./locales.js";
import { Options, defined } from "./options.js";
import { FIELDS, HOUR_LETTERS, PART_TYPES, fieldsIn, patternForFields, patternForStyles } from "./patterns.js";

const STYLES = ["full", "long", "medium", "short"];
const DATE = { needs: ["weekday", "year", "month", "day"], defaults: ["year", "month", "day"], refuses: "timeStyle" };
const TIME = { needs: ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"], defaults: ["hour", "minute", "second"], refuses: "dateStyle" };
const EITHER = { needs: [...DATE.needs, ...TIME.needs], defaults: DATE.defaults };
const BOTH = { ...EITHER, defaults: [...DATE.defaults, ...TIME.defaults] };

const { getTime } = RealDate.prototype;

/** Gives a zone's `name`, and its `id` for the host. */
function resolveZone(given) {
  if (given === undefined) return { id: null, name: tryIcu("ownZoneName") ?? undefined };
  const offset = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(given);
  if (offset) {
    const minutes = Number(offset[1] + 1) * (offset[2] * 60 + Number(offset[3] ?? 0));
    return { id: minutes, name: offsetAsText(minutes, ":") };
  }
  const name = tryIcu("canonicalZone", given);
  if (!name) throw new RangeError(`"${given}" is not a time zone, such as Europe/Paris`);
  return { id: name, name };
}

function resolveHourCycle(base, hour12, asked) {
  const usual = lookUp("hourCycle", base);
  if (hour12 === undefined) return asked ?? usual;
  if (hour12 === (usual === "h11" || usual === "h12")) return usual;
  return hour12 ? (/-JP\b/.test(base) ? "h11" : "h12") : "h23";
}

/** Gives the options that choose fields. If none of those that `kind` needs is among them, its defaults are added. */
function readFields(options, kind, hasStyle) {
  const read = (name) => (name === "fractionalSecondDigits" ? options.integer(name, 1, 3) : options.choice(name, Object.keys(FIELDS[name])));
  const fields = defined(Object.fromEntries(Object.keys(FIELDS).map((name) => [name, read(name)]))), [first] = Object.keys(fields);
  if (hasStyle && first) throw new TypeError(`the option ${first} cannot be used with dateStyle or timeStyle`);
  if (!kind.needs.some((name) => name in fields)) for (const name of kind.defaults) fields[name] = "numeric";
  return fields;
}

/** Gives what the host formats a date with, as `layout`, and a function that gives the resolved options. */
function prepare(locales, given, kind) {
  const options = new Options(given), hour12 = options.flag("hour12"), hc = options.choice("hourCycle", Object.keys(HOUR_LETTERS));
  const overrides = { ca: options.matching("calendar", KEYWORD), nu: options.matching("numberingSystem", KEYWORD) };
  const { base, keywords, locale, inTag } = resolveLocale(locales, hour12 === undefined ? { ...overrides, hc } : overrides);
  const hourCycle = resolveHourCycle(base, hour12, keywords.hc), zone = resolveZone(options.text("timeZone"));
  const styles = defined({ dateStyle: options.choice("dateStyle", STYLES), timeStyle: options.choice("timeStyle", STYLES) });
  const hasStyle = Object.keys(styles).length > 0, fields = readFields(options, kind, hasStyle);
  options.choice("formatMatcher", ["basic", "best fit"]);
  if (styles[kind.refuses]) throw new TypeError(`this method does not take the option ${kind.refuses}`);
  const tag = withKeywords(base, { ...keywords, hc: inTag.hc });
  const pattern = hasStyle ? patternForStyles(tag, styles, hourCycle) : patternForFields(tag, fields, hourCycle, Boolean(options.raw("hour")));
  const resolved = () => ({
    locale,
    calendar: keywords.ca ?? choicesOf(base, "ca")[0],
    numberingSystem: keywords.nu ?? choicesOf(base, "nu")[0],
    timeZone: zone.name,
    ...((styles.timeStyle || fields.hour) && { hourCycle, hour12: hourCycle === "h11" || hourCycle === "h12" }),
    ...(hasStyle ? styles : fieldsIn(pattern)),
  });
  return { layout: [tag, pattern, zone.id], resolved };
}

function timeOf(date) {
  const time = new RealDate(date === undefined ? now() : +date).getTime();
  if (Number.isNaN(time)) throw new RangeError("Invalid time value");
  return time;
}

// Node replaces the narrow space that ICU puts before AM and PM, because programs expect a plain one.
const format = ({ layout }, time) => callIcu("formatDate", ...layout, time).replaceAll("\u202f", " ");

const preparing = (kind) => memoizeByOptions((locales, options) => prepare(locales, options, kind));
const prepareFormatter = preparing(EITHER);

export class DateTimeFormat {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales);
  #prepared;
  #format = (date) => format(this.#prepared, timeOf(date));

  constructor(locales, options) {
    this.#prepared = prepareFormatter(locales, options);
  }

  get format() {
    return this.#format;
  }

  formatToParts(date) {
    return partsOf(callIcu("formatDateWithFields", ...this.#prepared.layout, timeOf(date)), (field) => PART_TYPES.get(field));
  }

  resolvedOptions() {
    return this.#prepared.resolved();
  }
}

function method(kind) {
  const prepared = preparing(kind);
  return function (locales, options) {
    const time = getTime.call(this);
    return Number.isNaN(time) ? "Invalid Date" : format(prepared(locales, options), time);
  };
}

export const methods = { toLocaleString: method(BOTH), toLocaleDateString: method(DATE), toLocaleTimeString: method(TIME) };

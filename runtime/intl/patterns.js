// Turns the options of `Intl.DateTimeFormat` into one of ICU's date patterns, such as "MMM d, y", and back.

import { lookUp, memoize } from "./host.js";

const digits = (letter) => ({ "2-digit": letter.repeat(2), numeric: letter });
const names = (letter, short = letter) => ({ narrow: letter.repeat(5), long: letter.repeat(4), short });

/** For each option that asks for a field, these are the letters that stand for each of its values. */
export const FIELDS = {
  weekday: names("E"),
  era: names("G"),
  year: digits("y"),
  month: { ...names("M", "MMM"), ...digits("M") },
  day: digits("d"),
  dayPeriod: names("B"),
  hour: digits("h"),
  minute: digits("m"),
  second: digits("s"),
  fractionalSecondDigits: { 3: "SSS", 2: "SS", 1: "S" },
  timeZoneName: { long: "zzzz", short: "z", longOffset: "OOOO", shortOffset: "O", longGeneric: "vvvv", shortGeneric: "v" },
};
export const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };

const FIELD_NUMBERS = {
  era: [0],
  year: [1, 20],
  month: [2, 26],
  day: [3],
  hour: [4, 5, 15, 16],
  minute: [6],
  second: [7],
  fractionalSecond: [8],
  weekday: [9, 19, 25],
  dayPeriod: [14, 35, 36],
  timeZoneName: [17, 24, 31],
  yearName: [30],
  relatedYear: [34],
};
/** This maps a member of ICU's `UDateFormatField` to the type of a part. */
export const PART_TYPES = new Map(Object.entries(FIELD_NUMBERS).flatMap(([type, numbers]) => numbers.map((number) => [number, type])));

const QUOTED = /'[^']*'/g;

const withHourCycle = (pattern, cycle) => pattern.replace(/'[^']*'|[hHkK]/g, (found) => (found.length > 1 ? found : HOUR_LETTERS[cycle]));

const nearestPattern = (tag, skeleton, cycle) => lookUp("patternForSkeleton", tag, withHourCycle(skeleton, cycle));

/** ICU keeps to 12 or 24 hours as asked, but may count them from 0 or 1. Node corrects that only if `hour` is given. */
export const patternForFields = memoize((tag, fields, cycle, isHourGiven) => {
  const pattern = nearestPattern(tag, Object.keys(FIELDS).map((name) => FIELDS[name][fields[name]] ?? "").join(""), cycle);
  return isHourGiven ? withHourCycle(pattern, cycle) : pattern;
});

export function patternForStyles(tag, { dateStyle, timeStyle }, cycle) {
  const pattern = lookUp("patternForStyles", tag, dateStyle, timeStyle);
  if (withHourCycle(pattern, cycle) === pattern) return pattern;
  return withHourCycle(nearestPattern(tag, lookUp("skeletonOf", pattern).replace(/[abB]/g, ""), cycle), cycle);
}

/** Gives the options that describe a pattern. A locale may have more or longer fields than were asked for. */
export function fieldsIn(pattern) {
  const letters = pattern.replace(QUOTED, "").replace(/[HkK]/g, "h").replaceAll("L", "M").replaceAll("c", "E").replaceAll("b", "B"), found = {};
  for (const [name, values] of Object.entries(FIELDS)) {
    const [value] = Object.entries(values).sort(([, a], [, b]) => b.length - a.length).find(([, each]) => letters.includes(each)) ?? [];
    if (value) found[name] = name === "fractionalSecondDigits" ? Number(value) : value;
  }
  return found;
}

// `Date.parse`. The standard fixes only the ISO form. For the rest this follows Node, which accepts nearly anything.

import { RealDate } from "../clock.js";
import { fromWallTime } from "./zone.js";

const ISO_DAY = /^(\d{4}|(?!-0{6})[+-]\d{6})(?!\d)(?:-(0[1-9]|1[0-2])(?!\d)(?:-(0[1-9]|[12]\d|3[01])(?!\d))?)?/;
const ISO_TIME = /^T(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:(Z)|([+-])([01]\d|2[0-3]):?([0-5]\d))?$/i;
/** A token is a number, a word, white space, or one other character. Every character from "A" up is a letter. */
const TOKEN = /\d+|[^\0-@\s]+|\s+|[^]/g;
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const ZONE_HOURS = new Map(Object.entries({ z: 0, ut: 0, utc: 0, gmt: 0, edt: -4, est: -5, cdt: -5, cst: -6, mdt: -6, mst: -7, pdt: -7, pst: -8 }));
const MS_IN_400_YEARS = 146_097 * 86_400_000;

const isNumber = (token = "") => /^\d/.test(token);
const isSign = (token) => token === "+" || token === "-";
const isDay = (number) => number >= 1 && number <= 31;
const millisecondsOf = (digits = "") => Number(digits.slice(0, 3).padEnd(3, "0"));

/** `offset` is in minutes, and undefined for the run's own zone. */
function timeOf([year, month, day], [hour = 0, minute = 0, second = 0, ms = 0], offset) {
  const isOnTheClock = (hour < 24 && minute < 60 && second < 60 && ms < 1000) || (hour === 24 && minute + second + ms === 0);
  if (!(isOnTheClock && month >= 1 && month <= 12 && isDay(day))) return NaN;
  const cycles = year >= 0 && year < 100 ? 1 : 0; // Date.UTC would put such a year in the 1900s
  const wall = RealDate.UTC(year + 400 * cycles, month - 1, day, hour, minute, second, ms) - cycles * MS_IN_400_YEARS;
  return new RealDate(offset === undefined ? fromWallTime(wall) : wall - offset * 60_000).getTime();
}

function parse(text) {
  const [isoDay = "", year, month, day] = ISO_DAY.exec(text) ?? [], rest = text.slice(isoDay.length);
  if (!isoDay) return new LooseDate([], text).read();
  const date = [Number(year), Number(month ?? 1), Number(day ?? 1)];
  if (!rest) return timeOf(date, [], 0);
  const time = ISO_TIME.exec(rest);
  if (!time) return new LooseDate([year, month, day].filter(Boolean).map(Number), day ? rest : rest.replace(/^-/, "")).read();
  const [, hour, minute, second = 0, fraction, utc, sign, zoneHours, zoneMinutes] = time;
  const offset = utc ? 0 : sign && Number(sign + 1) * (zoneHours * 60 + Number(zoneMinutes));
  return timeOf(date, [Number(hour), Number(minute), Number(second), millisecondsOf(fraction)], offset);
}

/** Gives the tokens of a text in lower case. A remark in brackets becomes one token that means nothing. */
function tokensOf(text) {
  let depth = 0;
  return (text.split("\0")[0].toLowerCase().match(TOKEN) ?? []).filter((token) => {
    const isInRemark = depth > 0;
    if (token === "(") depth++;
    else if (token === ")" && isInRemark) depth--;
    return !isInRemark;
  });
}

/** Reads a date such as "Mar 10, 2024 3:04 PM EST". Each `take` method returns false if its token cannot be there. */
class LooseDate {
  #tokens;
  /** These are the numbers that are not part of the time or the zone, in the order in which they are written. */
  #numbers;
  #hasReadNumber;
  #namedMonth;
  #clock = [];
  #hoursForHalfOfDay;
  #zone;

  constructor(numbers, text) {
    this.#numbers = numbers;
    this.#hasReadNumber = numbers.length > 0;
    this.#tokens = tokensOf(text).reverse();
  }

  read() {
    while (this.#tokens.length) if (!this.#take(this.#tokens.pop())) return NaN;
    if (!this.#numbers.length) return NaN;
    if (this.#hoursForHalfOfDay !== undefined) {
      if (this.#clock[0] > 12) return NaN;
      this.#clock[0] = (this.#clock[0] % 12) + this.#hoursForHalfOfDay;
    }
    const zone = this.#zone;
    return timeOf(this.#date(), this.#clock, zone && zone.sign * (zone.hours * 60 + (zone.minutes ?? 0)));
  }

  #date() {
    const [first, second = 1, third = 1] = this.#numbers, named = this.#namedMonth;
    const withNamedMonth = isDay(first) ? [second, named, first] : [first, named, second];
    const withNumbers = isDay(first) ? [third, first, second] : [first, second, third];
    const [year, month, day] = named ? withNamedMonth : withNumbers;
    return [year >= 0 && year < 100 ? year + (year < 50 ? 2000 : 1900) : year, month, day];
  }

  get #next() {
    return this.#tokens.at(-1);
  }

  #skip(token) {
    return this.#next === token && Boolean(this.#tokens.pop());
  }

  #take(token) {
    if (isNumber(token)) return this.#takeNumber(Number(token));
    if (/^[^\0-@\s]/.test(token)) return this.#takeWord(token);
    const isUtc = this.#zone?.hours === 0 && this.#zone.minutes === 0;
    if (isSign(token) && (isUtc || this.#clock.length)) return this.#takeOffset(Number(token + 1));
    return !(this.#hasReadNumber && (isSign(token) || token === ")"));
  }

  #takeNumber(number) {
    const clock = this.#clock, fitsClock = number < ([0, 60, 60, 1000][clock.length] ?? 0);
    this.#hasReadNumber = true;
    if (this.#skip(":")) {
      if (this.#skip(":")) return clock.push(number, 0) === 2;
      this.#skip(".");
      return clock.push(number) <= 4;
    }
    if (this.#skip(".") && fitsClock) return isNumber(this.#next) && this.#endClock(number, millisecondsOf(this.#tokens.pop()));
    if (this.#zone && this.#zone.minutes === undefined && number < 60) {
      this.#zone.minutes = number;
      return true;
    }
    if (fitsClock) return this.#endClock(number) && /^(\s+|[z+-])$/.test(this.#next ?? " ");
    this.#skip("-");
    return this.#numbers.push(number) <= 3;
  }

  #endClock(...last) {
    this.#clock = [...this.#clock, ...last, 0, 0].slice(0, 4);
    return true;
  }

  #takeWord(word) {
    const month = MONTHS.indexOf(word.slice(0, 3)) + 1, hours = ZONE_HOURS.get(word);
    if ((word === "am" || word === "pm") && this.#clock.length) this.#hoursForHalfOfDay = word === "pm" ? 12 : 0;
    else if (hours !== undefined && this.#hasReadNumber) this.#zone = { sign: -1, hours: -hours, minutes: 0 };
    else if (!month) return !this.#hasReadNumber && !isNumber(this.#next); // such as a weekday, at the start
    else {
      this.#namedMonth = month;
      this.#skip("-");
    }
    return true;
  }

  #takeOffset(sign) {
    const digits = isNumber(this.#next) ? this.#tokens.pop() : "", number = Number(digits);
    this.#hasReadNumber = true;
    if (this.#next === ":") this.#zone = { sign, hours: number };
    else if (digits.length === 0 || digits.length > 4) return false;
    else if (digits.length <= 2) this.#zone = { sign, hours: number, minutes: 0 };
    else this.#zone = { sign, hours: Math.floor(number / 100), minutes: number % 100 };
    return true;
  }
}

function primitiveOf(value) {
  if (Object(value) !== value) return value;
  if (value[Symbol.toPrimitive]) return value[Symbol.toPrimitive]("default");
  const plain = value.valueOf();
  return Object(plain) === plain ? String(value) : plain;
}

/** Gives the time that `new Date(value)` has. */
export function timeFromValue(value) {
  if (value instanceof RealDate) return RealDate.prototype.getTime.call(value);
  const primitive = primitiveOf(value);
  return typeof primitive === "string" ? parse(primitive) : +primitive;
}

export const statics = { parse: (text) => parse(`${text}`) };

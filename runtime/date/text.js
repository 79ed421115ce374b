// `toString` and its two halves, for a `Date` in the run's time zone.

import { RealDate } from "../clock.js";
import { callIcu } from "../intl/host.js";
import { ownLocale } from "../intl/locales.js";
import { offsetAt, toWallTime } from "./zone.js";

const { getTime } = RealDate.prototype;

/** Gives the wall time's weekday, day, month, year and time of day. */
const wordsOf = (time) => new RealDate(toWallTime(time)).toUTCString().split(/,? /);

export function offsetAsText(minutes, separator) {
  const parts = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  return (minutes < 0 ? "-" : "+") + parts.map((part) => String(part).padStart(2, "0")).join(separator);
}

function dateText(time) {
  const [weekday, day, month, year] = wordsOf(time);
  return `${weekday} ${month} ${day} ${year}`;
}

function timeText(time) {
  const offset = offsetAsText(Math.trunc(offsetAt(time) / 60_000), "");
  return `${wordsOf(time)[4]} GMT${offset} (${callIcu("ownZoneTitle", ownLocale(), time)})`;
}

const method = (write) =>
  function () {
    const time = getTime.call(this);
    return Number.isNaN(time) ? "Invalid Date" : write(time);
  };

export const methods = {
  toString: method((time) => `${dateText(time)} ${timeText(time)}`),
  toDateString: method(dateText),
  toTimeString: method(timeText),
};

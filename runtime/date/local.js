// The fields of a `Date` in the run's time zone. Each method is its UTC twin, applied to the wall time.

import { RealDate } from "../clock.js";
import { fromWallTime, offsetAt, toWallTime } from "./zone.js";

const { getTime, setTime } = RealDate.prototype;
const wall = new RealDate(0);

export const timeFromFields = (fields) => fromWallTime(RealDate.UTC(...fields));

export const getters = {
  getYear() {
    return getters.getFullYear.call(this) - 1900;
  },
  getTimezoneOffset() {
    const time = getTime.call(this);
    return Number.isNaN(time) ? NaN : (-offsetAt(time) / 60_000) | 0;
  },
};

for (const field of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds"]) {
  const getInUtc = RealDate.prototype[`getUTC${field}`];
  getters[`get${field}`] = function () {
    wall.setTime(toWallTime(getTime.call(this)));
    return getInUtc.call(wall);
  };
}

export const setters = {
  setYear(given) {
    const year = Math.trunc(given);
    return setters.setFullYear.call(this, year >= 0 && year <= 99 ? 1900 + year : year);
  },
};

for (const field of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
  const setInUtc = RealDate.prototype[`setUTC${field}`];
  setters[`set${field}`] = function (first, ...rest) {
    const changed = setInUtc.call(new RealDate(toWallTime(getTime.call(this))), first, ...rest);
    return setTime.call(this, fromWallTime(changed));
  };
}

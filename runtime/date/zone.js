// Converts between real time and the time on the clocks of the run's zone. The rules are in spwn/engine/zones.py.
//
// A wall time is a number like any other time, but its UTC fields are what those clocks show.

import { computeWellFormed } from "../bridge.js";

const DAY = 86_400_000;
/** The host is asked about this much time at once. No zone has changed its offset twice within it. */
const PERIOD = 3 * DAY;
const MOST_PERIODS = 10_000;
const LATEST = 8.64e15;

const periods = new Map();

/** Gives how many milliseconds the clocks are ahead of UTC. */
export function offsetAt(time) {
  const index = Math.floor(time / PERIOD) | 0;
  let period = periods.get(index);
  if (!period) {
    if (periods.size === MOST_PERIODS) periods.clear();
    periods.set(index, (period = computeWellFormed("offsetsBetween", index * PERIOD, (index + 1) * PERIOD)));
  }
  return time < period[1] ? period[0] : period[2];
}

export function toWallTime(time) {
  const wall = time + offsetAt(time);
  if (Math.abs(wall) > LATEST) throw new RangeError("this date's local time is beyond what a Date can hold: use its UTC methods");
  return wall;
}

/** A wall time that the clocks skip, or show twice, is read with the offset from before they changed. */
export function fromWallTime(wall) {
  if (!(Math.abs(wall) <= LATEST)) return NaN;
  const before = offsetAt(wall - DAY), after = offsetAt(wall + DAY);
  const isAfterChange = before !== after && offsetAt(wall - before) !== before && offsetAt(wall - after) === after;
  return wall - (isAfterChange ? after : before);
}

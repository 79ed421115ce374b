// The time that `Date` and `performance` tell: the machine's, a test's, or the one in an event run's record.

import { compute, handle } from "./bridge.js";
import { load } from "./lazy.js";
import { isRecording, readClock } from "./replay/readings.js";

export const RealDate = Date;

/** Gives the time as it is, whoever asks. */
export let liveNow = Date.now;
/** Gives the time as the running code is to see it. */
export let now = liveNow;

function timeFrom(given) {
  if (given.length === 0) return now();
  if (given.length > 1) return load("date/local.js").timeFromFields(given);
  return typeof given[0] === "number" ? given[0] : load("date/parse.js").timeFromValue(given[0]);
}

globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
  construct: (real, given, target) => Reflect.construct(real, [timeFrom(given)], target),
  apply: (real) => String(new real(now())),
});

let stopwatch = performance;

class Performance {
  constructor() { throw new TypeError("Illegal constructor"); }

  get timeOrigin() { return stopwatch.timeOrigin; }
  get [Symbol.toStringTag]() { return "Performance"; }

  now() { return stopwatch.now(); }
  toJSON() { return { timeOrigin: this.timeOrigin }; }
}

Object.assign(globalThis, { Performance, performance: Object.create(Performance.prototype) });

function tellTime(read, timeOrigin) {
  RealDate.now = now = read;
  stopwatch = { now: () => read() - timeOrigin, timeOrigin };
}

/** `performance.now` counts from `startedAt`, so that it goes on from one attempt to the next. */
export const recordClock = (startedAt) => tellTime(() => (isRecording() ? readClock(liveNow) : liveNow()), startedAt);

// Under `spwn test`, the time is the host's.
handle("useHostClock", () => {
  liveNow = () => compute("now");
  tellTime(liveNow, liveNow());
});

// The time that `Date` and `performance` tell: the machine's, a test's, or the one in an event run's record.

import { compute, handle } from "./bridge.js";
import { load } from "./lazy.js";
import { isRecording, readClock } from "./replay/readings.js";

export const RealDate = Date;

/** Gives the real current time, even during a replay. */
export let liveNow = Date.now;
/** Gives the time that the running code should see, which during a replay is the recorded one. */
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

function setClock(read, timeOrigin) {
  RealDate.now = now = read;
  stopwatch = { now: () => read() - timeOrigin, timeOrigin };
}

/** Makes the clock replayable. `performance.now` counts from the run's start, so it continues across attempts. */
export const recordClock = (startedAt) => setClock(() => (isRecording() ? readClock(liveNow) : liveNow()), startedAt);

// Under `spwn test`, the time is the host's.
handle("useHostClock", () => {
  liveNow = () => compute("now");
  setClock(liveNow, liveNow());
});

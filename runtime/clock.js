// The time that `Date` and `performance` tell: the machine's, a test's, or the one in an event run's record.

import { compute, handle } from "./bridge.js";
import { isRecording, readClock } from "./replay/readings.js";

const RealDate = Date;

/** Gives the time as it is, whoever asks. */
export let liveNow = Date.now;

function tellTime(now, timeOrigin) {
  RealDate.now = now;
  globalThis.performance = { now: () => now() - timeOrigin, timeOrigin };
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (real, given, target) => Reflect.construct(real, given.length ? given : [now()], target),
    apply: (real) => String(new real(now())),
  });
}

/** `performance.now` counts from `startedAt`, so that it goes on from one attempt to the next. */
export const recordClock = (startedAt) => tellTime(() => (isRecording() ? readClock(liveNow) : liveNow()), startedAt);

// Under `spwn test`, the time is the host's.
handle("useLentClock", () => {
  liveNow = () => compute("now");
  tellTime(liveNow, liveNow());
});

// Timers are host calls like any other, so that Stop ends them with everything else.

import { begin, cancel, compute, handle } from "./bridge.js";
import { guarded } from "./console.js";

const timers = new Map();
let lastId = 0;

function schedule(repeats, handler, ms, args) {
  if (typeof handler !== "function") throw new TypeError("a timer needs a function to call");
  const id = ++lastId;
  const wait = () => timers.set(id, begin("time.sleep", { ms: Math.min(Math.max(Number(ms) || 0, 0), 2 ** 53) }, fire));
  function fire({ error }) {
    if (error || !repeats) timers.delete(id);
    if (error) return;
    guarded("a timer", handler, ...args);
    if (timers.has(id)) wait();
  }
  wait();
  return id;
}

function clear(id) {
  cancel(timers.get(id));
  timers.delete(id);
}

// Under `spwn test`, the time is the host's.
handle("useLentClock", () => {
  const now = () => compute("now"), start = now();
  Date.now = now;
  globalThis.performance = { now: () => now() - start, timeOrigin: start };
  globalThis.Date = new Proxy(Date, {
    construct: (real, given, target) => Reflect.construct(real, given.length ? given : [now()], target),
    apply: (real) => String(new real(now())),
  });
});

const enqueue = queueMicrotask;

Object.assign(globalThis, {
  setTimeout: (handler, ms, ...args) => schedule(false, handler, ms, args),
  setInterval: (handler, ms, ...args) => schedule(true, handler, ms, args),
  clearTimeout: clear,
  clearInterval: clear,
  queueMicrotask: (handler) => enqueue(() => guarded("a microtask", handler)),
});

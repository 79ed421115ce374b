// Timers and `spwn.sleep`. They are host calls like any other, so that Stop ends them with everything else.

import { beginCancellable, call, failure, isRefusing, pendingReads, stopped } from "./bridge.js";
import "./clock.js";
import { guarded } from "./console.js";
import { context } from "./context.js";
import { isRecording, numberTimer, placeOfFiring, recordFiring } from "./replay/readings.js";
import { settleInOrder, settleNext } from "./replay/order.js";

const cancellers = new Map();
// Timers in steps are counted apart from the others, since a replay does not start them.
const lastIds = { replayed: -1, live: 0 };

/** Calls `settle` with the host's reply after `ms`. Returns a function that cancels the timer. */
const startLive = (ms, settle) => beginCancellable("time.sleep", { ms }, settle);

/** Does what `startLive` does, and records when the timer fires. On replay, it fires at once, in its recorded order. */
function startRecorded(ms, settle) {
  const number = numberTimer(), place = placeOfFiring(number), owner = context;
  let isOver = false, hasElapsed = false, cancelCall;
  function end(reply) {
    const wasOver = isOver;
    isOver = true;
    cancelCall?.();
    if (wasOver || !reply) return;
    if (place === undefined && !reply.error) recordFiring(number);
    owner.enter();
    settle(reply);
  }
  function onReply(reply) {
    hasElapsed = true;
    if (reply.error) end(reply);
    if (place !== undefined) settleNext();
    else if (!reply.error) settleInOrder(Infinity, () => end(reply));
  }
  // A replay repeats reads, which take real time. A timer may be their timeout, so it must not fire early meanwhile.
  function isHeld() {
    if (isOver || hasElapsed || !pendingReads()) return false;
    cancelCall ??= startLive(ms, onReply);
    return true;
  }
  if (place === undefined) cancelCall = startLive(ms, onReply);
  else settleInOrder(place, () => end(isRefusing() ? { error: stopped() } : {}), isHeld);
  return () => (end(), settleNext());
}

const start = (ms, settle) => (isRecording() && !isRefusing() ? startRecorded : startLive)(ms, settle);

export async function sleep(ms, options) {
  if (options?.aborted !== undefined) throw failure("invalid", "spwn.sleep takes its signal as { signal }");
  await call("time.sleep", { ms, signal: options?.signal }, Number.isFinite(ms) ? (name, args, settle) => start(ms, settle) : undefined);
}

function schedule(repeats, handler, ms, args) {
  if (typeof handler !== "function") throw new TypeError("a timer needs a function to call");
  const id = (lastIds[isRecording() ? "replayed" : "live"] += 2);
  const wait = () => cancellers.set(id, start(Math.min(Math.max(Number(ms) || 0, 0), 2 ** 53), fire));
  function fire({ error }) {
    if (error || !repeats) cancellers.delete(id);
    if (error) return;
    guarded("a timer", handler, ...args);
    if (cancellers.has(id)) wait();
  }
  wait();
  return id;
}

function clear(id) {
  cancellers.get(id)?.();
  cancellers.delete(id);
}

const enqueue = queueMicrotask;

Object.assign(globalThis, {
  setTimeout: (handler, ms, ...args) => schedule(false, handler, ms, args),
  setInterval: (handler, ms, ...args) => schedule(true, handler, ms, args),
  clearTimeout: clear,
  clearInterval: clear,
  queueMicrotask(handler) {
    enqueue(context.enter);
    enqueue(() => guarded("a microtask", handler));
  },
});

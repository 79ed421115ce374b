// Ends an attempt, on Stop or because `main` has settled: rejects its pending calls, and runs its `onStop` handlers.

import { acceptCalls, failure, handle, idle, refuseCalls, send, steps } from "./bridge.js";
import { error, setMuted } from "./console.js";
import { HANDLERS, context, within } from "./context.js";

const { promise, resolve } = Promise.withResolvers();
/** Maps each `onStop` handler to whether a replay would register it again, which is so unless a step registered it. */
const cleanups = new Map();
let isAwaited = false;

export let stopping = false;

export function untilStopped() {
  isAwaited = true;
  return promise;
}

export const listensForStop = () => isAwaited || cleanups.size > 0;
export const hasCleanupOfMain = () => [...cleanups.values()].includes(true);
export const hasCleanupOfAStep = () => [...cleanups.values()].includes(false);

export function onStop(cleanup) {
  if (typeof cleanup !== "function") throw failure("invalid", "spwn.onStop needs a function");
  cleanups.set(cleanup, cleanups.get(cleanup) || context.isReplayed);
  return () => void cleanups.delete(cleanup);
}

// With `isToBeReplayed`, the run continues in the next server, so the handlers that a replay registers again are not
// run.
handle("stop", async (byStop, isToBeReplayed) => {
  // Taken now, since a `finally` block that is about to run may well undo its own onStop.
  const due = byStop ? [...cleanups.keys()].filter((each) => !(isToBeReplayed && cleanups.get(each))) : [];
  stopping = true;
  setMuted(false);
  refuseCalls();
  resolve();
  // Wait for `main` to unwind on its rejected calls, so that only the handlers' calls get through afterwards.
  await idle();
  if (due.length) {
    send("cleaningUp");
    acceptCalls();
    steps.open++; // a cleanup is never replayed, so it needs no step
    await Promise.all(due.map((cleanup) => within(HANDLERS, () => Promise.try(cleanup)).catch((thrown) => error("In onStop:", thrown))));
  }
  send("quiet");
});

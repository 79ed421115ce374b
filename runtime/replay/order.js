// Settles steps, waits and timers one at a time, in an order that a replay can reproduce.
//
// The next is settled only once every promise reaction that the last one made ready has run. Recorded ones are settled
// in the recorded order, so a `Promise.race` has the same winner again.

import { whenIdle } from "../bridge.js";

const { __hasJobs } = globalThis;
delete globalThis.__hasJobs;

/** After this many in a row, the next waits behind the host's messages, so that a long replay can be stopped. */
const MOST_IN_A_ROW = 64;

const enqueue = queueMicrotask;
const due = [];
let settledCount = 0;
let isScheduled = false;

/**
 * Queues `settle` at `place` in the recorded order, or at Infinity if it is new. It blocks the queue while `isHeld()`.
 */
export function settleInOrder(place, settle, isHeld) {
  let index = due.length;
  while (index && due[index - 1].place > place) index--;
  due.splice(index, 0, { place, settle, isHeld });
  settleNext();
}

/** Schedules the first in the queue. Call this whenever an `isHeld` may have become false. */
export function settleNext() {
  if (isScheduled || !due.length) return;
  isScheduled = true;
  if (++settledCount % MOST_IN_A_ROW) enqueue(settleFirst);
  else whenIdle(settleFirst);
}

function settleFirst() {
  if (__hasJobs()) return enqueue(settleFirst);
  isScheduled = false;
  if (due[0].isHeld?.()) return;
  const { settle } = due.shift();
  settle();
  settleNext();
}

export const isSettling = () => isScheduled;

// Settles steps, waits and timers one at a time, in an order that a replay can reproduce.
//
// Each gets a turn, which lasts until every promise reaction that it made ready has run. Recorded ones take their turns
// in the recorded order, so a `Promise.race` has the same winner again.

import { whenIdle } from "../bridge.js";

const { __hasJobs } = globalThis;
delete globalThis.__hasJobs;

/** After this many turns in a row, the next waits behind the host's messages, so that a long replay can be stopped. */
const TURNS_IN_A_ROW = 64;

const enqueue = queueMicrotask;
const due = [];
let turnsTaken = 0;
let isScheduled = false;

/**
 * Queues `give` at `place` in the recorded order, or at Infinity if it is new. It blocks the queue while `isHeld()`.
 */
export function inTurn(place, give, isHeld) {
  let index = due.length;
  while (index && due[index - 1].place > place) index--;
  due.splice(index, 0, { place, give, isHeld });
  takeTurns();
}

/** Schedules the next turn. Call this whenever an `isHeld` may have become false. */
export function takeTurns() {
  if (isScheduled || !due.length) return;
  isScheduled = true;
  if (++turnsTaken % TURNS_IN_A_ROW) enqueue(takeOne);
  else whenIdle(takeOne);
}

function takeOne() {
  if (__hasJobs()) return enqueue(takeOne);
  isScheduled = false;
  if (due[0].isHeld?.()) return;
  const { give } = due.shift();
  give();
  takeTurns();
}

export const hasTurnsToTake = () => isScheduled;

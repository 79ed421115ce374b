// The order in which steps, waits and timers settle. Each has a turn of its own, which lasts until every promise
// reaction that it made ready has run. Recorded ones go in their recorded order, so a race has the same winner again.

import { whenIdle } from "../bridge.js";

const { __hasJobs } = globalThis;
delete globalThis.__hasJobs;

/** After this many turns in a row, the next waits behind the host's messages, so that a long replay can be stopped. */
const TURNS_IN_A_ROW = 64;

const enqueue = queueMicrotask;
const due = [];
let turnsTaken = 0;
let isScheduled = false;

/** Calls `give` in its turn. `place` is Infinity for what is new. No later turn is taken while `isHeld` gives true. */
export function inTurn(place, give, isHeld) {
  let index = due.length;
  while (index && due[index - 1].place > place) index--;
  due.splice(index, 0, { place, give, isHeld });
  takeTurns();
}

/** Goes on with the turns. This must be called whenever one may have ceased to be held. */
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

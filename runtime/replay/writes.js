// Buffers an attempt's writes to its journal. The other half is `Journal.record` in spwn/runs/journal.py.
//
// A commit is the slowest part of a step. So what only a replay needs is buffered here, and is written with the next
// step, or just before something outside the sandbox could come to depend on it.

import { computeWellFormed, stopped } from "../bridge.js";

const unsaved = [];

/** These are the names of the waits that the host has been given, and has not answered. */
export const openWaits = new Set();
/** This counts the writes that have been queued in this attempt. */
export let writeCount = 0;

/** Queues a write, as `[kind, name, value, startedAt]`. The value is read when it is saved, and can change until then. */
export function queueWrite(...write) {
  writeCount++;
  unsaved.push(write);
}

export const isLastQueued = (value) => unsaved.at(-1)?.[2] === value;

/** Commits what is queued, and then `results`. Gives the error of each result, or null for one that is on disk. */
export function save(results) {
  writeCount++;
  const writes = unsaved.length ? unsaved.concat(results) : results;
  const { error, refusals } = computeWellFormed("record", writes, openWaits.size ? [...openWaits] : []) ?? { error: stopped() };
  if (error) return results.length ? results.map(() => error) : [error];
  return unsaved.length ? refusals.slice(unsaved.splice(0).length) : refusals;
}

export function saveQueued() {
  const [error] = unsaved.length ? save([]) : [];
  if (error) throw Object.assign(new Error(), error);
}

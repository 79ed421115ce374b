// Steps, waits and questions: what is recorded is replayed here, by name, without troubling the host.

import { call, callSync, compute, failure, handle, idle, json, pendingCalls, send, steps } from "./bridge.js";
import { setMuted } from "./console.js";

const recorded = new Map();
const used = new Set();
const due = [];
const unrecorded = [];
let committing = null;
let pump = null;
let isWake = false;
let leftToReplay = 0;

/**
 * `entries` are in the order that they ended. While they are replayed, an event run does not log again what it logged
 * the first time: after a wake, up to what it was woken for; after a failure, up to its last entry.
 */
export function prepare({ entries, quiet, wokenFor }) {
  entries.forEach(([name, kind, text], place) => recorded.set(name, { kind, text, place, isNew: wokenFor?.includes(name) }));
  isWake = wokenFor !== null;
  leftToReplay = entries.length;
  setMuted(quiet && (isWake || leftToReplay > 0));
}

function claim(name, kind) {
  if (typeof name !== "string" || !name) throw failure("invalid", `spwn.${kind} needs a name as its first argument`);
  const key = name.toWellFormed(), entry = recorded.get(key);
  if (used.has(key)) throw failure("invalid", `the name '${name}' has been used in this attempt; in a loop, put the item in the name`);
  if (entry && entry.kind !== kind) throw failure("invalid", `'${name}' is recorded as a spwn.${entry.kind}, not a spwn.${kind}`);
  used.add(key);
  return entry;
}

/** Results are given one at a time in the order that they first came, so that a race has the same winner again. */
function inTurn(place) {
  const turn = new Promise((resolve) => {
    due.splice(due.findLastIndex((other) => other.place <= place) + 1, 0, { place, resolve });
  });
  pump ??= (async () => {
    await idle();
    while (due.length) {
      due.shift().resolve();
      await idle();
    }
    pump = null;
  })();
  return turn;
}

const parsed = (text) => (text ? JSON.parse(text) : undefined);

async function replay(name, { text, place, isNew }) {
  await inTurn(place);
  if (isNew || (--leftToReplay === 0 && !isWake)) setMuted(false);
  return parsed(text ?? callSync("durable.recorded", { name }));
}

/** Steps that end together share a commit. */
async function record(...step) {
  const index = unrecorded.push(step) - 1;
  const commit = () => ((committing = null), compute("recordSteps", ...unrecorded.splice(0)));
  if (steps.open > 1) committing ??= idle().then(commit);
  const error = (committing ? await committing : commit())[index];
  if (error) throw Object.assign(new Error(), error);
}

export async function step(name, work) {
  if (typeof work !== "function") throw failure("invalid", "spwn.step needs a function, such as () => spwn.exec(...)");
  const entry = claim(name, "step"), startedAt = Date.now();
  if (entry) return replay(name, entry);
  let outcome = "failed after";
  setMuted(false);
  steps.open++;
  try {
    const text = json(await work(), `the result of the step '${name}'`);
    await record(name, text ?? "", startedAt);
    outcome = "took";
    return parsed(text); // so that the first attempt sees what every later one will
  } finally {
    steps.open--;
    send("logSoon", "debug", `step ${name} ${outcome} ${Date.now() - startedAt} ms`);
  }
}

async function waitFor(kind, name, args) {
  const entry = claim(name, kind);
  if (entry) return replay(name, entry);
  const text = await call(`durable.${kind}`, { ...args, name });
  await inTurn(Infinity);
  setMuted(false);
  return parsed(text);
}

export const wait = (name, options) => waitFor("wait", name, options);
export const ask = (name, question, options) => waitFor("ask", name, { ...options, question });

// The host parks the run if all that is pending is its own blocked waits.
handle("pendingUnlessInStep", async () => {
  while (pump) await pump;
  return steps.open ? null : pendingCalls();
});

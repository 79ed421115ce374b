// Steps, waits and questions: what is recorded is replayed here, by name, without troubling the host.

import { call, callSync, compute, failure, handle, idle, json, pendingCalls, send, steps } from "./bridge.js";
import { setMuted } from "./console.js";
import { stopping } from "./stop.js";

const recorded = new Map();
const used = new Set();
const begun = new Map();
const due = [];
const unrecorded = [];
let committing = null;
let pump = null;
let isCaughtUp = true;

/**
 * `entries` are in the order that they ended. While it catches up, an event run does not log again what it logged the
 * first time: that is, until it has replayed one of `catchesUpAt`, or does something new.
 */
export function prepare({ entries, catchesUpAt }) {
  entries.forEach(([name, kind, text], place) => recorded.set(name, { kind, text, place, isLast: catchesUpAt.includes(name) }));
  isCaughtUp = catchesUpAt.length === 0;
  setMuted(!isCaughtUp);
}

function catchUp() {
  isCaughtUp = true;
  setMuted(false);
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

async function replay(name, { text, place, isLast }) {
  await inTurn(place);
  if (isLast) catchUp();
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
  const wasStopping = stopping;
  let outcome = "failed after";
  setMuted(false);
  steps.open++;
  begun.set(name, startedAt);
  try {
    const text = json(await work(), `the result of the step '${name}'`);
    // Its calls were rejected, and if it caught that, then this is not what it would have come to.
    if (stopping && !wasStopping) throw failure("stopped", `the step '${name}' was cut short, and is not recorded`);
    await record(name, text ?? "", startedAt);
    outcome = "took";
    catchUp();
    return parsed(text); // so that the first attempt sees what every later one will
  } finally {
    steps.open--;
    begun.delete(name);
    setMuted(!isCaughtUp && !stopping); // a step that always throws runs again at every wake
    send("logSoon", "debug", `step ${name} ${outcome} ${Date.now() - startedAt} ms`);
  }
}

async function waitFor(kind, name, args) {
  const entry = claim(name, kind);
  if (entry) return replay(name, entry);
  const text = await call(`durable.${kind}`, { ...args, name });
  await inTurn(Infinity);
  catchUp();
  return parsed(text);
}

export const wait = (name, options) => waitFor("wait", name, options);
export const ask = (name, question, options) => waitFor("ask", name, { ...options, question });

handle("openSteps", () => [...begun].slice(0, 100));

// The host parks the run if all that is pending is its own blocked waits.
handle("pendingUnlessInStep", async () => {
  while (pump) await pump;
  return steps.open ? null : pendingCalls();
});

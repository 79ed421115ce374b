// Steps, waits and questions: what is recorded is replayed here, by name, without troubling the host.
//
// An event workflow's record also has its failures and its readings. The modules in replay/ keep those.

import { RECORDED_CALLS, call, callSync, compute, failure, handle, idle, json, logSoon, observers, pendingCalls, steps, whenIdle } from "./bridge.js";
import { recordMathRandom } from "./random.js";
import { liveNow, recordClock } from "./clock.js";
import { setMuted } from "./console.js";
import { Context, HANDLERS, context, isTracking, trackContexts, watchPromises, within } from "./context.js";
import { isOutOfMemory } from "./errors.js";
import { describeThrown, failuresKnown, goPast, rebuildThrown } from "./replay/failures.js";
import { departFromReplay, isLikeAReplay } from "./replay/divergence.js";
import { noteGiven, prepareReadings } from "./replay/readings.js";
import { hasTurnsToTake, inTurn, takeTurns } from "./replay/order.js";
import { openWaits, queueWrite, save, saveQueued, writeCount } from "./replay/writes.js";
import { asJsonSchema, isStandardSchema, parsed as parsedBy } from "./schemas.js";
import { hasCleanupOfAStep, hasCleanupOfMain, stopping } from "./stop.js";

/** Of the calls that are allowed outside a step, these leave something behind that may depend on a reading. */
const LASTING_CALLS = new Set(["durable.wait", "durable.ask", "sessions.ensure", "sessions.fork", "turns.prompt", "turns.send", "agents.run"]);

const enqueue = queueMicrotask;
const recorded = new Map();
const used = new Set();
const begun = new Map();
const unrecorded = [];
let eventSchemas = new Map();
let isCaughtUp = true;

/**
 * `entries` are in the order that they ended. While it catches up, an event run does not log again what it logged the
 * first time: that is, until it has replayed one of `catchesUpAt`, or does something new. Only an event run has `readings`.
 */
export function prepare({ entries, catchesUpAt, readings, startedAt }) {
  entries.splice(0).forEach(([name, kind, text], place) => recorded.set(name, { kind, text, place, isLast: catchesUpAt.includes(name) }));
  isCaughtUp = catchesUpAt.length === 0;
  setMuted(!isCaughtUp);
  if (!readings) return;
  trackContexts();
  prepareReadings(readings.splice(0), (name) => recorded.get(name)?.place);
  recordClock(startedAt);
  recordMathRandom();
  observers.readsEnded = takeTurns;
  observers.calling = (name) => {
    if (context.isReplayed ? !RECORDED_CALLS.has(name) : !steps.open) departFromReplay();
    if (!stopping && (context.isReplayed ? LASTING_CALLS.has(name) : name !== "time.sleep")) saveQueued();
  };
}

function catchUp() {
  isCaughtUp = true;
  setMuted(false);
}

const parsed = (text) => (text ? JSON.parse(text) : undefined);
const isFailure = (kind) => kind === "failure" || kind === "passed";

/** A claim is one use of a name. Its promise is the one that the workflow awaits. */
function claim(name, kind) {
  if (typeof name !== "string" || !name) throw failure("invalid", `spwn.${kind} needs a name as its first argument`);
  const key = name.toWellFormed(), entry = recorded.get(key);
  if (used.has(key)) throw failure("invalid", `the name '${name}' has been used in this attempt; in a loop, put the item in the name`);
  const was = entry && (isFailure(entry.kind) ? parsed(textOf(key, entry)).of : entry.kind);
  if (entry && was !== kind) throw failure("invalid", `'${name}' is recorded as a spwn.${was}, not a spwn.${kind}`);
  used.add(key);
  recorded.delete(key);
  if (!context.isReplayed) departFromReplay(); // a replay leaves this name free
  const { promise, resolve, reject } = Promise.withResolvers();
  return { name: key, kind, entry, owner: context, startedAt: liveNow(), follows: undefined, promise, resolve, reject };
}

const textOf = (name, { text }) => text ?? callSync("durable.recorded", { name });

/** Settles a claim from the text of its entry, so that the first attempt sees just what every later one will. */
function give({ name, owner, resolve, reject }, kind, text) {
  owner.enter();
  if (isTracking && owner.isReplayed) noteGiven(name);
  if (kind === "failure") owner.failures.push(name);
  if (isFailure(kind)) reject(rebuildThrown(parsed(text)));
  else resolve(parsed(text));
}

function replay(claimed) {
  const { entry } = claimed;
  inTurn(entry.place, () => {
    if (entry.isLast) catchUp();
    try {
      give(claimed, entry.kind, textOf(claimed.name, entry));
    } catch (thrown) {
      claimed.reject(thrown);
    }
  });
}

/** Records how a claim ended, and then settles it. Steps that end together share a commit. */
function record(claimed, kind, text) {
  const count = unrecorded.push({ claimed, kind, text });
  if (claimed.follows && kind === "step") goPast(claimed.follows);
  if (count === 1 && steps.open > 1) whenIdle(commit);
  else if (count === 1) commit();
}

function commit() {
  const ended = unrecorded.splice(0);
  const errors = save(ended.map(({ claimed, kind, text }) => [kind, claimed.name, text, claimed.startedAt]));
  for (let index = 0; index < ended.length; index++) {
    const each = ended[index], error = errors[index];
    if (error) fail(each.claimed, Object.assign(new Error(), error), error.code === "too-large");
    else if (isTracking && each.claimed.owner.isReplayed) inTurn(Infinity, () => finish(each));
    else finish(each);
  }
}

function finish({ claimed, kind, text }) {
  if (kind === "step") catchUp();
  close(claimed, kind === "step" ? "took" : "failed after");
  give(claimed, kind, text);
}

/** Rejects a claim. An event run records that first, unless the attempt is ending or it is the record that failed. */
function fail(claimed, thrown, isItsOwnFault) {
  const described = isItsOwnFault && !stopping && !isOutOfMemory(thrown) && describeThrown(thrown);
  if (described && claimed.kind === "step") compute("noteFailedStep", claimed.name, claimed.startedAt, JSON.stringify(described.shown?.message ?? described.value ?? ""));
  if (described && isTracking) return record(claimed, "failure", JSON.stringify({ ...described, of: claimed.kind }));
  departFromReplay();
  close(claimed, "failed after");
  claimed.reject(thrown);
}

function close({ name, kind, startedAt }, outcome) {
  if (kind !== "step") return;
  steps.open--;
  begun.delete(name);
  setMuted(!isCaughtUp && !stopping); // a step whose failure was not recorded runs again while the run catches up
  logSoon("debug", `step ${name} ${outcome} ${liveNow() - startedAt} ms`);
}

function perform(claimed, work) {
  const wasStopping = stopping;
  setMuted(false);
  steps.open++;
  begun.set(claimed.name, claimed.startedAt);
  if (isTracking) claimed.follows = failuresKnown();
  let result;
  watchPromises(true);
  try {
    result = within(isTracking ? new Context(false) : HANDLERS, start, work);
  } catch (thrown) {
    result = Promise.reject(thrown);
  }
  if (result instanceof Promise) {
    const onResult = (value) => recordResult(claimed, value, wasStopping), onThrow = (thrown) => fail(claimed, thrown, true);
    const unwatched = (handler) => (value) => (watchPromises(false), handler(value));
    result.then(unwatched(onResult), unwatched(onThrow)).catch(claimed.reject);
  } else {
    watchPromises(false);
    enqueue(() => recordResult(claimed, result, wasStopping)); // later, so that steps begun together end together
  }
}

/** Calls a step's work. If that gives a thenable, then its `then` is the step's code too. */
function start(work) {
  const result = work();
  return typeof result?.then === "function" ? Promise.resolve(result) : result;
}

function recordResult(claimed, result, wasStopping) {
  let text;
  try {
    text = json(result, `the result of the step '${claimed.name}'`) ?? "";
    // Its calls were rejected, and if it caught that, then this is not what it would have come to.
    if (stopping && !wasStopping) throw failure("stopped", `the step '${claimed.name}' was cut short, and is not recorded`);
  } catch (thrown) {
    return fail(claimed, thrown, true);
  }
  record(claimed, "step", text);
}

export function step(name, work) {
  try {
    if (typeof work !== "function") throw failure("invalid", "spwn.step needs a function, such as () => spwn.exec(...)");
    const claimed = claim(name, "step");
    if (claimed.entry) replay(claimed);
    else perform(claimed, work);
    return claimed.promise;
  } catch (thrown) {
    return Promise.reject(thrown);
  }
}

function beginWait(claimed, args) {
  const { name, kind } = claimed, reply = call(`durable.${kind}`, { ...args, name });
  const writesBefore = writeCount;
  function onResult(text) {
    openWaits.delete(name);
    // The store ended the wait a moment ago. If anything else happened meanwhile, its place must be put right.
    if (isTracking && (openWaits.size || writeCount !== writesBefore)) queueWrite("given", name);
    inTurn(Infinity, () => (catchUp(), give(claimed, kind, text)));
  }
  function onError(error) {
    openWaits.delete(name);
    fail(claimed, error, error.code !== "store" && error.code !== "stopped");
  }
  openWaits.add(name);
  reply.then(onResult, onError).catch(claimed.reject);
}

function waitFor(kind, name, args) {
  try {
    if (args?.signal != null) throw failure("invalid", `spwn.${kind} takes no signal, since it may outlast this attempt; use timeoutMs`);
    const claimed = claim(name, kind);
    if (claimed.entry) replay(claimed);
    else beginWait(claimed, args);
    return claimed.promise;
  } catch (thrown) {
    return Promise.reject(thrown);
  }
}

/** Notes the Standard Schemas in `meta.events`. The record has an event as it was sent, and each attempt parses it anew. */
export function declareEvents(events) {
  eventSchemas = new Map(Object.entries(events ?? {}).filter(([, schema]) => isStandardSchema(schema)));
}

export function wait(name, options) {
  const waiting = waitFor("wait", name, options);
  if (!eventSchemas.size) return waiting;
  return waiting.then(async (taken) => taken && { ...taken, data: await parsedBy(eventSchemas.get(taken.name), taken.data) });
}

export function ask(name, question, options) {
  if (!isStandardSchema(options?.schema)) return waitFor("ask", name, { ...options, question });
  return Promise.try(async () => {
    const answer = await waitFor("ask", name, { ...options, question, schema: asJsonSchema(options.schema, "spwn.ask: schema") });
    return answer === null ? null : parsedBy(options.schema, answer);
  });
}

handle("openSteps", () => [...begun].slice(0, 100));

// The host parks the run if all the pending calls are its own blocked waits. It is also told whether to keep the sandbox.
handle("readyToPark", async () => {
  while (hasTurnsToTake()) await idle();
  if (steps.open) return null;
  try {
    if (pendingCalls() === openWaits.size) saveQueued();
  } catch {
    return "unsaved"; // as on a full disk, which is no fault of the run's
  }
  return [pendingCalls(), isLikeAReplay && !hasCleanupOfAStep(), hasCleanupOfMain()];
});

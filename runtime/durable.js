// Implements `spwn.step`, `spwn.wait` and `spwn.ask`, which let a run outlive its sandbox.
//
// Each call has a name. If the run's journal has an entry with that name, the call is replayed from it. Otherwise its
// work is done, and the result is stored before the workflow sees it.
//
// An event workflow's journal also has its failures and its readings of the clock and of random numbers. The modules in
// replay/ keep those. `isReplayable` is true only in such a workflow.

import { RECORDED_CALLS, call, callSync, compute, failure, handle, idle, json, logSoon, observers, pendingCalls, steps, whenIdle } from "./bridge.js";
import { recordMathRandom } from "./random.js";
import { liveNow, recordClock } from "./clock.js";
import { setMuted } from "./console.js";
import { Context, HANDLERS, becomeReplayable, context, isReplayable, watchPromises, within } from "./context.js";
import { isOutOfMemory } from "./errors.js";
import { describeThrown, failuresKnown, goPast, rebuildThrown } from "./replay/failures.js";
import { departFromReplay, matchesReplay } from "./replay/divergence.js";
import { noteGiven, prepareReadings } from "./replay/readings.js";
import { isSettling, settleInOrder, settleNext } from "./replay/order.js";
import { openWaits, queueWrite, save, saveQueued, writeCount } from "./replay/writes.js";
import { asJsonSchema, isStandardSchema, parsed as parsedBy } from "./schemas.js";
import { hasCleanupOfAStep, hasCleanupOfMain, stopping } from "./stop.js";

/** Of the calls that are allowed outside a step, these leave something behind that may depend on a reading. */
const LASTING_CALLS = new Set(["durable.wait", "durable.ask", "sessions.ensure", "sessions.fork", "turns.prompt", "turns.send", "agents.run"]);

const enqueue = queueMicrotask;
/** The journal's entries that this attempt has yet to replay, by name. */
const recorded = new Map();
const usedNames = new Set();
/** When each step that is under way began, by name. */
const openSteps = new Map();
/** The results that wait for the next commit. */
const uncommitted = [];
let eventSchemas = new Map();
let isCaughtUp = true;

/**
 * Loads the journal before `main` is called. `entries` are in the order that they ended. Only an event run has `readings`.
 *
 * A replay must not log the same lines again. So the log is muted until the run has caught up, which is when it has
 * replayed one of the names in `catchesUpAt`, or has done something new.
 */
export function prepare({ entries, catchesUpAt, readings, startedAt }) {
  entries.splice(0).forEach(([name, kind, text], place) => recorded.set(name, { kind, text, place, isLast: catchesUpAt.includes(name) }));
  isCaughtUp = catchesUpAt.length === 0;
  setMuted(!isCaughtUp);
  if (!readings) return;
  becomeReplayable();
  prepareReadings(readings.splice(0), (name) => recorded.get(name)?.place);
  recordClock(startedAt);
  recordMathRandom();
  observers.readsEnded = settleNext;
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

/** Reserves a name for one step or wait. The claim has the promise that the workflow awaits, and any journal `entry`. */
function claim(name, kind) {
  if (typeof name !== "string" || !name) throw failure("invalid", `spwn.${kind} needs a name as its first argument`);
  const key = name.toWellFormed(), entry = recorded.get(key);
  if (usedNames.has(key)) throw failure("invalid", `the name '${name}' has been used in this attempt; in a loop, put the item in the name`);
  const was = entry && (isFailure(entry.kind) ? parsed(textOf(key, entry)).of : entry.kind);
  if (entry && was !== kind) throw failure("invalid", `'${name}' is recorded as a spwn.${was}, not a spwn.${kind}`);
  usedNames.add(key);
  recorded.delete(key);
  if (!context.isReplayed) departFromReplay(); // a replay skips this code, and so would leave the name free
  const { promise, resolve, reject } = Promise.withResolvers();
  return { name: key, kind, entry, owner: context, startedAt: liveNow(), follows: undefined, promise, resolve, reject };
}

/** Returns an entry's JSON text. A long one is not sent with the journal, so it is fetched here. */
const textOf = (name, { text }) => text ?? callSync("durable.recorded", { name });

/** Settles a claim from the text of its entry, so that the first attempt sees just what every later one will. */
function settle({ name, owner, resolve, reject }, kind, text) {
  owner.enter();
  if (isReplayable && owner.isReplayed) noteGiven(name);
  if (kind === "failure") owner.failures.push(name);
  if (isFailure(kind)) reject(rebuildThrown(parsed(text)));
  else resolve(parsed(text));
}

function replay(claimed) {
  const { entry } = claimed;
  settleInOrder(entry.place, () => {
    if (entry.isLast) catchUp();
    try {
      settle(claimed, entry.kind, textOf(claimed.name, entry));
    } catch (thrown) {
      claimed.reject(thrown);
    }
  });
}

/** Records how a claim ended, and then settles it. Steps that end together share a commit. */
function record(claimed, kind, text) {
  const count = uncommitted.push({ claimed, kind, text });
  if (claimed.follows && kind === "step") goPast(claimed.follows);
  if (count === 1 && steps.open > 1) whenIdle(commit);
  else if (count === 1) commit();
}

function commit() {
  const ended = uncommitted.splice(0);
  const errors = save(ended.map(({ claimed, kind, text }) => [kind, claimed.name, text, claimed.startedAt]));
  for (let index = 0; index < ended.length; index++) {
    const each = ended[index], error = errors[index];
    if (error) fail(each.claimed, Object.assign(new Error(), error), error.code === "too-large");
    else if (isReplayable && each.claimed.owner.isReplayed) settleInOrder(Infinity, () => finish(each));
    else finish(each);
  }
}

function finish({ claimed, kind, text }) {
  if (kind === "step") catchUp();
  closeStep(claimed, kind === "step" ? "took" : "failed after");
  settle(claimed, kind, text);
}

/**
 * Rejects a claim. An event run first records the failure, so that a replay throws the same. It does not if the attempt
 * is ending, or if the fault is not the claim's own, as when the store cannot be written.
 */
function fail(claimed, thrown, isItsOwnFault) {
  const described = isItsOwnFault && !stopping && !isOutOfMemory(thrown) && describeThrown(thrown);
  if (described && claimed.kind === "step") compute("noteFailedStep", claimed.name, claimed.startedAt, JSON.stringify(described.shown?.message ?? described.value ?? ""));
  if (described && isReplayable) return record(claimed, "failure", JSON.stringify({ ...described, of: claimed.kind }));
  departFromReplay();
  closeStep(claimed, "failed after");
  claimed.reject(thrown);
}

function closeStep({ name, kind, startedAt }, outcome) {
  if (kind !== "step") return;
  steps.open--;
  openSteps.delete(name);
  setMuted(!isCaughtUp && !stopping); // a step whose failure was not recorded runs again while the run catches up
  logSoon("debug", `step ${name} ${outcome} ${liveNow() - startedAt} ms`);
}

/** Runs a step that the journal does not have, and records how it ends. */
function perform(claimed, work) {
  const wasStopping = stopping;
  setMuted(false);
  steps.open++;
  openSteps.set(claimed.name, claimed.startedAt);
  if (isReplayable) claimed.follows = failuresKnown();
  let result;
  watchPromises(true);
  try {
    result = within(isReplayable ? new Context(false) : HANDLERS, start, work);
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

/** Calls a step's work. A thenable is adopted here, so that its `then` also runs in the step's context. */
function start(work) {
  const result = work();
  return typeof result?.then === "function" ? Promise.resolve(result) : result;
}

function recordResult(claimed, result, wasStopping) {
  let text;
  try {
    text = json(result, `the result of the step '${claimed.name}'`) ?? "";
    // Stop has rejected the step's calls. If the step caught that, its result is not the one that it would have had.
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
    // The store ended the wait a moment ago. If anything has happened since, the journal must list the wait after that.
    if (isReplayable && (openWaits.size || writeCount !== writesBefore)) queueWrite("given", name);
    settleInOrder(Infinity, () => (catchUp(), settle(claimed, kind, text)));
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

/** Notes the Standard Schemas in `meta.events`. The journal has an event as it was sent, and each attempt parses it anew. */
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

handle("openSteps", () => [...openSteps].slice(0, 100));

// The host parks the run if every pending call is a blocked wait. The answer is the number of pending calls, whether the
// sandbox can be kept warm, and whether `main` has an `onStop`. It is null while a step is under way.
handle("readyToPark", async () => {
  while (isSettling()) await idle();
  if (steps.open) return null;
  try {
    if (pendingCalls() === openWaits.size) saveQueued();
  } catch {
    return "unsaved"; // as on a full disk, which is no fault of the run's
  }
  return [pendingCalls(), matchesReplay && !hasCleanupOfAStep(), hasCleanupOfMain()];
});

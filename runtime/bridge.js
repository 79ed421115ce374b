// The sandbox's side of the bridge to Python, over which everything passes as JSON text. The other half is
// spwn/engine/worker.py.
//
// `call` is asynchronous and `callSync` blocks. Both are served on the server's event loop. `compute` runs a Python
// function on this thread, and `send` is a message that needs no answer.

import { HANDLERS, MAIN, context } from "./context.js";

const { __send, __ask, __compute, __ping } = globalThis;
for (const name of ["__send", "__ask", "__compute", "__ping"]) delete globalThis[name];

const MOST_REFUSALS = 1000;
/** The host keeps a call's arguments until it ends. Once it holds this many characters, more large calls queue here. */
const MOST_HELD = 64 << 20;
/** A call of up to this many characters costs the host about what it costs the sandbox's heap, so it never queues. */
const SMALL_CALL = 4096;
/** The calls whose results come from the journal. Any other call outside a step is a read, which a replay repeats. */
export const RECORDED_CALLS = new Set(["time.sleep", "durable.wait", "durable.ask", "durable.recorded"]);

const { parse, stringify } = JSON;
const handlers = new Map();
const pending = new Map();
const queued = new Map();
let held = 0;
let reads = 0;
let lastNumber = 0;
let refusing = false;
let refusals = 0;

// A lone surrogate, which slice() can leave, cannot be written to a file, a command or the store.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

function encode(message) {
  try {
    return stringify(message, wellFormed);
  } catch (thrown) {
    throw isTooDeep(thrown) ? failure("too-large", "a value is nested too deeply") : thrown;
  }
}

const isTooDeep = (thrown) => thrown instanceof RangeError && thrown.message === "Maximum call stack size exceeded";

function sendText(text) {
  const refusal = __send(text);
  if (refusal) throw Object.assign(new Error(), parse(refusal));
}

/** Tells the host something that needs no answer. */
export const send = (...message) => sendText(encode(message));

/** Runs one of the host's functions on this thread: those in spwn/engine/web.py, and any that it exposes. */
export const compute = (...message) => parse(__compute(encode(message)));

/** Does what `compute` does, more quickly, for a message whose text is known to be well formed. */
export const computeWellFormed = (...message) => parse(__compute(stringify(message)));

/** Logs a line whose text is well formed, without waking the host for it. */
export const logSoon = (level, text) => sendText(stringify(["logSoon", level, text]));

/** Registers the handler for one kind of message from the host. */
export const handle = (kind, handler) => void handlers.set(kind, handler);

export const steps = { open: 0 };

/** Tells whether the running code is inside a step. In an event workflow, the host allows side effects only there. */
const isInStep = () => steps.open > 0 && !context.isReplayed;

/** `calling` is told of each call before it is made, and may throw. `readsEnded` is told when no read is pending. */
export const observers = { calling() {}, readsEnded() {} };

export const pendingCalls = () => pending.size;
export const pendingReads = () => reads;
export const isRefusing = () => refusing;

export const failure = (code, message) => Object.assign(new Error(message), { code });

// JSON.stringify would silently turn each of these into {}.
function refuseOpaque(_, value) {
  if (value instanceof Promise) throw new TypeError("it holds a Promise; is an await missing?");
  if (value instanceof Set || value instanceof Map) throw new TypeError(`it holds a ${value.constructor.name}; spread it into an array`);
  return value;
}

/** Serializes a user's value, or gives undefined for undefined. It crosses as text, so the host never alters it. */
export function json(value, what, replace = refuseOpaque) {
  try {
    const text = stringify(value, replace);
    if (text === undefined && value !== undefined) throw new TypeError(`it is a ${typeof value}`);
    if (text === "null" && typeof value === "number" && replace === refuseOpaque) throw new TypeError(`it is ${value}`);
    return text;
  } catch (thrown) {
    if (isTooDeep(thrown)) throw failure("too-large", `${what} is nested too deeply`);
    throw thrown instanceof TypeError ? failure("invalid", `${what} is not JSON: ${thrown.message}`) : thrown;
  }
}

export const stopped = () => ({ code: "stopped", message: "the run has been stopped" });

/** Starts a host call. `settle` is given `{value}` or `{error}`. Returns a number for `cancel`. */
export function begin(name, args, settle) {
  const number = ++lastNumber;
  if (refusing) {
    // A loop that catches every rejection would spin for ever, so after many refusals its call is left pending.
    if (++refusals <= MOST_REFUSALS) settle({ error: stopped() });
  } else {
    observers.calling(name);
    const message = ["call", number, name, args, isInStep()], text = encode(message);
    const size = text.length > SMALL_CALL ? text.length : 0, isRead = context.isReplayed && !RECORDED_CALLS.has(name);
    const mustQueue = size && (queued.size || !hasRoomFor(size));
    if (mustQueue) queued.set(number, copyOf(message));
    else sendText(text), (held += size);
    pending.set(number, { settle, size, isRead, owner: context });
    reads += isRead;
  }
  return number;
}

const hasRoomFor = (size) => !held || held + size <= MOST_HELD;

/** Copies a value as JSON sees it, so that later changes do not reach a queued call. Its strings are shared, not copied. */
function copyOf(original) {
  const value = typeof original?.toJSON === "function" ? original.toJSON() : original;
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value) ? value.map(copyOf) : Object.fromEntries(Object.entries(value).map(([key, each]) => [key, copyOf(each)]));
}

function sendQueued() {
  for (const [number, message] of queued) {
    const { size } = pending.get(number);
    if (refusing || !hasRoomFor(size)) return;
    queued.delete(number);
    held += size;
    try {
      send(...message);
    } catch (error) {
      return settle(number, { error: { code: error.code, message: error.message } });
    }
  }
}

/** Takes a call out of those that are pending, and returns it. */
function forget(number) {
  const call = pending.get(number);
  pending.delete(number);
  if (call?.isRead && --reads === 0) observers.readsEnded();
  if (call?.size) {
    if (!queued.delete(number)) held -= call.size;
    sendQueued();
  }
  return call;
}

export function cancel(number) {
  if (forget(number)) send("cancel", number);
}

/** Does what `begin` does, and returns a function that cancels the call. */
export function beginCancellable(name, args, settle) {
  const number = begin(name, args, settle);
  return () => cancel(number);
}

/** Splits a call's arguments into their `signal`, which must not be aborted yet, and the rest. */
function takeSignal(args) {
  if (args?.signal === undefined) return [null, args];
  const { signal, ...rest } = args;
  if (signal !== null && typeof signal.throwIfAborted !== "function") throw failure("invalid", "signal should be an AbortSignal, such as controller.signal");
  signal?.throwIfAborted();
  return [signal, rest];
}

/**
 * Makes a host call. If `args.signal` is aborted, the call is cancelled, and rejects with the signal's reason.
 * `start` takes the place of `beginCancellable`, for a call that may not need the host.
 */
export function call(name, args = {}, start = beginCancellable) {
  const error = new Error(); // made now, while the stack still holds the caller's line
  return new Promise((resolve, reject) => {
    const [signal, rest] = takeSignal(args);
    const onAbort = signal && (() => (cancelCall(), reject(signal.reason)));
    const cancelCall = start(name, rest, (reply) => {
      signal?.removeEventListener("abort", onAbort);
      if (reply.error) reject(Object.assign(error, reply.error));
      else resolve(reply.value);
    });
    signal?.addEventListener("abort", onAbort);
  });
}

/** A call that holds the thread until it is answered. It still works after Stop, so that progress can be saved. */
export function callSync(name, args = {}) {
  observers.calling(name);
  const reply = parse(__ask(encode(["ask", ++lastNumber, name, args, isInStep()]))) ?? { error: stopped() };
  if (reply.error) throw Object.assign(new Error(), reply.error);
  return reply.value;
}

/** Rejects every pending call and every later one. */
export function refuseCalls() {
  refusing = true;
  const calls = [...pending.values()];
  for (const number of [...pending.keys()]) cancel(number);
  for (const { settle } of calls) settle({ error: stopped() });
}

export const acceptCalls = () => void (refusing = false);

/** Calls `settle` once every promise reaction that is ready has run, and whatever those made ready. */
export function whenIdle(settle) {
  pending.set(++lastNumber, { settle, owner: context });
  __ping(lastNumber);
}

export const idle = () => new Promise(whenIdle);

export function settle(number, reply) {
  const call = forget(number);
  call?.owner.enter();
  call?.settle(reply);
}

handle("reply", settle);

handle("question", async (number, kind, ...args) => {
  let answer = null;
  try {
    answer = await handlers.get(kind)(...args);
  } finally {
    send("answer", number, answer);
  }
});

export function receive(text) {
  const [kind, ...args] = parse(text);
  (kind === "run" ? MAIN : HANDLERS).enter();
  handlers.get(kind)?.(...args);
}

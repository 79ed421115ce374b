// Tracks whether the running code belongs to `main`, which is replayed at each wake, or to a step or a handler, which is not.
//
// A context follows its code through every `await`. QuickJS has no hook for that, but its promise jobs run in the order
// that they were queued. So a job that restores the context is queued just ahead of each job that resumes code.

const { __watchPromises } = globalThis;
delete globalThis.__watchPromises;

const enqueue = queueMicrotask;

export class Context {
  /** The names of the failed steps and waits that this code has seen, and has not yet recovered from. */
  failures = [];
  /** While this is a tool or an `onPermission` that has not returned, the id of the session whose turn waits for it. */
  holdsUp = null;
  enter = () => void (context = this);

  /** `parent` is the context that this one is a branch of, as each worker of `spwn.map` is. */
  constructor(isReplayed, parent = null) {
    this.isReplayed = isReplayed;
    this.parent = parent;
  }
}

export const MAIN = new Context(true);
/**
 * Event handlers and cleanups run in this context. They belong to no step, but no wake runs them again.
 * In a workflow that is never replayed, steps share it too.
 */
export const HANDLERS = new Context(false);

export let context = MAIN;
/** True in an event workflow. */
export let isReplayable = false;
let isTracking = false, watchers = 0;

/** Calls `work` in the context `inner`. */
export function within(inner, work, ...args) {
  const outer = context;
  context = inner;
  try {
    return work(...args);
  } finally {
    context = outer;
  }
}

export function becomeReplayable() {
  isReplayable = true;
  trackContexts();
}

/** Tells whether the turn of the session with this id is waiting for the running code. */
export function isHoldingUp(id, each = context) {
  return each !== null && (each.holdsUp === id || isHoldingUp(id, each.parent));
}

/** Makes contexts follow `await` and `then`, both of which read a promise's `constructor` just before they add their job. */
export function trackContexts() {
  if (isTracking) return;
  const { then } = Promise.prototype, constructor = Promise;
  let isAdding = false;
  isTracking = true;
  if (watchers) __watchPromises(true);
  Object.defineProperty(Promise.prototype, "constructor", {
    get() {
      if (isAdding) return constructor;
      isAdding = true;
      try {
        then.call(this, context.enter, context.enter);
      } catch (thrown) {
        // An object that only inherits from a promise has no jobs, and `then` throws a TypeError for it.
        if (!(thrown instanceof TypeError)) throw thrown;
      } finally {
        isAdding = false;
      }
      return constructor;
    },
    set(value) {
      Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
    },
  });
}

/**
 * Awaiting a plain value reads no `constructor`, but it does make a promise, which the host can report to `promiseMade`.
 * That costs time, so it is switched on only while some step is at work.
 */
export function watchPromises(on) {
  watchers += on ? 1 : -1;
  if (isTracking && watchers === Number(on)) __watchPromises(on);
}

export const promiseMade = () => enqueue(context.enter);

// AbortController and AbortSignal.

import { Event, EventTarget, defineHandler, fire } from "./events.js";
import { INTERNAL, asInterfaces, requireInternal } from "./idl.js";

const startTimer = setTimeout;

let abort;

export class AbortSignal extends EventTarget {
  #aborted = false;
  #reason;
  /** A signal made by `any` lists its sources, and is a dependent of each. Nested `any` signals are flattened. */
  #sources;
  #dependents = new Set();

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#aborted) return;
      const all = [signal, ...signal.#dependents];
      for (const each of all) {
        [each.#aborted, each.#reason] = [true, reason];
        for (const source of each.#sources ?? []) source.#dependents.delete(each);
      }
      for (const each of all) fire(each, new Event("abort"));
    };
  }

  constructor(key = undefined) {
    requireInternal(key);
    super();
  }

  get aborted() { return this.#aborted; }
  get reason() { return this.#reason; }

  throwIfAborted() {
    if (this.#aborted) throw this.#reason;
  }

  static abort(reason = undefined) {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  /** This is an ordinary timer, so an event workflow records when it fires. */
  static timeout(ms) {
    if (typeof ms !== "number") throw new TypeError("AbortSignal.timeout needs a number of milliseconds");
    if (!(Number.isInteger(ms) && ms >= 0 && ms < 2 ** 32)) throw new RangeError(`AbortSignal.timeout cannot wait for ${ms} ms`);
    const signal = new AbortSignal(INTERNAL), reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    startTimer(() => abort(signal, reason), ms);
    return signal;
  }

  static any(signals) {
    const given = [...signals];
    if (!given.every((each) => each instanceof AbortSignal)) throw new TypeError("AbortSignal.any needs a list of signals");
    const first = given.find((each) => each.#aborted);
    if (first) return AbortSignal.abort(first.#reason);
    const signal = new AbortSignal(INTERNAL);
    signal.#sources = given.flatMap((each) => each.#sources ?? [each]);
    for (const source of signal.#sources) source.#dependents.add(signal);
    return signal;
  }
}

export class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() { return this.#signal; }

  abort(reason = undefined) { abort(this.#signal, reason); }
}

defineHandler(AbortSignal, "abort");
asInterfaces(AbortSignal, AbortController);

// Event, its kinds, and EventTarget. No target has a parent, so an event has only the phase at its target.

import { guarded } from "../console.js";
import { asInterfaces, asOptions, asText, isObject, requireArguments } from "./idl.js";

const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

let stateOf;

export class Event {
  #state;

  static { stateOf = (event) => event.#state; }

  constructor(type, options = undefined) {
    requireArguments(arguments, 1, "Event");
    const { bubbles, cancelable, composed } = asOptions(options, "Event");
    this.#state = {
      type: `${type}`, bubbles: Boolean(bubbles), cancelable: Boolean(cancelable), composed: Boolean(composed), timeStamp: performance.now(),
      target: null, isDispatching: false, isTrusted: false, isPassive: false, isCanceled: false, isStopped: false, skipsTheRest: false,
    };
  }

  get type() { return this.#state.type; }
  get bubbles() { return this.#state.bubbles; }
  get cancelable() { return this.#state.cancelable; }
  get composed() { return this.#state.composed; }
  get timeStamp() { return this.#state.timeStamp; }
  get isTrusted() { return this.#state.isTrusted; }
  get target() { return this.#state.target; }
  get srcElement() { return this.#state.target; }
  get currentTarget() { return this.#state.isDispatching ? this.#state.target : null; }
  get eventPhase() { return this.#state.isDispatching ? PHASES.AT_TARGET : PHASES.NONE; }
  get defaultPrevented() { return this.#state.isCanceled; }
  get returnValue() { return !this.#state.isCanceled; }
  get cancelBubble() { return this.#state.isStopped; }
  set cancelBubble(value) { this.#state.isStopped ||= Boolean(value); }

  composedPath() { return this.#state.isDispatching ? [this.#state.target] : []; }
  preventDefault() { this.#state.isCanceled ||= this.#state.cancelable && !this.#state.isPassive; }
  stopPropagation() { this.#state.isStopped = true; }
  stopImmediatePropagation() { this.#state.isStopped = this.#state.skipsTheRest = true; }
}
Object.assign(Event, PHASES);

/** Makes a kind of event. Each of `fields` is read from the constructor's options by its function. */
function kindOfEvent(name, fields) {
  const values = new WeakMap();
  class Kind extends Event {
    constructor(...given) {
      super(...given);
      values.set(this, Object.fromEntries(Object.entries(fields).map(([key, read]) => [key, read(given[1]?.[key])])));
    }
  }
  for (const key of Object.keys(fields)) {
    Object.defineProperty(Kind.prototype, key, { get() { return values.get(this)[key]; }, configurable: true });
  }
  return Object.defineProperty(Kind, "name", { value: name });
}

const asGiven = (value) => value, orNull = (value = null) => value, text = (value = "") => asText(value), count = (value) => value >>> 0;

export const CustomEvent = kindOfEvent("CustomEvent", { detail: orNull });
export const ErrorEvent = kindOfEvent("ErrorEvent", { message: text, filename: text, lineno: count, colno: count, error: asGiven });
export const PromiseRejectionEvent = kindOfEvent("PromiseRejectionEvent", { promise: asGiven, reason: asGiven });
export const MessageEvent = kindOfEvent("MessageEvent", {
  data: orNull, origin: text, lastEventId: text, source: orNull, ports: (ports = []) => Object.freeze([...ports]),
});

const optionsOf = (options) => (isObject(options) ? options : { capture: options });

export class EventTarget {
  /** The list is replaced at each change, so that a dispatch goes through the listeners that it began with. */
  #listeners = [];

  addEventListener(type, callback, options = undefined) {
    requireArguments(arguments, 2, "addEventListener");
    const { capture, once, passive, signal } = optionsOf(options);
    if (callback != null && !isObject(callback)) throw new TypeError("a listener should be a function, or an object with handleEvent");
    if (signal !== undefined && !(signal instanceof AbortSignal)) throw new TypeError("signal should be an AbortSignal");
    if (callback == null || signal?.aborted || this.#find(type, callback, capture)) return;
    const listener = { type: `${type}`, callback, capture: Boolean(capture), once, passive: Boolean(passive), isRemoved: false };
    this.#listeners = [...this.#listeners, listener];
    signal?.addEventListener("abort", () => this.#remove(listener));
  }

  removeEventListener(type, callback, options = undefined) {
    requireArguments(arguments, 2, "removeEventListener");
    const listener = this.#find(type, callback, optionsOf(options).capture);
    if (listener) this.#remove(listener);
  }

  dispatchEvent(event) {
    if (!(event instanceof Event)) throw new TypeError("dispatchEvent needs an Event");
    const state = stateOf(event);
    if (state.isDispatching) throw new DOMException(`the event "${state.type}" is being dispatched already`, "InvalidStateError");
    Object.assign(state, { target: this, isDispatching: true });
    for (const listener of this.#listeners) {
      if (listener.type !== state.type || listener.isRemoved || state.skipsTheRest) continue;
      if (listener.once) this.#remove(listener);
      state.isPassive = listener.passive;
      const { callback } = listener;
      guarded("an event listener", () => (typeof callback === "function" ? callback.call(this, event) : callback.handleEvent(event)));
    }
    Object.assign(state, { isDispatching: false, isPassive: false });
    return !state.isCanceled;
  }

  #find(type, callback, capture) {
    return this.#listeners.find((each) => each.type === `${type}` && each.callback === callback && each.capture === Boolean(capture));
  }

  #remove(listener) {
    listener.isRemoved = true;
    this.#listeners = this.#listeners.filter((each) => each !== listener);
  }
}

asInterfaces(Event, CustomEvent, ErrorEvent, PromiseRejectionEvent, MessageEvent, EventTarget);

/** Dispatches an event of the platform's own. */
export function fire(target, event) {
  stateOf(event).isTrusted = true;
  target.dispatchEvent(event);
}

/** Defines a property such as `onabort`. Its listener takes its place among the others when it is first set. */
export function defineHandler({ prototype }, type) {
  const handlers = new WeakMap();
  Object.defineProperty(prototype, `on${type}`, {
    get() { return handlers.get(this) ?? null; },
    set(handler) {
      if (!handlers.has(this)) this.addEventListener(type, (event) => handlers.get(this)?.call(this, event));
      handlers.set(this, typeof handler === "function" ? handler : null);
    },
    enumerable: true,
    configurable: true,
  });
}

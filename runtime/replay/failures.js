// Serializes what a step or a wait threw, rebuilds it on replay, and tracks whether the run has recovered from it.
//
// A run has recovered from a failure ("gone past" it) once a step that began afterwards has been recorded. When an
// attempt throws, the failures that it has not gone past are erased, so that the next attempt retries those steps.

import { Context, context } from "../context.js";
import { queueWrite } from "./writes.js";

const DEEPEST_CAUSE = 5;
const LONGEST_TEXT = 1 << 20;

/** For each rebuilt error, the names of the classes that the original was an instance of. */
const classesOf = new WeakMap();
const passed = new Set();

/** Gives what JSON can hold of a value, or undefined. */
function plain(value) {
  try {
    return JSON.parse(JSON.stringify(value));
  } catch {
    return undefined;
  }
}

export function describeThrown(thrown, depth = 0) {
  try {
    return describe(thrown, depth);
  } catch {
    return describe(new Error("what was thrown could not be read"), depth);
  }
}

function describe(thrown, depth) {
  if (!(thrown instanceof Error)) return { value: plain(thrown) };
  const classes = [];
  for (let each = Object.getPrototypeOf(thrown); each !== Object.prototype; each = Object.getPrototypeOf(each)) {
    classes.push(each.constructor.name);
  }
  const inner = (value) => describeThrown(depth < DEEPEST_CAUSE ? value : undefined, depth + 1);
  const shown = ["name", "message", "stack"].map((key) => [key, String(thrown[key] ?? "").slice(0, LONGEST_TEXT)]);
  return {
    classes: classesOf.get(thrown) ?? classes,
    shown: Object.fromEntries(shown),
    fields: Object.fromEntries(Object.keys(thrown).map((key) => [key, plain(thrown[key])])),
    cause: "cause" in thrown ? inner(thrown.cause) : undefined,
    errors: thrown instanceof AggregateError ? Array.from(thrown.errors, inner) : undefined,
  };
}

export function rebuildThrown({ value, classes, shown, fields, cause, errors }) {
  if (!classes) return value;
  const builtIn = classes.map((name) => globalThis[name]).find((found) => found?.prototype instanceof Error);
  const error = builtIn === DOMException ? new DOMException(shown.message, shown.name) : Object.setPrototypeOf(new Error(), (builtIn ?? Error).prototype);
  const own = { ...fields, ...shown };
  if (cause) own.cause = rebuildThrown(cause);
  if (errors) own.errors = errors.map(rebuildThrown);
  for (const [key, value] of Object.entries(own)) {
    Object.defineProperty(error, key, { value, writable: true, configurable: true, enumerable: key in fields });
  }
  classesOf.set(error, classes);
  if (!Object.hasOwn(Error, Symbol.hasInstance)) knowClassesByName();
  return error;
}

/** Makes `instanceof` match a rebuilt error by class name, since a workflow's own error class cannot be looked up. */
function knowClassesByName() {
  const usual = Function.prototype[Symbol.hasInstance];
  function hasInstance(value) {
    return usual.call(this, value) || (classesOf.get(value)?.includes(this.name) ?? false);
  }
  Object.defineProperty(Error, Symbol.hasInstance, { value: hasInstance, writable: true, configurable: true });
}

/**
 * Gives the failures that the running code has seen. It has gone past them once a step that it begins now is recorded.
 */
export function failuresKnown() {
  let known;
  for (let each = context; each; each = each.parent) {
    if (each.failures.length) known = [...(known ?? []), ...(each.failures = each.failures.filter((name) => !passed.has(name)))];
  }
  return known;
}

export function goPast(names) {
  for (const name of names.filter((each) => !passed.has(each))) {
    passed.add(name);
    queueWrite("passed", name);
  }
}

/** Makes a context for one of several concurrent workers, so that it does not see the others' failures. */
export const newBranch = () => new Context(context.isReplayed, context);

/** Passes the failures of finished branches up to the context that made them. */
export const joinBranches = (branches) => branches.forEach((branch) => branch.failures.forEach((name) => branch.parent.failures.push(name)));

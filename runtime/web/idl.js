// Helpers for the web's classes to follow Web IDL: how they are tagged, and how they check their arguments.

/** Gives each class its `Symbol.toStringTag`, and makes its members enumerable, as the platform's are. */
export function asInterfaces(...classes) {
  for (const { name, prototype } of classes) {
    for (const key of Object.getOwnPropertyNames(prototype)) Object.defineProperty(prototype, key, { enumerable: key !== "constructor" });
    Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  }
}

export function requireArguments(given, count, what) {
  if (given.length < count) throw new TypeError(`${what} needs ${count} argument${count > 1 ? "s" : ""}`);
}

export const isObject = (value) => Object(value) === value;

export function asOptions(value, what) {
  if (value != null && !isObject(value)) throw new TypeError(`${what} takes its options as an object`);
  return value ?? {};
}

export const asText = (value) => `${value}`.toWellFormed();

export function asByteString(value, what) {
  const text = `${value}`;
  if (/[^\0-\xff]/.test(text)) throw new TypeError(`${what} has a character above U+00FF`);
  return text;
}

export function oneOf(choices, value, what) {
  if (!choices.includes(`${value}`)) throw new TypeError(`${what} should be one of ${choices.map((each) => `"${each}"`).join(", ")}`);
  return `${value}`;
}

/** Only the runtime passes this to a constructor, so a class that asks for it cannot be made by other code. */
export const INTERNAL = Symbol("internal");

export function requireInternal(key) {
  if (key !== INTERNAL) throw new TypeError("Illegal constructor");
}

/** Defines `forEach`, `keys`, `values` and iteration for a class that has `entries`. */
export function iterateByEntries({ prototype }) {
  Object.assign(prototype, {
    keys() { return this.entries().map(([name]) => name); },
    values() { return this.entries().map(([, value]) => value); },
    forEach(callback, self = undefined) {
      if (typeof callback !== "function") throw new TypeError("forEach needs a function");
      for (const [name, value] of this.entries()) callback.call(self, value, name, this);
    },
  });
  Object.defineProperty(prototype, Symbol.iterator, { value: prototype.entries, writable: true, configurable: true });
}

// Headers.

import { asByteString, asInterfaces, isObject, iterateByEntries, requireArguments } from "./idl.js";

export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

const frozen = new WeakSet();

/** Makes headers refuse every change, as those of a fetched response do. */
export const freeze = (headers) => void frozen.add(headers);

export function copyOfHeaders(headers) {
  const copy = new Headers(headers);
  if (frozen.has(headers)) freeze(copy);
  return copy;
}

function asName(name) {
  if (!TOKEN.test(`${name}`)) throw new TypeError(`"${name}" is not a header's name`);
  return `${name}`.toLowerCase();
}

// The error leaves the value out, since it may be a secret.
function asValue(value, name) {
  const trimmed = asByteString(value, `the header ${name}`).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\r\n]/.test(trimmed)) throw new TypeError(`the header ${name} has a line break or a NUL`);
  return trimmed;
}

export class Headers {
  #values = new Map();

  constructor(init = {}) {
    if (!isObject(init)) throw new TypeError("Headers takes an object, or a list of pairs");
    for (const entry of Symbol.iterator in init ? init : Object.entries(init)) {
      const pair = isObject(entry) ? [...entry] : [];
      if (pair.length !== 2) throw new TypeError("each header should be a pair of a name and a value");
      this.append(...pair);
    }
  }

  append(name, value) {
    requireArguments(arguments, 2, "append");
    this.#change(name, [...(this.#values.get(asName(name)) ?? []), asValue(value, name)]);
  }

  set(name, value) {
    requireArguments(arguments, 2, "set");
    this.#change(name, [asValue(value, name)]);
  }

  delete(name) { this.#change(name, null); }
  has(name) { return this.#values.has(asName(name)); }
  get(name) { return this.#values.get(asName(name))?.join(asName(name) === "cookie" ? "; " : ", ") ?? null; }
  getSetCookie() { return [...(this.#values.get("set-cookie") ?? [])]; }

  /** The list is made again at each step, so that changes made meanwhile are seen. */
  *entries() {
    for (let index = 0, entry; (entry = this.#sorted()[index]); index++) yield entry;
  }

  #sorted() {
    const valuesOf = (name) => (name === "set-cookie" ? this.getSetCookie() : [this.get(name)]);
    return [...this.#values.keys()].sort().flatMap((name) => valuesOf(name).map((value) => [name, value]));
  }

  #change(name, values) {
    if (frozen.has(this)) throw new TypeError("these headers cannot be changed");
    if (values) this.#values.set(asName(name), values);
    else this.#values.delete(asName(name));
  }
}

iterateByEntries(Headers);
asInterfaces(Headers);

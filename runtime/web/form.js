// FormData.

import { Blob, File } from "./blob.js";
import { asInterfaces, asText, iterateByEntries, requireArguments } from "./idl.js";

function entryOf(given, method) {
  requireArguments(given, 2, method);
  const [name, value, filename] = given;
  if (!(value instanceof Blob)) {
    if (given.length > 2) throw new TypeError(`${method} takes a file name only with a Blob`);
    return [asText(name), asText(value)];
  }
  if (value instanceof File && filename === undefined) return [asText(name), value];
  return [asText(name), new File([value], filename ?? "blob", { type: value.type, lastModified: value.lastModified })];
}

export class FormData {
  #entries = [];

  constructor(form = undefined) {
    if (form !== undefined) throw new TypeError("FormData takes no argument: add to it with append");
  }

  append(...given) { this.#entries.push(entryOf(given, "append")); }
  delete(name) { this.#entries = this.#entries.filter(([each]) => each !== asText(name)); }
  get(name) { return this.getAll(name)[0] ?? null; }
  getAll(name) { return this.#entries.filter(([each]) => each === asText(name)).map(([, value]) => value); }
  has(name) { return this.getAll(name).length > 0; }

  set(...given) {
    const entry = entryOf(given, "set"), first = this.#entries.findIndex(([each]) => each === entry[0]);
    this.delete(entry[0]);
    this.#entries.splice(first < 0 ? Infinity : first, 0, entry);
  }

  *entries() {
    for (let index = 0; index < this.#entries.length; index++) yield [...this.#entries[index]];
  }
}

iterateByEntries(FormData);
asInterfaces(FormData);

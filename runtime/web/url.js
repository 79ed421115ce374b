// URL and URLSearchParams. The parsing is the host's.

import { compute } from "../bridge.js";

const escape = (text) =>
  encodeURIComponent(text.toWellFormed())
    .replace(/[!'()~]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");

const parseQuery = (query) => compute("parseQuery", query.replace(/^\?/, ""));

function pairOf(entry) {
  const pair = [...entry].map(String);
  if (pair.length !== 2) throw new TypeError("each query pair must be a name and a value");
  return pair;
}

let bind, reread;

export class URLSearchParams {
  #pairs;
  #onChange;

  static {
    bind = (params, onChange) => ((params.#onChange = onChange), params);
    reread = (params, query) => (params.#pairs = parseQuery(query));
  }

  constructor(init = "") {
    if (typeof init !== "object" || init === null) this.#pairs = parseQuery(String(init));
    else this.#pairs = Array.from(Symbol.iterator in init ? init : Object.entries(init), pairOf);
  }

  #become(pairs) {
    this.#pairs = pairs;
    this.#onChange?.(this.toString());
  }

  static #matching(name, value) {
    return (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value));
  }

  get size() { return this.#pairs.length; }
  get(name) { return this.getAll(name)[0] ?? null; }
  getAll(name) { return this.#pairs.filter(URLSearchParams.#matching(name)).map((pair) => pair[1]); }
  has(name, value) { return this.#pairs.some(URLSearchParams.#matching(name, value)); }

  append(name, value) {
    this.#pairs.push(pairOf([name, value]));
    this.#become(this.#pairs);
  }

  delete(name, value) {
    const matches = URLSearchParams.#matching(name, value);
    this.#become(this.#pairs.filter((pair) => !matches(pair)));
  }

  set(name, value) {
    const matches = URLSearchParams.#matching(name);
    const first = this.#pairs.findIndex(matches);
    const others = this.#pairs.filter((pair) => !matches(pair));
    this.#become(others.toSpliced(first < 0 ? others.length : first, 0, pairOf([name, value])));
  }

  sort() { this.#become(this.#pairs.toSorted(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))); }
  forEach(visit, self) { for (const [name, value] of this) visit.call(self, value, name, this); }
  entries() { return this.#pairs.values().map((pair) => [...pair]); }
  keys() { return this.#pairs.values().map((pair) => pair[0]); }
  values() { return this.#pairs.values().map((pair) => pair[1]); }
  [Symbol.iterator]() { return this.entries(); }
  toString() { return this.#pairs.map((pair) => pair.map(escape).join("=")).join("&"); }
}

export class URL {
  #parts;
  #params;

  static {
    for (const part of ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"]) {
      Object.defineProperty(this.prototype, part, {
        get() { return this.#parts[part]; },
        set(value) {
          if (part === "href") this.#parts = new URL(value).#parts;
          else this.#set(part, value);
          if (this.#params) reread(this.#params, this.search);
        },
      });
    }
  }

  constructor(url, base) {
    this.#parts = compute("parseUrl", String(url), base === undefined ? null : String(base));
    if (!this.#parts) throw new TypeError(`Invalid URL: ${url}`);
  }

  static parse(url, base) {
    try {
      return new URL(url, base);
    } catch {
      return null;
    }
  }

  static canParse(url, base) { return URL.parse(url, base) !== null; }

  #set(part, value) { this.#parts = compute("parseUrl", this.href, null, part, String(value)); }

  get origin() { return this.#parts.origin; }
  get searchParams() { return (this.#params ??= bind(new URLSearchParams(this.search), (query) => this.#set("search", query))); }
  toString() { return this.href; }
  toJSON() { return this.href; }
}

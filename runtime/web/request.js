// Request.

import { AbortSignal } from "./abort.js";
import { Body, includeBody } from "./body.js";
import { Headers, TOKEN } from "./headers.js";
import { asInterfaces, asOptions, asText, oneOf, requireArguments } from "./idl.js";
import { URL } from "./url.js";

const among = (...choices) => (value, name) => oneOf(choices, value, name);

/** Each setting has its default, and a function that checks it. Most mean something only in a browser. */
const SETTINGS = {
  method: ["GET", asMethod],
  redirect: ["follow", among("follow", "manual", "error")],
  integrity: ["", asText],
  mode: ["cors", among("cors", "no-cors", "same-origin")],
  credentials: ["same-origin", among("same-origin", "omit", "include")],
  cache: ["default", among("default", "no-store", "reload", "no-cache", "force-cache", "only-if-cached")],
  referrer: ["about:client", (value) => value && new URL(value).href],
  referrerPolicy: ["", asText],
  keepalive: [false, Boolean],
};

function asMethod(value) {
  const method = `${value}`;
  if (!TOKEN.test(method) || /^(connect|trace|track)$/i.test(method)) throw new TypeError(`"${method}" is not a method that can be used`);
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

function asUrl(input) {
  if (!URL.canParse(input)) throw new TypeError(`"${input}" is not a whole URL`);
  const url = new URL(input);
  if (url.username || url.password) throw new TypeError("a request's URL cannot hold a password: use the Authorization header");
  return url.href;
}

export let bodyOf;

export class Request {
  #url;
  #settings = {};
  #headers;
  #signal;
  #body;

  static {
    bodyOf = (request) => request.#body;
    for (const name of Object.keys(SETTINGS)) {
      Object.defineProperty(this.prototype, name, { get() { return this.#settings[name]; }, configurable: true });
    }
  }

  constructor(input, options = undefined) {
    requireArguments(arguments, 1, "Request");
    const init = asOptions(options, "Request"), original = input instanceof Request ? input : null;
    this.#url = original?.#url ?? asUrl(`${input}`);
    for (const [name, [usual, check]] of Object.entries(SETTINGS)) {
      this.#settings[name] = init[name] === undefined ? (original?.#settings[name] ?? usual) : check(init[name], name);
    }
    const signal = init.signal === undefined ? original?.#signal : init.signal;
    this.#signal = AbortSignal.any(signal == null ? [] : [signal]);
    this.#headers = new Headers(init.headers === undefined ? original?.#headers : init.headers);
    const inherits = init.body == null && original?.#body.bytes;
    if ((init.body != null || inherits) && ["GET", "HEAD"].includes(this.#settings.method)) {
      throw new TypeError(`a ${this.#settings.method} request cannot have a body`);
    }
    this.#body = inherits ? new Body(original.#body.take()) : Body.of(init.body, this.#headers);
  }

  get url() { return this.#url; }
  get headers() { return this.#headers; }
  get signal() { return this.#signal; }
  get destination() { return ""; }
  get duplex() { return "half"; }

  clone() {
    const kept = this.#body.clone(), copy = new Request(this);
    this.#body = kept;
    return copy;
  }
}

includeBody(Request, bodyOf);
asInterfaces(Request);

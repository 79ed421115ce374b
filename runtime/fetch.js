// `spwn.fetch`. The request is made by spwn/api/operations/http.py.

import { call, json } from "./bridge.js";
import { warn } from "./console.js";

const missingAwait = (method) => `a response's ${method}() gives a promise: add await, as in (await response.${method}())`;

/**
 * Warns of a body promise that is collected without having been awaited. `response.text() === "ok"` shows no other way.
 */
const dropped = new FinalizationRegistry((use) => use.needsWarning && warn(use.error));

/**
 * Makes a promise throw when it is used as if it were its value. It stays a real promise, so contexts follow `await`.
 */
function insistOnAwait(promise, method) {
  const use = { needsWarning: true, error: new TypeError(missingAwait(method)) };
  dropped.register(promise, use);
  Object.defineProperty(promise, `${method}() needs an await`, { enumerable: true, get: refusal(method, use) });
  return Object.setPrototypeOf(promise, strictPrototype(method, use));
}

const refusal = (method, use) => () => {
  use.needsWarning = false;
  throw Object.assign(new TypeError(missingAwait(method)), { code: "invalid" });
};

/** Gives a prototype that allows only a promise's own members. Reading `constructor` shows that it was awaited. */
function strictPrototype(method, use) {
  const refuse = refusal(method, use);
  function get(inherited, key, promise) {
    if (!Object.hasOwn(Promise.prototype, key)) refuse();
    if (key === "constructor") use.needsWarning = false;
    return Reflect.get(inherited, key, promise);
  }
  const has = (_, key) => Object.hasOwn(Promise.prototype, key) || refuse();
  return new Proxy(Object.create(Promise.prototype), { get, has, set: refuse, ownKeys: refuse });
}

async function parsed({ status, body }) {
  try {
    return JSON.parse(body);
  } catch {
    throw Object.assign(new SyntaxError(`the ${status} response is not JSON: ${body.slice(0, 100)}`), { code: "http", status });
  }
}

export async function fetch(url, options) {
  const given = { ...options, url, json: json(options?.json, "json") };
  if (given.headers?.[Symbol.toStringTag] === "Headers") given.headers = Object.fromEntries(given.headers);
  if (given.body instanceof URLSearchParams) {
    given.body = String(given.body);
    given.headers = { "content-type": "application/x-www-form-urlencoded", ...given.headers };
  }
  const response = await call("http.fetch", given);
  return {
    ...response,
    text: () => insistOnAwait(Promise.resolve(response.body), "text"),
    json: () => insistOnAwait(parsed(response), "json"),
  };
}

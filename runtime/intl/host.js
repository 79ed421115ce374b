// Calls to ICU, and the caches that make them few. The other half is spwn/engine/intl/.

import { computeWellFormed } from "../bridge.js";

const MOST_REMEMBERED = 200;

/** Calls ICU, and gives null if it fails. Unlike the rest of the bridge, this accepts lone surrogates. */
export const tryIcu = (name, ...args) => computeWellFormed("intl", name, ...args);

export function callIcu(name, ...args) {
  const answer = tryIcu(name, ...args);
  if (answer === null) throw new RangeError(`Intl does not support ${name} with ${JSON.stringify(args).slice(0, 200)}`);
  return answer;
}

/** Wraps a function so that it runs once for each list of arguments, which are compared as JSON. */
export function memoize(work) {
  const results = new Map();
  return (...args) => {
    const key = JSON.stringify(args);
    const known = results.get(key);
    if (known !== undefined) return known;
    if (results.size === MOST_REMEMBERED) results.clear();
    return results.set(key, work(...args)).get(key);
  };
}

export const lookUp = memoize(callIcu);

/** Wraps a function of `(locales, options)`, so that a `toLocaleString` in a loop makes one formatter and not many. */
export function memoizeByOptions(make) {
  const remembered = memoize(make);
  let usual;
  return (locales, options) => {
    if (options === undefined && locales === undefined) return (usual ??= make());
    const isAllInJson = options === undefined || (options !== null && Object.getPrototypeOf(options) === Object.prototype);
    return isAllInJson && locales !== null ? remembered(locales, options) : make(locales, options);
  };
}

/** Splits a text into `{type, value}` parts. Where fields overlap the shorter wins, and what none covers is literal. */
export function partsOf([text, fields], typeOf) {
  const owners = new Array(text.length).fill(null), parts = [];
  for (const field of fields.sort((a, b) => b[2] - b[1] - (a[2] - a[1]))) owners.fill(field, field[1], field[2]);
  owners.forEach((owner, at) => {
    if (owner === owners[at - 1]) parts.at(-1).value += text[at];
    else parts.push({ type: owner ? typeOf(owner[0]) : "literal", value: text[at] });
  });
  return parts;
}

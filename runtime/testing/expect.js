// `expect`, with the matchers that tests of workflows need.
import { show } from "../console.js";

const isObject = (value) => typeof value === "object" && value !== null;
const shown = (value) => (typeof value === "string" ? JSON.stringify(value) : show(value));

function comparable(value) {
  if (value instanceof Set || value instanceof Map) return [...value];
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return value instanceof Date || value instanceof RegExp ? [String(value), +value] : value;
}

/** With `partly`, an object may have keys that the wanted one does not. A key that is undefined is as good as absent. */
function equal(found, wanted, partly) {
  if (!isObject(found) || !isObject(wanted)) return Object.is(found, wanted);
  if (!partly && Object.prototype.toString.call(found) !== Object.prototype.toString.call(wanted)) return false;
  [found, wanted] = [comparable(found), comparable(wanted)];
  if (Array.isArray(wanted) && !(Array.isArray(found) && found.length === wanted.length)) return false;
  return [...Object.keys(wanted), ...(partly ? [] : Object.keys(found))].every((key) => equal(found[key], wanted[key], partly));
}

const MATCHERS = {
  toBe: Object.is,
  toEqual: (found, wanted) => equal(found, wanted, false),
  toMatchObject: (found, wanted) => equal(found, wanted, true),
  toContain: (found, wanted) => (typeof found === "string" ? found.includes(wanted) : [...found].some((item) => equal(item, wanted, false))),
  toMatch: (found, wanted) => typeof found === "string" && (wanted instanceof RegExp ? found.search(wanted) >= 0 : found.includes(wanted)),
  toHaveLength: (found, wanted) => found?.length === wanted,
  toBeGreaterThan: (found, wanted) => found > wanted,
  toBeGreaterThanOrEqual: (found, wanted) => found >= wanted,
  toBeLessThanOrEqual: (found, wanted) => found <= wanted,
  toBeLessThan: (found, wanted) => found < wanted,
  toBeTruthy: (found) => Boolean(found),
  toBeFalsy: (found) => !found,
  toBeDefined: (found) => found !== undefined,
  toBeNull: (found) => found === null,
  toBeUndefined: (found) => found === undefined,
};

function matchers(found, shouldHold) {
  const matcher = (name, holds) => (...wanted) => {
    if (found instanceof Promise) throw new Error("expect was given a Promise: is an await missing?");
    if (holds(found, ...wanted) === shouldHold) return;
    const words = `${shouldHold ? "" : "not "}${name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)}`;
    throw Object.assign(new Error(`expected ${shown(found)} ${[words, ...wanted.map(shown)].join(" ")}`), { name: "AssertionError" });
  };
  return Object.fromEntries(Object.entries(MATCHERS).map(([name, holds]) => [name, matcher(name, holds)]));
}

export const expect = (found) => ({ ...matchers(found, true), not: matchers(found, false) });

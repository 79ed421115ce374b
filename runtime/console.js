// The run's log: `console`, and the same three functions on `spwn`.

import { send } from "./bridge.js";
import { describeError } from "./errors.js";

// Twice what the host keeps of a line, so that it can mask a secret before it cuts.
const LONGEST = 128 * 1024;

function asJson(root) {
  const ancestors = [];
  function replace(_, original) {
    if (typeof original === "bigint") return `${original}n`;
    if (typeof original !== "object" || original === null) return original;
    if (original instanceof Error) return describeError(original);
    if (original instanceof RegExp) return String(original);
    while (ancestors.length && ancestors.at(-1).value !== this) ancestors.pop();
    if (ancestors.some((ancestor) => ancestor.original === original)) return "[circular]";
    const value = original instanceof Map || original instanceof Set ? [...original] : original;
    ancestors.push({ original, value });
    return value;
  }
  return JSON.stringify(root, replace, 2);
}

export function show(value) {
  try {
    if (value instanceof Error) return describeError(value);
    if (typeof value === "function") return `[function ${value.name}]`;
    if (value instanceof Promise) return "[a Promise: is an await missing?]";
    return typeof value === "object" && value !== null ? asJson(value) : String(value);
  } catch (error) {
    return `[cannot be shown: ${error?.message}]`;
  }
}

const logger = (level) => (...values) => send("log", level, values.map(show).join(" ").slice(0, LONGEST));

export const log = logger("info");
export const warn = logger("warn");
export const error = logger("error");

/** Runs a timer's or an event's handler, whose failure is logged and ends nothing. */
export function guarded(what, handler, ...args) {
  try {
    return handler(...args);
  } catch (thrown) {
    if (thrown?.code !== "stopped") error(`Uncaught in ${what}:`, thrown);
  }
}

globalThis.console = {
  debug: logger("debug"),
  log,
  info: log,
  dir: log,
  table: log,
  warn,
  error,
  trace: (...values) => logger("debug")(...values, `\n${new Error().stack}`),
  assert: (holds, ...values) => void (holds || error("Assertion failed:", ...values)),
};

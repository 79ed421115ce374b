// The run's log: `console`, and the same three functions on `spwn`.

import { send } from "./bridge.js";
import { describeError, framesOf } from "./errors.js";

// Twice the length that the host keeps, so that it can mask a secret which straddles the cut.
const LONGEST = 128 * 1024;

function asJson(root, indent = 2) {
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
  return JSON.stringify(root, replace, indent);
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

let muted = false;
export const setMuted = (on) => void (muted = on);

const logger = (level) => (...values) => void (muted || send("log", level, values.map(show).join(" ").slice(0, LONGEST)));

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

const numeric = (convert) => (value) => (typeof value === "bigint" ? `${value}n` : typeof value === "symbol" ? "NaN" : String(convert(value)));
const PLACEHOLDERS = { d: numeric(Number), i: numeric(parseInt), f: numeric(parseFloat), j: (value) => asJson(value, 0), c: () => "" };

/** `console`, unlike `spwn.log`, fills in %s and its like. */
function formatting(write) {
  return (...values) => {
    if (typeof values[0] !== "string" || values.length < 2) return write(...values);
    const rest = values.slice(1);
    const first = values[0].replace(/%([%sdifjoOc])/g, (all, kind) => {
      if (kind === "%") return "%";
      return rest.length ? (PLACEHOLDERS[kind] ?? show)(rest.shift()) : all;
    });
    write(first, ...rest);
  };
}

const counts = new Map(), starts = new Map(), info = formatting(log);
const elapsed = (label = "default") => log(`${label}: ${(performance.now() - starts.get(label)).toFixed(1)} ms`);

globalThis.console = {
  debug: formatting(logger("debug")),
  log: info,
  info,
  dir: log,
  table: log,
  warn: formatting(warn),
  error: formatting(error),
  trace: (...values) => logger("debug")(...values, `\n${framesOf(new Error()).join("\n")}`),
  assert: (holds, ...values) => void (holds || error("Assertion failed:", ...values)),
  group: (...values) => void (values.length && info(...values)),
  groupEnd() {},
  count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  time: (label = "default") => void starts.set(label, performance.now()),
  timeLog: elapsed,
  timeEnd: elapsed,
};

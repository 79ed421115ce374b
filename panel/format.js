// Times, amounts and statuses, in words.
import { h } from "./dom.js";

const UNITS = [[864e5, "d"], [36e5, "h"], [6e4, "min"]];
const STATUSES = {
  running: "busy", thinking: "busy", open: "busy",
  finished: "good", done: "good", passed: "good", landed: "good",
  failed: "bad", error: "bad", stuck: "bad", interrupted: "bad",
  stopping: "wary", restarting: "wary", parked: "wary", blockedPermission: "wary", blockedQuestion: "wary", unlanded: "wary", ready: "wary",
};
const WORDS = { blockedPermission: "needs permission", blockedQuestion: "has a question", thinking: "working", unlanded: "not landed", ready: "ready to land" };

export const toneOf = (status) => STATUSES[status] ?? "plain";
export const pill = (status, words = WORDS[status] ?? status) => h(`span.pill.${toneOf(status)}`, words);
export const sessionPill = ({ status, cutOff }) => (cutOff ? pill("interrupted", "cut off") : pill(status));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
export const tokens = (number) => new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format(number);
export const cost = (usage) => [usage.usd != null && dollars(usage.usd), usage.tokens && `${tokens(usage.tokens)} tokens`].filter(Boolean).join(" · ");

export function span(ms) {
  const [size, unit] = UNITS.find(([size]) => ms >= 1.5 * size) ?? (ms >= 1000 ? [1000, "s"] : [1, "ms"]);
  return `${(Math.max(ms, 0) / size).toFixed(unit === "s" && ms < 1e4 ? 1 : 0)} ${unit}`;
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" }), TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

export const dayOf = (at) => DAY.format(at);
export const timeOf = (at) => h("time", { title: new Date(at).toString() }, TIME.format(at));

const TELLERS = {
  relative: (ms) => (Math.abs(ms) < 10_000 ? "just now" : ms > 0 ? `${span(ms)} ago` : `in ${span(-ms)}`),
  elapsed: span,
};

function ticking(kind, at) {
  return h("time", { "data-kind": kind, "data-at": at, title: new Date(at).toString() }, TELLERS[kind](Date.now() - at));
}

export const when = (at) => ticking("relative", at);
export const took = ({ startedAt, endedAt }) => (endedAt ? span(endedAt - startedAt) : ticking("elapsed", startedAt));

setInterval(() => {
  for (const element of document.hidden ? [] : document.querySelectorAll("time[data-at]")) {
    const text = TELLERS[element.dataset.kind](Date.now() - element.dataset.at);
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);

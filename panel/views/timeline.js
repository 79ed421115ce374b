// A run's attempts, steps, turns and waits, as bars on one axis.
import { h } from "../dom.js";
import { span, toneOf, took } from "../format.js";

const KINDS = { ask: "question" };

export function timeline(page, entries, run) {
  if (!entries.length) return h("p.above.muted", "Nothing has happened yet.");
  const endOf = (entry) => entry.endedAt ?? (entry.outcome === "open" ? Date.now() : entry.startedAt);
  const start = entries[0].startedAt, length = Math.max(...entries.map(endOf), start + 1) - start;

  function row(entry) {
    const isWait = entry.kind === "wait" || entry.kind === "ask";
    const tone = entry.outcome === "parked" ? "good" : isWait && entry.outcome !== "interrupted" ? "wary" : toneOf(entry.outcome);
    const bar = h(`i.${tone}.${entry.outcome}`, { title: entry.outcome });
    Object.assign(bar.style, { left: `${(100 * (entry.startedAt - start)) / length}%`, width: `${(100 * (endOf(entry) - entry.startedAt)) / length}%` });
    return h(`li.${entry.kind}`,
      h("span.name", entry.kind !== "attempt" && h("span.kind", KINDS[entry.kind] ?? entry.kind), entry.session ? h("a", { href: page.link("sessions", entry.session) }, entry.name) : entry.name),
      h("span.track", bar),
      h("span.length", ["failed", "interrupted", "stopped"].includes(entry.outcome) ? entry.outcome : took(entry)));
  }
  const axis = h("li.axis", { "aria-hidden": "true" }, h("span"), h("span.track", h("span", new Date(start).toLocaleTimeString()), h("span", `+${span(length)}`)), h("span"));
  return h("ol.timeline", { "aria-label": `Timeline of ${run.ref}` }, axis, entries.map(row));
}

// A run's attempts, steps, turns and waits, as bars on one axis.
import { pathOf } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { span, toneOf, took } from "../format.js";
import { button, clipped } from "../widgets.js";

const KINDS = { ask: "question" };
const RECORDED = ["step", "wait", "ask"];

/** A child is resumed by its parent. */
export const canResume = ({ status, parent }) => ["failed", "stopped", "interrupted", "stuck"].includes(status) && !parent;
export const resume = (page, { ref }, from) => page.api.post(`/runs/${pathOf(ref)}/resume`, { from });

export function timeline(page, entries, run) {
  if (!entries.length) return h("p.above.muted", "Nothing has happened yet.");
  const endOf = (entry) => entry.endedAt ?? (entry.outcome === "open" ? Date.now() : entry.startedAt);
  const start = entries[0].startedAt, length = Math.max(...entries.map(endOf), start + 1) - start;
  const latest = new Map(entries.filter(({ kind }) => RECORDED.includes(kind)).map((entry) => [entry.name, entry]));

  function row(entry) {
    const isWait = entry.kind === "wait" || entry.kind === "ask";
    const tone = entry.outcome === "parked" ? "good" : isWait && entry.outcome !== "interrupted" ? "wary" : toneOf(entry.outcome);
    const bar = h(`i.${tone}.${entry.outcome}`, { title: entry.outcome });
    Object.assign(bar.style, { left: `${(100 * (entry.startedAt - start)) / length}%`, width: `${(100 * (endOf(entry) - entry.startedAt)) / length}%` });
    const isAStart = canResume(run) && RECORDED.includes(entry.kind) && entry.endedAt && entry === latest.get(entry.name);
    return h(`li.${entry.kind}`,
      h("span.name", entry.kind !== "attempt" && h("span.kind", KINDS[entry.kind] ?? entry.kind), entry.session ? h("a", { href: page.link("sessions", entry.session) }, entry.name) : entry.name),
      h("span.track", bar),
      h("span.length", ["failed", "interrupted", "stopped"].includes(entry.outcome) ? entry.outcome : took(entry)),
      isAStart && button("", () => resumeDialog(page, run, entry), { kind: "quiet", icon: "resume", title: "Resume from here", "aria-label": `Resume from ${entry.name}` }),
      entry.error && h("pre.failure", clipped(entry.error, String, 500)));
  }
  const axis = h("li.axis", { "aria-hidden": "true" }, h("span"), h("span.track", h("span", new Date(start).toLocaleTimeString()), h("span", `+${span(length)}`)), h("span"));
  return h(`ol.timeline.${canResume(run) ? "resumable" : ""}`, { "aria-label": `Timeline of ${run.ref}` }, axis, entries.map(row));
}

function resumeDialog(page, run, { name, outcome }) {
  dialog({
    title: `Resume from ${name}?`,
    body: h("p", "The run goes on with the current code. It does this again, and every step that ended after it, with their effects. Earlier steps keep their results."),
    action: "Resume",
    // A failure that ended the run is not in its record, and any resume does that step again.
    submit: () => resume(page, run, name).catch((error) => (outcome === "failed" && error.code === "not-found" ? resume(page, run) : Promise.reject(error))),
  });
}

// Facts about a session: where it came from, and what holds it in.
import { pathOf } from "../api.js";
import { h, verbatim } from "../dom.js";
import { cost, when } from "../format.js";
import { icon } from "../icons.js";
import { clipped, command, facts, sessionLink } from "../widgets.js";

export const madeBy = ({ workflow }) => (workflow ? h("span.chip", icon("workflows"), workflow) : h("span.chip", "by hand"));

export function aboutSession(page, session, { run, runProject, forkedFrom, forks }) {
  return [
    h("h2", "Session"),
    facts([
      ["Made by", run ? h("a", { href: `#/${runProject}/runs/${pathOf(run)}` }, run) : madeBy(session)],
      ["Forked from", session.forkedFrom && (forkedFrom ? sessionLink(page, forkedFrom) : "a deleted session")],
      ["Agent", session.agent],
      ["Machine", { local: "this one", null: "none yet" }[session.machine] ?? session.machine],
      ["Branch", session.branch && h("code", session.branch)],
      ["Key", session.key],
      ["Created", when(session.createdAt)],
      ["Last turn", session.turn && cost(session.turn.usage)],
      ["Left out", session.turn?.heldBack.join(", ")],
    ]),
    forks.length > 0 && [h("h2", "Forks"), h("ul.links", forks.map((fork) => h("li", sessionLink(page, fork))))],
    h("h2", "Take over in your terminal"),
    command(`spwn session attach ${session.id.slice(0, 8)}`),
  ];
}

export function confinementOf(page, { confined }, { refusedHosts, refusedRequests }) {
  const listed = (texts) => h("ul.listed", texts.map((text) => h("li", h("code", clipped(text, verbatim, 200)))));
  return [
    h(`p.verdict.${confined ? "good" : "wary"}`, icon("shield"), confined ? "Confined" : "Not confined"),
    h("small", confined ? "It works in a sandbox, with none of your keys, and reaches only the hosts that are allowed."
      : ["What it runs has your whole account. ", h("code", "spwn doctor"), " says what confinement needs."]),
    refusedHosts.length > 0 && [h("h2", "Hosts that it was refused"), listed(refusedHosts), h("small", "A host is allowed in the ", h("a", { href: page.link("inbox") }, "inbox"), ".")],
    refusedRequests.length > 0 && [h("h2", "Requests that it was refused"), listed(refusedRequests.map((each) => each.command ?? each.title))],
  ];
}

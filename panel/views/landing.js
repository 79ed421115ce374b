// Work on its way to its base: what waits for consent, the merge queue, the batches that were checked, and what has landed.
import { h, show, showEach } from "../dom.js";
import { count, pill, sessionPill, took, when } from "../format.js";
import { clipped, heading, sessionLink } from "../widgets.js";

const LANDINGS_SHOWN = 10;
const OUTCOMES = { running: "checking", unchecked: "no checks" };

export function landingView(page) {
  const consent = h("section.card.part"), queue = h("section.card.part"), landed = h("section.card.part"), batches = h("ol.entries"), noBatch = h("p.muted");
  page.watch(["sessions", "verifications", "inbox", "runs"], async () => {
    const reads = [["/sessions"], ["/sessions", { ahead: true }], ["/verifications"], ["/awaiting-consent"], ["/inbox", { limit: 1000 }]];
    const [all, ahead, verifications, awaitingConsent, inbox] = await Promise.all(reads.map((read) => page.api.get(...read)));
    const waiting = ahead.map((session) => ({
      ...session,
      needsConsent: awaitingConsent.includes(session.id),
      notice: inbox.findLast(({ kind, text }) => kind === "post" && text.includes(`(${session.branch})`))?.text, // as the example queue names a session
      lastCheck: verifications.find(({ sessions }) => sessions.some(({ id }) => id === session.id)),
    }));
    const offered = waiting.filter((each) => !each.needsConsent && (each.ready || each.runStatus === "finished")), held = waiting.filter((each) => each.needsConsent);
    show(consent, held, () => held.length > 0 && [h("h2", "Waiting for your consent"), h("ul.entries", held.map((each) => consentEntry(page, each)))]);
    show(queue, [offered, waiting.length - offered.length - held.length], ([, others]) => queueOf(page, offered, others));
    showEach(batches, verifications, ({ number }) => number, (each) => batchEntry(page, each));
    show(noBatch, verifications.length > 0, (hasAny) => !hasAny && "No merge has been checked since the server started.");
    show(landed, landingsIn(all, ahead), (landings) => [h("h2", "Landed"), landings.length ? h("ol.entries", landings.map((each) => landingEntry(page, each))) : h("p.muted", "No open session has landed.")]);
  }, { restMs: 300 });
  const checked = h("section.card.part", h("h2", "Batches"), batches, noBatch);
  return [heading("Landing", "Sessions' work on its way to its base"), h(".columns", h("div", consent, queue, landed), h("div", checked))];
}

const links = (page, sessions) => sessions.map((session, place) => [place > 0 && ", ", sessionLink(page, session)]);

function consentEntry(page, session) {
  return h("li", h("div", h("strong", session.title), h("small", "It changes protected paths, so no workflow may land it until you mark it ready.")), h("a.button", { href: `${page.link("sessions", session.id)}?tab=changes` }, "Review"));
}

function queueOf(page, offered, others) {
  return [
    h("h2", "In the queue"),
    offered.length ? h("ol.entries", offered.map((each) => h("li", h("div", sessionLink(page, each), h("small", `${each.branch} → ${each.baseBranch}`)), stateOf(each), each.notice && h("small.why", each.notice))))
      : h("p.muted", "Nothing waits to land."),
    h("small", "A session joins the queue when it is marked ready, or its run has finished. Nothing lands unless a merge queue is running. To add one: ", h("code", "spwn new queue --example merge-queue"), ". ",
      others > 0 && h("a", { href: page.link("sessions") }, `${count(others, "other session")} ${others === 1 ? "has" : "have"} work that has not landed.`)),
  ];
}

function stateOf(session) {
  if (session.lastCheck?.outcome === "running") return pill("running", "checking");
  if (session.cutOff || !["done", "idle"].includes(session.status)) return sessionPill(session);
  if (session.notice) return pill("stuck", "held up");
  return session.lastCheck?.outcome === "failed" && session.lastCheck.sessions.length === 1 ? pill("failed", "last check failed") : pill("waiting");
}

function batchEntry(page, batch) {
  const { sessions, baseBranch, workflow, outcome, failures, startedAt } = batch;
  return h("li",
    h("div",
      h("strong", sessions.length ? `${count(sessions.length, "session")} on ${baseBranch}` : `${baseBranch} by itself`),
      h("p", links(page, sessions)),
      h("small", `For ${workflow ?? "you"} · `, when(startedAt), " · ", took(batch)),
      failures.map(({ script, output }) => h("details", h("summary", `${script} failed`), h("pre.failure", clipped(output || "It printed nothing."))))),
    pill(outcome, OUTCOMES[outcome]));
}

/** Sessions that landed together moved their base to the same commit. One that is ahead again may have been taken back. */
function landingsIn(sessions, ahead) {
  const isAhead = new Set(ahead.map(({ id }) => id)), landed = sessions.filter(({ id, landed }) => landed && !isAhead.has(id)).sort((a, b) => b.landed.at - a.landed.at);
  return [...Map.groupBy(landed, (each) => each.landed.commit).values()].slice(0, LANDINGS_SHOWN);
}

function landingEntry(page, sessions) {
  const [{ baseBranch, landed }] = sessions;
  return h("li", h("div", h("p", links(page, sessions)), h("small", `${count(sessions.length, "session")} on ${baseBranch} at `, h("code", landed.commit.slice(0, 8)), " · ", when(landed.at))));
}

// One session: its conversation and its changes, with how it stands beside them.
import { fill, followingEnd, h, show } from "../dom.js";
import { count, sessionPill } from "../format.js";
import { button, choice, clipped, growingBox } from "../widgets.js";
import { showDiff } from "./diff.js";
import { requestBox } from "./request.js";
import { aboutSession, confinementOf } from "./session-about.js";
import { deleteDialog, interruptDialog, mergeDialog } from "./session-dialogs.js";
import { standingOf } from "./standing.js";
import { transcriptPane } from "./transcript.js";

export function sessionView(page, id) {
  const path = `/sessions/${encodeURIComponent(id)}`, topics = [];
  const head = h("header.heading"), asking = h("div"), queue = h("p.muted");
  const [standing, confinement, about] = Array.from({ length: 3 }, () => h("section.card"));
  const prompt = composer(page, path), transcript = transcriptPane(page, path), noDiff = h("div"), files = h("div");
  const changes = h(".pane", { hidden: true, tabindex: 0 }, noDiff, files);
  /** What the parts of this view act on. `review` is the diff as it is shown, or else holds the `problem` with that. */
  const subject = { page, path, session: null, review: null, restoreDraft: prompt.restore, refreshReview: () => refreshReview() };

  const drawHead = () => show(head, [subject.session.title, subject.session.status, subject.session.cutOff, whyNotToMerge(subject)], () => title(subject));
  function drawChanges() {
    if (changes.hidden) return;
    show(noDiff, [subject.session?.branch, subject.review?.problem ?? subject.review?.diff.length], () => whyNoDiff(subject));
    showDiff(files, subject.review?.diff ?? "");
  }
  const tabs = choice("View", { Conversation: "", Changes: "changes" }, page.query.get("tab"), (tab) => {
    page.remember({ tab });
    showTab(tab);
    drawChanges();
    if (tab) refreshReview();
  });
  function showTab(tab) {
    changes.hidden = !tab;
    followingEnd(transcript.pane, () => (transcript.pane.hidden = !!tab));
  }
  showTab(page.query.get("tab"));

  // It takes git some time, so the view does not wait for it.
  // A person's own edits and commits are not announced, but they come back to the window after making them.
  addEventListener("focus", () => refreshReview(), { signal: page.signal });
  const refreshReview = page.watchAside(["sessions"], async () => {
    const { session } = subject;
    if (!session) return;
    const history = await page.api.get(`${path}/history`);
    show(about, [session, history], () => aboutSession(page, session, history));
    show(confinement, [session.confined, history], () => confinementOf(page, session, history));
    if (!session.branch) return drawChanges();
    subject.review = await page.api.get(`${path}/review`).catch((error) => ({ problem: error.message }));
    show(standing, [{ ...subject.review, diff: null }, session.ready, session.status], () => standingOf(subject));
    drawHead();
    drawChanges();
  });

  const refresh = page.watch(topics, async () => {
    const before = subject.session, session = (subject.session = await transcript.catchUp());
    if (!before) topics.push(`session:${session.id}`), queueMicrotask(() => refresh());
    if (before?.status !== session.status || !changes.hidden) refreshReview();
    drawHead();
    fill(queue, session.queued > 0 && `${count(session.queued, "prompt")} queued behind this turn.`);
    followingEnd(transcript.pane, () => show(asking, [session.item, session.cutOff, session.turn?.error], () => needs(subject)));
    if (!before && (session.request || session.cutOff)) asking.scrollIntoView({ block: "nearest" }); // on a phone it is below the fold
  });
  const work = h("section.card.work", h(".toolbar", tabs), transcript.pane, changes, h(".talk", asking, queue, prompt.element));
  return [head, h(".split", work, h("aside.side", standing, confinement, about))];
}

const isMidTurn = ({ status, cutOff }) => cutOff || status === "thinking" || status.startsWith("blocked");

function whyNotToMerge({ session, review }) {
  if (isMidTurn(session)) return "It is in the middle of a turn";
  if (!review?.mergeStatus) return "Its changes are not known";
  if (review.mergeStatus.syncConflicts.length) return "It has conflicts to resolve";
  if (review.mergeStatus.conflicts.length && !review.mergeStatus.uncommitted) return "It would conflict, so sync it first";
  return !review.mergeStatus.ahead && !review.mergeStatus.uncommitted && "It has nothing to land";
}

function title(subject) {
  const { page, path, session } = subject, why = whyNotToMerge(subject);
  const fork = async () => (location.hash = page.link("sessions", (await page.api.post(`${path}/forks`)).id));
  return [
    h("div", h("p.crumbs", h("a", { href: page.link("sessions") }, "Sessions"), " / ", session.id.slice(0, 8)), h("h1", h("span.clamped", { title: session.title }, session.title), sessionPill(session))),
    h(".actions",
      isMidTurn(session) ? button("Interrupt", () => interruptDialog(subject), { icon: "stop" })
        : session.branch && button("Fork", fork, { icon: "fork", title: "Start a session from this one's work and conversation" }),
      button("Delete", () => deleteDialog(subject), { icon: "trash" }),
      session.branch && session.baseBranch && button("Merge", () => mergeDialog(subject), { kind: "primary", icon: "merge", disabled: !!why, title: why })),
  ];
}

function whyNoDiff({ session, review }) {
  if (session && !session.branch) return h("p.above.muted", "It has no branch of its own, so there is nothing to compare.");
  if (!review) return h("p.above.muted", "Comparing…");
  if (review.problem) return h("p.above.problem", { role: "alert" }, `Its changes could not be worked out: ${review.problem}`);
  return !review.diff && h("p.above.muted", "It has changed nothing that its base does not have.");
}

function needs({ page, path, session: { request, item, turn, cutOff } }) {
  return [
    turn?.error && h("pre.failure", clipped(`${turn.error.code}: ${turn.error.message}`)),
    request && requestBox(request, (text) => page.api.post(`${path}/answer`, { text, item })),
    cutOff && h(".request",
      h("strong", "This turn was cut off"),
      h("p", "The server was restarted, or its run was stopped. The agent can go on from where it was. Interrupt ends the turn instead, and commits what has been written."),
      h(".actions", button("Go on", () => page.api.post(`${path}/carry-on`), { kind: "primary", icon: "resume" }))),
  ];
}

function composer(page, path) {
  const keep = () => (text.value ? sessionStorage.setItem(path, text.value) : sessionStorage.removeItem(path));
  const text = growingBox(() => send.click(), { placeholder: "Send a prompt", "aria-label": "Prompt", oninput: keep });
  const send = button("Send", async () => {
    const sent = text.value;
    if (!sent.trim()) return text.focus();
    await page.api.post(`${path}/prompts`, { text: sent });
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    keep();
  }, { icon: "send" });
  text.value = sessionStorage.getItem(path) ?? "";
  function restore(prompts) {
    text.value = [...prompts, text.value].filter(Boolean).join("\n\n");
    keep();
  }
  return { element: h(".composer", text, send), restore };
}

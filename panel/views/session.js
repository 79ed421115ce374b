// One session: its conversation and its changes, how it stands against its base, and what a person can do to it.
import { followingEnd, h, show } from "../dom.js";
import { cost, count, pill, when } from "../format.js";
import { button, check, choice, clipped, command, dialog, facts, toast } from "../widgets.js";
import { answerForm } from "./answer.js";
import { diffOf } from "./diff.js";
import { madeBy } from "./sessions.js";
import { transcriptPane } from "./transcript.js";

export function sessionView(page, id) {
  const path = `/sessions/${encodeURIComponent(id)}`, topics = [];
  const head = h("header.heading"), about = h("section.card"), standing = h("section.card", { hidden: true }), asking = h("div");
  const transcript = transcriptPane(page, path), changes = h(".pane", { hidden: true, tabindex: 0 }), talk = h(".talk", asking, composer(page, path));
  let session, diff = "";

  const drawChanges = () => changes.hidden || show(changes, diff, diffOf);
  const tabs = choice("View", { Conversation: false, Changes: true }, (isDiff) => {
    changes.hidden = !isDiff;
    transcript.pane.hidden = isDiff;
    drawChanges();
    if (isDiff) refreshStanding();
  });

  // It takes git some time, so the view does not wait for it.
  const refreshStanding = page.watchAside([], async () => {
    if (!session?.branch) return;
    const found = await page.api.get(`${path}/diff`).catch((error) => ({ diff: "", mergeStatus: { blocker: error.message } }));
    diff = found.diff;
    standing.hidden = false;
    show(standing, found.mergeStatus, (status) => standingOf(page, path, status, refreshStanding));
    drawChanges();
  });

  const refresh = page.watch(topics, async () => {
    const before = session;
    session = await transcript.catchUp();
    if (!before) topics.push(`session:${session.id}`), queueMicrotask(() => refresh());
    if (["status", "ready", "branch"].some((name) => session[name] !== before?.[name])) refreshStanding();
    show(head, [session.title, session.status, session.branch], () => title(page, path, session, refreshStanding));
    show(about, session, aboutSession);
    followingEnd(transcript.pane, () => show(asking, [session.item, session.turn?.error, session.queued], () => needs(page, path, session)));
  });
  return [head, h(".split", h("section.card.work", h(".toolbar", tabs), transcript.pane, changes, talk), h("aside.side", standing, about))];
}

function title(page, path, session, onLanded) {
  const isBusy = session.status === "thinking" || session.status.startsWith("blocked");
  return [
    h("div", h("p.crumbs", h("a", { href: page.link("sessions") }, "Sessions"), " / ", session.id.slice(0, 8)), h("h1", session.title, pill(session.status))),
    h(".actions",
      isBusy && button("Interrupt", () => page.api.post(`${path}/interrupt`), { icon: "stop" }),
      button("Delete", () => deleteDialog(page, path, session), { icon: "trash" }),
      session.branch && session.baseBranch && button("Merge", () => mergeDialog(page, path, session, onLanded), { kind: "primary", icon: "merge", disabled: isBusy })),
  ];
}

function needs(page, path, { request, item, turn, queued }) {
  const isPermission = request?.kind === "permission";
  const offered = request?.options.map(({ id, label, kind }) =>
    ({ label: { allow_once: "Allow", reject_once: "Deny" }[kind] ?? label, value: id, kind: kind === "allow_once" ? "primary" : "" }));
  return [
    turn?.error && h("pre.failure", clipped(`${turn.error.code}: ${turn.error.message}`)),
    queued > 0 && h("p.muted", `${count(queued, "prompt")} queued behind this turn.`),
    request && h(".request", { role: "group", "aria-label": "The agent is waiting for you" },
      h("strong", isPermission ? "Allow this?" : "The agent asks"), h(isPermission ? "pre" : "p", request.title),
      answerForm({ options: offered, takesText: !isPermission }, (text) => page.api.post(`${path}/answer`, { text, item }))),
  ];
}

function composer(page, path) {
  const text = h("textarea", { rows: 1, placeholder: "Send a prompt", "aria-label": "Prompt", onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), send.click();
  } });
  const send = button("Send", async () => {
    const sent = text.value;
    if (!sent.trim()) return text.focus();
    await page.api.post(`${path}/prompts`, { text: sent });
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
  }, { icon: "send" });
  return h(".composer", text, send);
}

function aboutSession(session) {
  return [
    h("h2", "Session"),
    facts([["Made by", madeBy(session)], ["Agent", session.agent], ["Branch", session.branch && h("code", session.branch)], ["Key", session.key],
      ["Created", when(session.createdAt)], ["Last turn", session.turn && cost(session.turn.usage)], ["Left out", session.turn?.heldBack.join(", ")], ["Ready", session.ready && "to land"]]),
    h("h2", "Take over in your terminal"),
    command(`spwn session attach ${session.id.slice(0, 8)}`),
  ];
}

function standingOf(page, path, status, refresh) {
  const { baseBranch = "its base", ahead = 0, behind = 0, changedFiles = [], overlaps = [], blocker } = status;
  const conflicts = [...new Set([...(status.syncConflicts ?? []), ...(status.conflicts ?? [])])];
  const [tone, verdict] = blocker ? ["bad", blocker]
    : conflicts.length ? ["bad", `Conflicts in ${conflicts.join(", ")}`]
    : status.humanBlockers.length ? ["wary", `You have uncommitted work in ${status.humanBlockers.join(", ")}`]
    : status.previewUnavailable ? ["wary", status.previewUnavailable]
    : ahead ? ["good", status.willFastForward ? "Lands by fast-forward" : "Merges cleanly"]
    : ["plain", status.uncommitted ? "Its work is not committed yet" : "Nothing to land"];
  async function sync() {
    const { summary, conflicts } = await page.api.post(`${path}/sync`);
    toast(conflicts ? `Conflicts in ${conflicts.join(", ")}. Ask the agent to resolve them.` : (summary ?? "It is up to date."));
    refresh();
  }
  return [
    h("h2", `Against ${baseBranch}`),
    h(`p.verdict.${tone}`, verdict),
    !blocker && h(".tally", [[ahead, "ahead"], [behind, "behind"], [changedFiles.length, changedFiles.length === 1 ? "file" : "files"]].map(([number, word]) => h("span", h("b", number), word))),
    overlaps.length > 0 && h("p.muted", "Shares files with ", overlaps.slice(0, 5).map((other, place) => [place > 0 && ", ", h("a", { href: page.link("sessions", other.terminalId) }, other.title)]), overlaps.length > 5 && ` and ${overlaps.length - 5} more`),
    behind > 0 && button(`Sync with ${baseBranch}`, sync),
  ];
}

function mergeDialog(page, path, session, onLanded) {
  const verify = check("Only if the checks pass", {}, "Runs the session-integrate hooks on the merged result first.");
  dialog({
    title: `Merge into ${session.baseBranch}?`,
    body: [h("p", "The work on ", h("code", session.branch), " lands on ", h("code", session.baseBranch), ". Nothing is pushed."), verify],
    action: "Merge",
    async submit() {
      toast((await page.api.post(`${path}/merge`, { verify: verify.firstChild.checked })).summary, "good");
      onLanded();
    },
  });
}

function deleteDialog(page, path, session) {
  dialog({
    title: "Delete this session?",
    body: h("p", "Its transcript, worktree and branch are removed. Work that has not landed is first saved under ", h("code", "refs/spwn/"), "."),
    action: "Delete",
    kind: "danger",
    async submit() {
      toast([`Deleted ${session.title}.`, ...(await page.api.delete(path)).notes].join("\n"));
      location.hash = page.link("sessions");
    },
  });
}

// One session: its conversation and its changes, how it stands against its base, and what a person can do to it.
import { fill, followingEnd, h, show } from "../dom.js";
import { cost, count, pill, when } from "../format.js";
import { button, check, choice, clipped, command, dialog, facts, growingBox, toast } from "../widgets.js";
import { answerForm } from "./answer.js";
import { diffOf } from "./diff.js";
import { madeBy } from "./sessions.js";
import { transcriptPane } from "./transcript.js";

export function sessionView(page, id) {
  const path = `/sessions/${encodeURIComponent(id)}`, topics = [];
  const head = h("header.heading"), about = h("section.card"), standing = h("section.card", { hidden: true }), asking = h("div"), queue = h("p.muted");
  const transcript = transcriptPane(page, path), changes = h(".pane", { hidden: true, tabindex: 0 }), talk = h(".talk", asking, queue, composer(page, path));
  let session, diff = "", hasNothingToLand = false;

  const drawHead = () => show(head, [session.title, session.status, session.branch, hasNothingToLand], () => title(page, path, session, hasNothingToLand));
  const drawChanges = () => changes.hidden || show(changes, diff, diffOf);
  const tabs = choice("View", { Conversation: false, Changes: true }, (isDiff) => {
    changes.hidden = !isDiff;
    followingEnd(transcript.pane, () => (transcript.pane.hidden = isDiff));
    drawChanges();
    if (isDiff) refreshStanding();
  });

  // It takes git some time, so the view does not wait for it.
  // A person's own commit to the base is not announced, but they come back to the window after making it.
  addEventListener("focus", () => refreshStanding(), { signal: page.signal });
  const refreshStanding = page.watchAside(["sessions"], async () => {
    if (!session?.branch) return;
    const found = await page.api.get(`${path}/diff`).catch((error) => ({ diff: "", mergeStatus: { blocker: error.message } }));
    diff = found.diff;
    standing.hidden = false;
    show(standing, found.mergeStatus, (status) => standingOf(page, path, status, refreshStanding));
    hasNothingToLand = found.mergeStatus.ahead === 0 && !found.mergeStatus.uncommitted;
    drawHead();
    drawChanges();
  });

  const refresh = page.watch(topics, async () => {
    const before = session;
    session = await transcript.catchUp();
    if (!before) topics.push(`session:${session.id}`), queueMicrotask(() => refresh());
    if (!before || !changes.hidden) refreshStanding();
    drawHead();
    fill(queue, session.queued > 0 && `${count(session.queued, "prompt")} queued behind this turn.`);
    show(about, session, aboutSession);
    followingEnd(transcript.pane, () => show(asking, [session.item, session.turn?.error], () => needs(page, path, session)));
  });
  return [head, h(".split", h("section.card.work", h(".toolbar", tabs), transcript.pane, changes, talk), h("aside.side", standing, about))];
}

function title(page, path, session, hasNothingToLand) {
  const isBusy = session.status === "thinking" || session.status.startsWith("blocked");
  return [
    h("div", h("p.crumbs", h("a", { href: page.link("sessions") }, "Sessions"), " / ", session.id.slice(0, 8)), h("h1", h("span.clamped", { title: session.title }, session.title), pill(session.status))),
    h(".actions",
      isBusy && button("Interrupt", () => page.api.post(`${path}/interrupt`), { icon: "stop" }),
      button("Delete", () => deleteDialog(page, path, session), { icon: "trash" }),
      session.branch && session.baseBranch && button("Merge", () => mergeDialog(page, path, session), { kind: "primary", icon: "merge", disabled: isBusy || hasNothingToLand })),
  ];
}

function needs(page, path, { request, item, turn }) {
  const isPermission = request?.kind === "permission";
  const offered = request?.options.map(({ id, label, kind, description }) =>
    ({ label: { allow_once: "Allow", reject_once: "Deny" }[kind] ?? label, value: id, description, kind: kind === "allow_once" ? "primary" : "" }));
  return [
    turn?.error && h("pre.failure", clipped(`${turn.error.code}: ${turn.error.message}`)),
    request && h(".request", { role: "group", "aria-label": "The agent is waiting for you" },
      h("strong", isPermission ? "Allow this?" : "The agent asks"), h(isPermission ? "pre" : "p", request.title),
      [request.command, request.plan].map((more) => more && !request.title.includes(more) && h("pre", more)),
      answerForm({ options: offered, takesText: !isPermission }, (text) => page.api.post(`${path}/answer`, { text, item }))),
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
  return h(".composer", text, send);
}

function aboutSession(session) {
  return [
    h("h2", "Session"),
    facts([["Made by", madeBy(session)], ["Agent", session.confined ? `${session.agent}, confined` : session.agent], ["Machine", session.machine !== "local" && (session.machine ?? "none yet")], ["Branch", session.branch && h("code", session.branch)], ["Key", session.key],
      ["Created", when(session.createdAt)], ["Last turn", session.turn && cost(session.turn.usage)], ["Left out", session.turn?.heldBack.join(", ")], ["Ready", session.ready && "to land"]]),
    h("h2", "Take over in your terminal"),
    command(`spwn session attach ${session.id.slice(0, 8)}`),
  ];
}

function standingOf(page, path, status, refresh) {
  const { baseBranch = "its base", ahead = 0, behind = 0, changedFiles = [], overlaps = [], blocker } = status;
  const conflicts = [...new Set([...(status.syncConflicts ?? []), ...(status.conflicts ?? [])])];
  const [tone, verdict] = blocker ? [status.humanBlockers?.length ? "wary" : "bad", blocker]
    : conflicts.length ? ["bad", `Conflicts in ${conflicts.join(", ")}`]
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
    (!blocker || ahead > 0) && h(".tally", [[ahead, "ahead"], [behind, "behind"], [changedFiles.length, changedFiles.length === 1 ? "file" : "files"]].map(([number, word]) => h("span", h("b", number), word))),
    overlaps.length > 0 && h("p.muted", "Shares files with ", overlaps.slice(0, 5).map((other, place) => [place > 0 && ", ", h("a", { href: page.link("sessions", other.terminalId) }, other.title)]), overlaps.length > 5 && ` and ${overlaps.length - 5} more`),
    behind > 0 && button(`Sync with ${baseBranch}`, sync),
  ];
}

function mergeDialog(page, path, session) {
  const skip = check("Skip the checks", {}, "Otherwise any session-integrate hooks must pass on the merged result.");
  dialog({
    title: `Merge into ${session.baseBranch}?`,
    body: [h("p", "The work on ", h("code", session.branch), " lands on ", h("code", session.baseBranch), ". Nothing is pushed."), skip],
    action: "Merge",
    async submit() {
      toast((await page.api.post(`${path}/merge`, skip.firstChild.checked ? { verify: false } : {})).summary, "good");
    },
  });
}

function deleteDialog(page, path, session) {
  dialog({
    title: `Delete “${session.title.slice(0, 60)}”?`,
    body: h("p", "Its transcript, worktree and branch are removed. Work that has not landed is first saved under ", h("code", "refs/spwn/"), "."),
    action: "Delete",
    kind: "danger",
    async submit() {
      toast([`Deleted ${session.title}.`, ...(await page.api.delete(path)).notes].join("\n"));
      location.hash = page.link("sessions");
    },
  });
}

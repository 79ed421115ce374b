// How a session's work stands against its base, and what would bring it nearer to landing.
import { h } from "../dom.js";
import { filesIn } from "../unified-diff.js";
import { button, pathList, sessionLink, toast } from "../widgets.js";
import { abortSyncDialog, readyDialog } from "./session-dialogs.js";

const OVERLAPS_SHOWN = 5;

export function standingOf(subject) {
  const { page, path, session, review } = subject;
  if (review.problem) return [h("h2", "Against its base"), h("p.verdict.bad", review.problem)];
  const { mergeStatus: status, syncIsOpen, protectedPaths } = review, { baseBranch, ahead, behind, overlaps, syncConflicts } = status;
  const [tone, verdict] = verdictOn(review), conflicts = syncConflicts.length ? syncConflicts : status.conflicts;
  const files = filesIn(review.diff).length; // unlike the status, the diff has what is not committed yet
  const canOffer = (ahead > 0 || status.uncommitted) && !status.midTurn && !syncConflicts.length;
  async function sync() {
    const { summary, conflicts, files: resolved } = await page.api.post(`${path}/sync`);
    toast(conflicts ? `Conflicts in ${conflicts.join(", ")}. Ask the agent to resolve them.` : resolved ? `Resolved ${resolved.join(", ")} as before.` : (summary ?? "It is up to date."));
  }
  return [
    h("h2", `Against ${baseBranch ?? "its base"}`),
    h(`p.verdict.${tone}`, verdict),
    conflicts.length > 0 && pathList(conflicts),
    status.head && h(".tally", [[ahead, "ahead"], [behind, "behind"], [files, files === 1 ? "file" : "files"]].map(([number, word]) => h("span", h("b", number), word))),
    protectedPaths.length > 0 && [h("p.verdict.wary", "Protected paths wait for your consent"), pathList(protectedPaths)],
    session.ready && h("p.muted", "It is marked ready, so a ", h("a", { href: page.link("landing") }, "merge queue"), " may land it."),
    overlaps.length > 0 && h("p.muted", "Shares files with ",
      overlaps.slice(0, OVERLAPS_SHOWN).map(({ terminalId: id, title }, place) => [place > 0 && ", ", sessionLink(page, { id, title })]),
      overlaps.length > OVERLAPS_SHOWN && ` and ${overlaps.length - OVERLAPS_SHOWN} more`),
    syncIsOpen ? button("Abort the sync", () => abortSyncDialog(subject), { disabled: status.midTurn }) : behind > 0 && button(`Sync with ${baseBranch}`, sync, { disabled: status.midTurn }),
    canOffer && button(session.ready ? "Mark ready again" : "Mark ready", () => readyDialog(subject), { title: session.ready && "A merge queue checks it again, even after a failure" }),
  ];
}

function verdictOn({ mergeStatus: status, syncIsOpen }) {
  if (status.syncConflicts.length) return ["bad", "A sync has left conflicts open in:"];
  if (status.blocker) return [status.humanBlockers.length ? "wary" : "bad", status.blocker];
  if (syncIsOpen) return ["wary", "Its sync is resolved, but not committed yet"];
  if (status.conflicts.length) return ["bad", "It would conflict in:"];
  if (status.previewUnavailable) return ["wary", status.previewUnavailable];
  if (status.ahead) return ["good", status.willFastForward ? "Lands by fast-forward" : "Merges cleanly"];
  return ["plain", status.uncommitted ? "Its work is not committed yet" : "Nothing to land"];
}

// What a person is asked before they land, offer, interrupt or delete a session.
//
// A dialog about the session's work names the diff that was on the page when it opened, and the server refuses any other.
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { filesIn } from "../unified-diff.js";
import { check, clipped, pathList, toast } from "../widgets.js";
import { fileLine } from "./diff.js";

const FILES_SHOWN = 200;

function summaryOf({ diff, protectedPaths }) {
  const files = filesIn(diff), more = files.length - FILES_SHOWN;
  return [
    h("ul.declared.files", { tabindex: 0, "aria-label": "Changed files" }, files.slice(0, FILES_SHOWN).map((file) => h("li", fileLine(file))), more > 0 && h("li", `and ${more} more`), !files.length && h("li", "No file changes.")),
    protectedPaths.length > 0 && h(".request", h("strong", "You also agree to changes in protected paths"), h("p", "These run, or steer agents, without anybody choosing to."), pathList(protectedPaths)),
  ];
}

export function mergeDialog({ page, path, session, review, refreshReview }) {
  const skip = check("Skip the checks", {}, "Otherwise any session-integrate hooks must pass on the merged result."), { blocker } = review.mergeStatus;
  async function verified(cancellable) {
    const outcome = await cancellable("Running the checks on the merged result. Cancel stops them, and nothing lands.", (signal) => page.api.post(`${path}/verify-merge`, { commitFirst: true }, signal));
    const failures = outcome.runs.filter(({ ok }) => !ok).map(({ script, output }) => `${script}:\n${output}`);
    if (failures.length) throw new Error(`A check failed, and nothing has landed.\n${failures.join("\n")}`);
    return outcome.noScripts ? {} : { verified: outcome };
  }
  dialog({
    title: `Merge into ${session.baseBranch}?`,
    body: [h("p", "These changes on ", h("code", session.branch), " land on ", h("code", session.baseBranch), ". Nothing is pushed."), summaryOf(review), blocker && h("p.verdict.wary", `It may be refused: ${blocker}`), skip],
    action: "Merge",
    async submit(cancellable) {
      const checked = skip.firstChild.checked ? { verify: false } : await verified(cancellable);
      const { summary, notes } = await page.api.post(`${path}/merge`, { ...checked, revision: review.revision }).finally(refreshReview);
      toast([summary, ...notes].join("\n"), "good");
    },
  });
}

export function readyDialog({ page, path, session, review, refreshReview }) {
  dialog({
    title: "Mark it ready to land?",
    body: [h("p", "A merge queue, if one is running, then checks these changes and lands them on ", h("code", session.baseBranch), "."), summaryOf(review)],
    action: "Mark ready",
    submit: () => page.api.post(`${path}/ready`, { revision: review.revision }).finally(refreshReview),
  });
}

export function abortSyncDialog({ page, path }) {
  dialog({
    title: "Abort the sync?",
    body: h("p", "The worktree goes back to how it was before the sync. What has been resolved so far is first saved under ", h("code", "refs/spwn/aborted/"), "."),
    action: "Abort the sync",
    kind: "danger",
    submit: () => page.api.post(`${path}/abort-sync`),
  });
}

/** With no prompt queued there is nothing to lose, so it interrupts at once. */
export async function interruptDialog({ page, path, restoreDraft }) {
  const queued = async () => (await page.api.get(`${path}/transcript`, { count: 1 })).session.queuedPrompts;
  async function submit() {
    const dropped = await queued();
    await page.api.post(`${path}/interrupt`);
    restoreDraft(dropped);
  }
  const prompts = await queued();
  if (!prompts.length) return page.api.post(`${path}/interrupt`);
  dialog({
    title: `Interrupt, and drop ${count(prompts.length, "queued prompt")}?`,
    body: [h("p", "The agent will not get them. Their text goes back into the prompt box."), h("ol.declared", { tabindex: 0 }, prompts.map((text) => h("li", clipped(text, String, 200))))],
    action: "Interrupt",
    kind: "danger",
    submit,
  });
}

export function deleteDialog({ page, path, session }) {
  dialog({
    title: `Delete “${session.title.slice(0, 60)}”?`,
    body: h("p", "Its transcript, worktree and branch are removed. Work that has not landed is saved first, and can be restored from Deleted, under Sessions."),
    action: "Delete",
    kind: "danger",
    async submit() {
      toast([`Deleted ${session.title}.`, ...(await page.api.delete(path)).notes].join("\n"));
      location.hash = page.link("sessions");
    },
  });
}

// Lands the project's finished sessions one at a time, whoever made them.
//
// Put your checks in .spwn/hooks/session-integrate.sh, then start it with `spwn autostart NAME`.
// A session is finished when it is at rest, and is marked ready or was made by a run that has finished.
import type { Session, Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Land finished sessions one at a time, each checked on its merged result",
  permissions: { sessions: true },
  keepAlive: true,
  inputs: {
    requireVerified: { default: true, description: "Land nothing while there is no session-integrate hook" },
    resolveConflicts: { default: true, description: "Hand a conflict back to the session that wrote the code" },
    deleteAfterMerge: { default: false, description: "Delete a session once it has landed" },
  },
};

type Inputs = { requireVerified: boolean; resolveConflicts: boolean; deleteAfterMerge: boolean };

/** How often one conflict is handed back before it is left to a person. */
const HAND_BACKS = 2;
/** Sessions and runs send events. A person who commits, or tidies their checkout, does not. */
const LOOK_AGAIN_MS = 30_000;

const isWorking = async (session: Session) => !["done", "idle", "error"].includes(await session.status());
const wasCutShort = async (session: Session) => (await session.status()) !== "done" && (await session.transcript()).length > 0;

export default async function main(spwn: Spwn, inputs: Inputs) {
  /** Sessions that need no look until something happens to them. */
  const seen = new Set<string>();
  const lastSaid = new Map<string, string>();
  /** By session: the two commits that failed their checks, or were denied. They are not tried again until one of them moves. */
  const failed = new Map<string, string>();
  const handBacks = (session: Session) => spwn.state.get(`hand-backs ${session.id}`, 0);

  let wake = () => {};
  const notice = ({ terminalId }: { terminalId?: string }) => {
    terminalId ? seen.delete(terminalId) : seen.clear();
    wake();
  };
  spwn.on("status", notice);
  spwn.on("marked-ready", (event) => (failed.delete(event.terminalId), notice(event)));
  spwn.on("host-allowed", () => (failed.clear(), notice({}))); // a check may have failed for want of it
  spwn.on("run-ended", () => wake());
  spwn.on("session-deleted", ({ terminalId }) => [lastSaid, failed].forEach((notes) => notes.delete(terminalId)));
  spwn.untilStopped().then(() => wake());
  setInterval(() => notice({}), LOOK_AGAIN_MS);

  // A restart may have cut off a turn that this queue asked for. Waiting for it has the agent carry on.
  for (const session of await spwn.sessions.list({ all: true })) {
    if (handBacks(session) && session.awaitingTurn) session.waitForTurn().catch(spwn.warn);
  }

  while (!spwn.stopping) {
    const woken = new Promise<void>((resolve) => (wake = resolve));
    for (const session of await spwn.sessions.list({ all: true })) {
      if (seen.has(session.id) || !isOffered(session)) continue;
      seen.add(session.id);
      const held = await land(session).catch((error: SpwnError) => {
        if (error.code === "stopped") throw error;
        if (error.code !== "stale") return error.message;
        notice({ terminalId: session.id });
      });
      if (held && held !== lastSaid.get(session.id)) spwn.warn(`${session.title} (${session.branch}) waits: ${held}`);
      held ? lastSaid.set(session.id, held) : lastSaid.delete(session.id);
    }
    await woken;
  }

  function isOffered(session: Session) {
    return session.ready || session.runStatus === "finished" || handBacks(session) > 0;
  }

  /** Takes a session as far as it can go just now. Gives the reason if it is held up. */
  async function land(session: Session): Promise<string | void> {
    const status = await session.mergeStatus();
    if (status.midTurn || !status.ahead || !isOffered(session)) return;
    if (!session.ready && !handBacks(session) && (await wasCutShort(session))) return "its last turn did not finish";
    if (status.blocker) return status.blocker;
    if (status.conflicts.length && !inputs.resolveConflicts) return `it conflicts in ${status.conflicts.join(", ")}`;
    if (failed.get(session.id) === `${status.head} ${status.base}`) return lastSaid.get(session.id);

    // Whatever the agent said about a conflict, this asks git.
    const synced = await session.sync();
    if (synced.outcome === "conflicted") return handBack(session, synced.conflicts);
    spwn.state.delete(`hand-backs ${session.id}`);

    const verified = await session.verifyMerge();
    if (verified.noScripts && inputs.requireVerified) {
      return "there is no .spwn/hooks/session-integrate.sh to check it with; add one, or set requireVerified=false";
    }
    if (!verified.ok && !verified.noScripts) {
      failed.set(session.id, `${verified.head} ${verified.base}`);
      return `${verified.runs.filter((run) => !run.ok).map((run) => run.script).join(", ")} failed on the merged result`;
    }
    if (await isWorking(session)) return; // it was given more to do while the checks ran
    const landed = await session.merge({ verified }).catch((error: SpwnError) => {
      if (error.code === "denied") failed.set(session.id, `${verified.head} ${verified.base}`);
      throw error;
    });
    spwn.log(`${session.title}: ${landed}`);
    if (inputs.deleteAfterMerge && !(await isWorking(session))) await session.delete();
  }

  /** Does not wait for the turn, so the queue goes on. The session's next status brings it back here. */
  async function handBack(session: Session, conflicts: string[]): Promise<string | void> {
    if (!inputs.resolveConflicts || handBacks(session) >= HAND_BACKS) {
      return `a person must resolve the conflict in ${conflicts.join(", ")}, in ${session.cwd}`;
    }
    spwn.state.set(`hand-backs ${session.id}`, handBacks(session) + 1);
    spwn.log(`${session.title}: handing back a conflict in ${conflicts.join(", ")}`);
    await session.send(
      `Merging ${session.baseBranch} into your branch left conflicts in these files:${spwn.quote(conflicts.join("\n"))}` +
        "Resolve them so that both changes keep their intent, and remove every conflict marker. If a file has no " +
        "markers, change it, delete it, or `git add` it to keep it as it is. Do not commit, and do not abort the merge.",
    );
  }
}

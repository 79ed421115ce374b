// Lands the project's finished sessions, whoever made them. It checks many at once, and if that fails, searches for
// the one at fault. The base only ever moves to files that have passed.
//
// Put your checks in .spwn/hooks/session-integrate.sh, then start it with `spwn autostart NAME`.
// A session is finished when it is at rest, and is marked ready or was made by a run that has finished.
import type { InputsOf, Session, Spwn, SpwnError, VerifyOutcome, WorkflowMeta } from "./spwn";

export const meta = {
  description: "Land finished sessions in batches, each checked on its merged result",
  permissions: { sessions: true, github: "write" }, // GitHub's token is only for the push to `remote`
  keepAlive: true,
  inputs: {
    batch: { default: 32, description: "The most sessions to check together" },
    parallel: { type: "number", description: "Checks at once: 4 if they are confined, and so share no port, or else 1" },
    squash: { default: false, description: "Land each session as one new commit" },
    remote: { description: "Bring the base up to date from this remote before each batch, and push it there" },
    requireVerified: { default: true, description: "Land nothing while there is no session-integrate hook" },
    resolveConflicts: { default: true, description: "Hand a conflict back to the session that wrote the code" },
    deleteAfterMerge: { default: false, description: "Delete a session once it has landed" },
  },
} satisfies WorkflowMeta;

/** How often one conflict is handed back before it is left to a person. */
const HAND_BACKS = 2;
/** How often a batch is checked again at once, because something has moved meanwhile. */
const STALE_TRIES = 5;
/** Sessions and runs send events. A person who commits, or tidies their checkout, does not. */
const LOOK_AGAIN_MS = 30_000;

/** A session that nothing is known to hold up. */
type Candidate = {
  session: Session;
  /** A suspect is checked next, and one that has failed before is checked last. Each of those is checked alone. */
  kind: (typeof KINDS)[number];
  hasUncommittedWork: boolean;
  /** It changes `.spwn/`, so it ends its batch, and those after it get the new checks. */
  changesTheRules: boolean;
};
const KINDS = ["suspect", "new", "retry"] as const;

const isWorking = async (session: Session) => !["done", "idle", "error"].includes(await session.status());
const wasCutShort = async (session: Session) => (await session.status()) !== "done" && (await session.transcript()).length > 0;

export default async function main(spwn: Spwn, inputs: InputsOf<typeof meta>) {
  for (const count of [inputs.batch, inputs.parallel ?? 1]) {
    if (!Number.isInteger(count) || count < 1) throw new Error(`batch and parallel are whole numbers from 1, and ${count} is not`);
  }
  /** Sessions that need no look until something happens to them. */
  const seen = new Set<string>();
  const candidates = new Map<string, Candidate>();
  const lastSaid = new Map<string, string>();
  /** By session: the two commits that failed their checks, or were denied. They are not tried again until one of them moves. */
  const failed = new Map<string, { head: string; base: string }>();
  /** Undefined unless the queue has given the session a conflict, which keeps it on offer until it lands or fails. */
  const handBacks = (session: Session) => spwn.state.get<number>(`hand-backs ${session.id}`);

  let staleInARow = 0, wake = () => {};
  const notice = ({ terminalId }: { terminalId?: string }) => {
    terminalId ? seen.delete(terminalId) : seen.clear();
    wake();
  };
  spwn.on("status", notice);
  spwn.on("marked-ready", (event) => (failed.delete(event.terminalId), notice(event)));
  spwn.on("host-allowed", () => (failed.clear(), notice({}))); // a check may have failed for want of it
  spwn.on("run-ended", () => wake());
  spwn.on("session-deleted", ({ terminalId }) => forget(terminalId));
  spwn.untilStopped().then(() => wake());
  setInterval(() => notice({}), LOOK_AGAIN_MS);

  // A restart may have cut off a turn that this queue asked for. Waiting for it has the agent carry on.
  for (const session of await spwn.sessions.list({ all: true })) {
    if (session.awaitingTurn && handBacks(session)) session.waitForTurn().catch(spwn.warn);
  }

  while (!spwn.stopping) {
    const woken = new Promise<void>((resolve) => (wake = resolve));
    const offered = (await spwn.sessions.list({ all: true, ahead: true })).filter(isOffered);
    await spwn.map(offered.filter((session) => !seen.has(session.id)), examine);
    const batch = nextBatch(offered.flatMap((session) => candidates.get(session.id) ?? []));
    await (batch.length ? land(batch) : woken);
  }

  function isOffered(session: Session) {
    return session.ready || session.runStatus === "finished" || handBacks(session) !== undefined;
  }

  /** Makes a candidate of a session, or says what holds it up. */
  async function examine(session: Session) {
    const earlier = candidates.get(session.id);
    seen.add(session.id);
    candidates.delete(session.id);
    try {
      const status = await session.mergeStatus();
      if (status.midTurn || !status.ahead || !isOffered(session)) return;
      if (!session.ready && !handBacks(session) && (await wasCutShort(session))) return hold(session, "its last turn did not finish");
      if (status.blocker) return hold(session, status.blocker);
      if (status.conflicts.length && !inputs.resolveConflicts) return hold(session, `it conflicts in ${status.conflicts.join(", ")}`);
      if (status.conflicts.length || status.syncConflicts.length) {
        const synced = await session.sync(); // whatever the agent said about a conflict, this asks git
        if (synced.outcome === "conflicted") return await handBack(session, synced.conflicts);
      }
      if (handBacks(session)) spwn.state.set(`hand-backs ${session.id}`, 0);

      const failure = failed.get(session.id), hasFailed = failure?.head === status.head;
      if (hasFailed && failure.base === status.base) return;
      const changesTheRules = status.changedFiles.some((file) => /(^|\/)\.spwn\//.test(file));
      const kind = hasFailed ? "retry" : (earlier?.kind ?? "new");
      candidates.set(session.id, { session, kind, hasUncommittedWork: status.uncommitted, changesTheRules });
    } catch (error) {
      hold(session, unlessStopped(error).message);
    }
  }

  function nextBatch(waiting: Candidate[]) {
    const [first] = KINDS.flatMap((kind) => waiting.filter((each) => each.kind === kind));
    if (first?.kind !== "new") return first ? [first] : [];
    const batch = waiting.filter((each) => each.kind === "new" && each.session.baseBranch === first.session.baseBranch);
    return batch.slice(0, Math.min(inputs.batch, batch.findIndex((each) => each.changesTheRules) + 1 || Infinity));
  }

  /**
   * Checks the whole batch. If that fails, it checks shorter runs from the front, lands the longest that passes, and
   * goes on until one session stands between a pass and a failure. That one is set aside, and the rest go on.
   */
  async function land(batch: Candidate[]) {
    const parallel = inputs.parallel ?? (batch.every((each) => each.session.confined) ? 4 : 1);
    let rest = batch, checksAtOnce = 1, setAsideInARow = 0;
    /** The first this many of `rest` are known to fail together. With 0, no failure is known. */
    let failing = 0;
    try {
      if (inputs.remote) await batch[0].session.pullBase({ remote: inputs.remote });
      while (rest.length) {
        // If the base itself is broken, every check fails, and a search would only multiply them.
        const lengths = setAsideInARow >= 2 ? [1] : lengthsToCheck(rest.length, failing, checksAtOnce);
        const outcomes = await spwn.map(lengths, (length) => verify(rest.slice(0, length)), { concurrency: checksAtOnce });
        if (outcomes[0].noScripts && inputs.requireVerified) {
          const why = "there is no .spwn/hooks/session-integrate.sh to check it with; add one, or set requireVerified=false";
          return rest.forEach(({ session }) => hold(session, why));
        }
        const best = outcomes.map((each) => each.ok || each.noScripts).lastIndexOf(true), landing = lengths[best] ?? 0;
        if (landing) await merge(rest.slice(0, landing), outcomes[best]);
        rest = rest.slice(landing);
        failing = Math.max((lengths[best + 1] ?? failing) - landing, 0);
        checksAtOnce = parallel;
        setAsideInARow = (landing ? 0 : setAsideInARow) + Number(failing === 1);
        if (failing === 1) {
          await setAside(rest[0], best < 0 && lengths[0] === 1 ? outcomes[0] : null);
          [rest, failing] = [rest.slice(1), 0];
        }
      }
    } catch (error) {
      await recover(rest, unlessStopped(error));
    }
  }

  function verify(run: Candidate[]) {
    const sessions = run.map((each) => each.session), commitFirst = run.some((each) => each.hasUncommittedWork);
    return sessions.pop()!.verifyMerge({ with: sessions, commitFirst, exclusive: run[0].kind !== "new" });
  }

  async function merge(run: Candidate[], verified: VerifyOutcome) {
    const last = run[run.length - 1].session;
    await last.merge({ verified, squash: inputs.squash, remote: inputs.remote }).catch((error: SpwnError) => {
      const denied = error.code === "denied" && verified.members?.find(({ id }) => id === error.session);
      if (denied) failed.set(denied.id, { head: denied.head, base: verified.base });
      throw error;
    });
    staleInARow = 0;
    for (const { session } of run) {
      spwn.log(`${session.title}: Landed ${session.branch} on ${session.baseBranch} at ${last.landed?.commit.slice(0, 8)}.`);
      forget(session.id);
    }
    for (const { session } of inputs.deleteAfterMerge ? run : []) {
      try {
        if (!(await isWorking(session))) await session.delete();
      } catch (error) {
        spwn.warn(unlessStopped(error).message);
      }
    }
  }

  /** Only a check of the session alone can blame it, and only if no other check could have got in its way. */
  async function setAside(candidate: Candidate, alone: VerifyOutcome | null) {
    const { session } = candidate;
    if (!alone || alone.overlapped) return void (candidate.kind = "suspect");
    failed.set(session.id, { head: alone.head, base: alone.base });
    if (handBacks(session) !== undefined) spwn.state.delete(`hand-backs ${session.id}`);
    await holdForAPerson(session, `${alone.runs.filter((run) => !run.ok).map((run) => run.script).join(", ")} failed on the merged result`, alone.head);
  }

  /** Takes out the session that an error is about, so that the others go on. */
  async function recover(rest: Candidate[], error: SpwnError) {
    const session = rest.find((each) => each.session.id === error.session)?.session;
    if (error.code === "stale" && ++staleInARow < STALE_TRIES) return rest.forEach((each) => seen.delete(each.session.id));
    if (!session) {
      const isLasting = inputs.remote && ["conflict", "git", "invalid"].includes(error.code);
      if (isLasting) await holdForAPerson(rest[0].session, error.message, error.code);
      return rest.forEach((each) => hold(each.session, error.message));
    }
    if (error.code !== "conflict") return hold(session, error.message);
    // It may only conflict with one before it. Once that has landed, it is handed back.
    if (session !== rest[0].session) return land(rest.filter((each) => each.session !== session));
    await examine(session);
    if (candidates.has(session.id)) hold(session, error.message);
  }

  /** Does not wait for the turn, so the queue goes on. The session's next status brings it back here. */
  async function handBack(session: Session, conflicts: string[]) {
    const count = handBacks(session) ?? 0;
    if (!inputs.resolveConflicts || count >= HAND_BACKS) {
      return holdForAPerson(session, `a person must resolve the conflict in ${conflicts.join(", ")}, in ${session.cwd}`);
    }
    spwn.state.set(`hand-backs ${session.id}`, count + 1);
    spwn.log(`${session.title}: handing back a conflict in ${conflicts.join(", ")}`);
    await session.send(
      `Merging ${session.baseBranch} into your branch left conflicts in these files:${spwn.quote(conflicts.join("\n"))}` +
        "Resolve them so that both changes keep their intent, and remove every conflict marker. If a file has no " +
        "markers, change it, delete it, or `git add` it to keep it as it is. Do not commit, and do not abort the merge.",
    );
  }

  function hold(session: Session, why: string) {
    candidates.delete(session.id);
    if (why !== lastSaid.get(session.id)) spwn.warn(`${session.title} (${session.branch}) waits: ${why}`);
    lastSaid.set(session.id, why);
  }

  /** Also tells the inbox, once for each `occasion`, whatever the restarts. */
  async function holdForAPerson(session: Session, why: string, occasion = why) {
    hold(session, why);
    if (spwn.state.get(`told ${session.id}`) === occasion) return;
    await spwn.post(`${session.title} (${session.branch}) has not landed: ${why}`);
    spwn.state.set(`told ${session.id}`, occasion);
  }

  function forget(id: string) {
    [candidates, lastSaid, failed, seen].forEach((notes) => notes.delete(id));
    for (const key of [`hand-backs ${id}`, `told ${id}`]) if (spwn.state.get(key) !== undefined) spwn.state.delete(key);
  }
}

/** Gives lengths that cut the failing run into equal parts or, if none is known, that lead up to the whole. */
function lengthsToCheck(whole: number, failing: number, most: number) {
  const parts = failing ? Math.min(most + 1, failing) : Math.min(most, whole);
  const cuts = Array.from({ length: parts }, (_, n) => Math.round(((n + 1) * (failing || whole)) / parts));
  return failing ? cuts.slice(0, -1) : cuts;
}

function unlessStopped(error: unknown) {
  if ((error as SpwnError).code === "stopped") throw error;
  return error as SpwnError;
}

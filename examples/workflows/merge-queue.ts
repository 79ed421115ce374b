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
/** The inbox is told of what may pass by itself, such as a person's edit in the way, once it has lasted this long. */
const PATIENCE_MS = 5 * 60_000;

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

/** What a notice is about: one session, or a base, which holds up all of its sessions alike. */
type Subject = { key: string; heading: string };
type Telling = { occasion?: string; patiently?: boolean };
const itself = (session: Session): Subject => ({ key: session.id, heading: `${session.title} (${session.branch}) has not landed` });
const itsBase = (session: Session): Subject => ({ key: `base ${session.baseBranch}`, heading: `Work waits to land on ${session.baseBranch}` });

const toOffer = (session: Session) => `\`spwn session ready ${session.id.slice(0, 8)}\``;
const toSync = (session: Session) => `\`spwn session sync ${session.id.slice(0, 8)}\``;
/** Something has moved or been deleted meanwhile, so another look may go better. */
const isStale = (error: SpwnError) => error.code === "stale" || error.code === "not-found";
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
  const failed = new Map<string, { head: string; base: string; isToBlame: boolean }>();
  /** By base: the last of its commits that is known to pass or to fail by itself. */
  const verdicts = new Map<string | null, { commit?: string; ok: boolean }>();
  /** By base: what has passed while the base could not be moved. It needs no second check. */
  const owed = new Map<string | null, { run: Candidate[]; verified: VerifyOutcome }>();
  /** Sessions that have been marked ready since their last turn, however that ended. */
  const vouchedFor = new Set<string>();
  /** The bases that have been pulled since the last look. */
  const pulled = new Set<string | null>();
  const heldSince = new Map<string, number>();
  /** Undefined unless the queue has given the session a conflict, which keeps it on offer until it lands or fails. */
  const handBacks = (session: Session) => spwn.state.get<number>(`hand-backs ${session.id}`);

  let staleInARow = 0, wake = () => {}, batch: Candidate[] = [], checks = new AbortController();
  const notice = ({ terminalId }: { terminalId?: string }) => {
    terminalId ? seen.delete(terminalId) : seen.clear();
    wake();
  };
  spwn.on("status", (event) => (event.status === "thinking" && vouchedFor.delete(event.terminalId), notice(event)));
  spwn.on("marked-ready", (event) => {
    vouchedFor.add(event.terminalId);
    if (failed.delete(event.terminalId)) verdicts.clear(); // the check may be flaky
    notice(event);
  });
  spwn.on("host-allowed", () => (failed.clear(), verdicts.clear(), notice({}))); // a check may have failed for want of it
  spwn.on("run-ended", () => wake());
  spwn.on("session-deleted", ({ terminalId }) => {
    if (candidates.has(terminalId) && batch.some((each) => each.session.id === terminalId)) checks.abort();
    return forget(terminalId);
  });
  spwn.untilStopped().then(() => wake());
  setInterval(() => (pulled.clear(), notice({})), LOOK_AGAIN_MS);

  // A restart may have cut off a turn that this queue asked for. Waiting for it has the agent carry on.
  for (const session of await spwn.sessions.list({ all: true })) {
    if (session.awaitingTurn && handBacks(session)) session.waitForTurn().catch(spwn.warn);
  }

  while (!spwn.stopping) {
    const woken = new Promise<void>((resolve) => (wake = resolve));
    const offered = (await spwn.sessions.list({ all: true, ahead: true })).filter(isOffered);
    await spwn.map(offered.filter((session) => !seen.has(session.id)), examine);
    batch = nextBatch(offered.flatMap((session) => candidates.get(session.id) ?? []));
    checks = new AbortController();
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
      if (!status.head && !session.landed) return await tell(itsBase(session), status.blocker ?? "", { patiently: true });
      if (status.midTurn || !status.ahead || !isOffered(session)) return void heldSince.delete(session.id);
      // A mark that is older than a hand-back says nothing of how that turn ended.
      const isTrusted = handBacks(session) === undefined ? session.ready : vouchedFor.has(session.id) || status.syncConflicts.length > 0;
      if (!isTrusted && (await wasCutShort(session))) return await hold(session, `its last turn did not finish. ${toOffer(session)} offers it as it is`);
      if (status.awaitsConsent) return say(itself(session), status.blocker ?? ""); // which spwn has told the inbox
      if (status.blocker) return await hold(session, status.blocker, { patiently: true });
      if (status.conflicts.length && !inputs.resolveConflicts) return await hold(session, `it conflicts in ${status.conflicts.join(", ")}`);
      if (status.conflicts.length || status.syncConflicts.length) {
        const synced = await session.sync(); // whatever the agent said about a conflict, this asks git
        if (synced.outcome === "conflicted") return await handBack(session, synced.conflicts);
      }
      if (handBacks(session)) spwn.state.set(`hand-backs ${session.id}`, 0);

      const failure = failed.get(session.id), hasFailed = failure?.head === status.head;
      if (hasFailed && failure.base === status.base) return await (pulled.has(session.baseBranch) ? null : pull(session));
      const changesTheRules = status.changedFiles.some((file) => /(^|\/)\.spwn\//.test(file));
      const kind = hasFailed && failure.isToBlame ? "retry" : (earlier?.kind ?? "new");
      candidates.set(session.id, { session, kind, hasUncommittedWork: status.uncommitted, changesTheRules });
    } catch (error) {
      await hold(session, unlessStopped(error).message, { occasion: "error", patiently: true });
    }
  }

  async function pull(session: Session) {
    pulled.add(session.baseBranch);
    if (inputs.remote && (await session.pullBase({ remote: inputs.remote }))) notice({});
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
    const [{ session: first }] = batch, base = first.baseBranch, unmerged = owed.get(base);
    let rest = batch, checksAtOnce = 1;
    /** The first this many of `rest` are known to fail together. With 0, no failure is known. */
    let failing = 0;
    try {
      await pull(first);
      if (unmerged?.run.every((each) => candidates.has(each.session.id))) return await merge(unmerged.run, unmerged.verified);
      while (rest.length) {
        // On a broken base nearly every check fails, and a search would only multiply them. One session may mend it.
        const lengths = rest !== batch && verdicts.get(base)?.ok === false ? [1] : lengthsToCheck(rest.length, failing, checksAtOnce);
        const outcomes = await spwn.map(lengths, (length) => verify(rest.slice(0, length)), { concurrency: checksAtOnce });
        if (outcomes[0].noScripts && inputs.requireVerified) {
          return await holdAll(rest, "there is no .spwn/hooks/session-integrate.sh to check it with; add one, or set requireVerified=false");
        }
        const best = outcomes.map((each) => each.ok || each.noScripts).lastIndexOf(true), landing = lengths[best] ?? 0;
        if (landing) await merge(rest.slice(0, landing), outcomes[best]);
        rest = rest.slice(landing);
        failing = Math.max((lengths[best + 1] ?? failing) - landing, 0);
        checksAtOnce = parallel;
        if (failing === 1) {
          await setAside(rest[0], best < 0 && lengths[0] === 1 ? outcomes[0] : null);
          [rest, failing] = [rest.slice(1), 0];
        }
      }
    } catch (error) {
      if (!checks.signal.aborted) await recover(rest, unlessStopped(error));
    }
  }

  function verify(run: Candidate[]) {
    const sessions = run.map((each) => each.session), commitFirst = run.some((each) => each.hasUncommittedWork);
    spwn.log(`Checking ${sessions.map((each) => each.branch).join(", ")}.`);
    return sessions.pop()!.verifyMerge({ with: sessions, commitFirst, exclusive: run[0].kind !== "new", signal: checks.signal });
  }

  async function merge(run: Candidate[], verified: VerifyOutcome) {
    const last = run[run.length - 1].session;
    owed.delete(last.baseBranch);
    await last.merge({ verified, squash: inputs.squash, remote: inputs.remote }).catch((error: SpwnError) => {
      const denied = error.code === "denied" && verified.members?.find(({ id }) => id === error.session);
      if (denied) failed.set(denied.id, { head: denied.head, base: verified.base, isToBlame: true });
      if (!error.session && !isStale(error)) owed.set(last.baseBranch, { run, verified });
      throw error;
    });
    staleInARow = 0;
    verdicts.set(last.baseBranch, { commit: last.landed?.commit, ok: true });
    await forget(itsBase(last).key);
    for (const { session } of run) {
      await forget(session.id);
      spwn.log(`${session.title}: Landed ${session.branch} on ${session.baseBranch}.`);
    }
    if (inputs.deleteAfterMerge) await deleteAll(run.map((each) => each.session));
  }

  /** Spares a session that is at work again, or that another is to land on. */
  async function deleteAll(sessions: Session[]) {
    const bases = new Set((await spwn.sessions.list({ all: true })).map((each) => each.baseBranch));
    for (const session of sessions.filter((each) => !bases.has(each.branch))) {
      try {
        if (!(await isWorking(session))) await session.delete();
      } catch (error) {
        spwn.warn(unlessStopped(error).message);
      }
    }
  }

  /** Only a check of the session alone can blame it: on a base that passes, and with no other check in its way. */
  async function setAside(candidate: Candidate, alone: VerifyOutcome | null) {
    const { session } = candidate;
    if (!alone || alone.overlapped) return void (candidate.kind = "suspect");
    if (verdicts.get(session.baseBranch)?.commit !== alone.base) {
      spwn.log(`Checking ${session.baseBranch} by itself.`);
      const { base: commit, ok } = await session.verifyMerge({ baseAlone: true, exclusive: true, signal: checks.signal });
      verdicts.set(session.baseBranch, { commit, ok });
    }
    const verdict = verdicts.get(session.baseBranch);
    if (verdict?.commit !== alone.base) return void (candidate.kind = "suspect");
    failed.set(session.id, { head: alone.head, base: alone.base, isToBlame: verdict.ok });
    const scripts = alone.runs.filter((run) => !run.ok).map((run) => run.script).join(", ");
    const advice = `\`spwn logs ${spwn.workflow.name}\` has its output, and ${toOffer(session)} checks again`;
    if (!verdict.ok) return holdAll([candidate], `${scripts} fails on ${session.baseBranch} itself. ${advice}`, { occasion: "broken" });
    if (handBacks(session) !== undefined) spwn.state.delete(`hand-backs ${session.id}`);
    // The session's own files may well pass, so its agent cannot see the failure until it has the base's.
    const mending = `To have its agent mend it, first bring ${session.baseBranch} in with ${toSync(session)}`;
    await hold(session, `${scripts} failed on the merged result. ${advice}. ${mending}`, { occasion: alone.head });
  }

  /** Takes out the session that an error is about, so that the others go on. */
  async function recover(rest: Candidate[], error: SpwnError) {
    const session = rest.find((each) => each.session.id === error.session)?.session, occasion = `${error.code} ${error.reason} ${inputs.remote}`;
    if (isStale(error) && ++staleInARow < STALE_TRIES) return rest.forEach((each) => seen.delete(each.session.id));
    if (!session) return holdAll(rest, error.message, { occasion, patiently: !["conflict", "git", "invalid"].includes(error.code) });
    if (error.code !== "conflict") return hold(session, error.message, { occasion, patiently: true });
    // It may only conflict with one before it. Once that has landed, it is handed back.
    if (session !== rest[0].session) return land(rest.filter((each) => each.session !== session));
    await examine(session);
    if (candidates.has(session.id)) await hold(session, error.message, { occasion, patiently: true });
  }

  /** Does not wait for the turn, so the queue goes on. The session's next status brings it back here. */
  async function handBack(session: Session, conflicts: string[]) {
    const count = handBacks(session) ?? 0;
    if (!inputs.resolveConflicts || count >= HAND_BACKS) {
      return hold(session, `a person must resolve the conflict in ${conflicts.join(", ")}, in ${session.cwd}`);
    }
    spwn.state.set(`hand-backs ${session.id}`, count + 1);
    spwn.log(`${session.title}: handing back a conflict in ${conflicts.join(", ")}`);
    await session.send(
      `Merging ${session.baseBranch} into your branch left conflicts in these files:${spwn.quote(conflicts.join("\n"))}` +
        "Resolve them so that both changes keep their intent, and remove every conflict marker. If a file has no " +
        "markers, change it, delete it, or `git add` it to keep it as it is. Do not commit, and do not abort the merge.",
    );
  }

  function hold(session: Session, why: string, telling?: Telling) {
    candidates.delete(session.id);
    return tell(itself(session), why, telling);
  }

  function holdAll(run: Candidate[], why: string, telling?: Telling) {
    run.forEach((each) => candidates.delete(each.session.id));
    return tell(itsBase(run[0].session), why, telling);
  }

  function say({ key, heading }: Subject, why: string) {
    if (why !== lastSaid.get(key)) spwn.warn(`${heading}: ${why}`);
    lastSaid.set(key, why);
  }

  /** Tells the log and the inbox. The inbox is told once for each `occasion`, whatever the restarts. */
  async function tell(subject: Subject, why: string, { occasion = why, patiently = false }: Telling = {}) {
    const { key, heading } = subject, since = heldSince.get(key) ?? Date.now();
    say(subject, why);
    heldSince.set(key, since);
    if ((patiently && Date.now() < since + PATIENCE_MS) || spwn.state.get(`told ${key}`) === occasion) return;
    await spwn.post(`${heading}: ${why}`, { key });
    spwn.state.set(`told ${key}`, occasion);
  }

  async function forget(key: string) {
    [candidates, lastSaid, failed, seen, vouchedFor, heldSince].forEach((notes) => notes.delete(key));
    const stored = [`hand-backs ${key}`, `told ${key}`].filter((each) => spwn.state.get(each) !== undefined);
    if (stored.length) await spwn.withdraw(key);
    stored.forEach((each) => spwn.state.delete(each));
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

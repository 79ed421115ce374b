// Follows a pull request until it is closed. At each new review comment, an agent fixes what it asks, on that request's own
// branch. Between looks the run is parked:
//   spwn run babysit-pr --detach --id 7 -i repo=owner/name -i pr=7
//   spwn emit babysit-pr 7 look        # to look now
import type { Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Follow a pull request, and push a fix for each review comment",
  permissions: { github: "write", sessions: true },
  budget: { usd: 20, tokens: 20_000_000 },
  events: { look: {} },
  starts: [],
  inputs: {
    repo: { description: "owner/name, which must be the remote `origin`", required: true },
    pr: { type: "number", required: true },
    minutes: { default: 15, description: "Between looks" },
  },
};

type Inputs = { repo: string; pr: number; minutes: number };
type Comment = { id: string; body: string; authorAssociation: string };
type Thread = { isResolved: boolean; path: string; line: number | null; comments: { nodes: Comment[] } };

const TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"];
const THREADS = `query ($owner: String!, $name: String!, $pr: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $pr) { reviewThreads(first: 50, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { isResolved path line comments(last: 100) { nodes { id body authorAssociation } } }
  } } }
}`;

export default async function main(spwn: Spwn, { repo, pr, minutes }: Inputs) {
  const key = `${repo}#${pr}`, handled = new Set<string>();

  for (let round = 1; ; round++) {
    const seen = await spwn.step(`look ${round}`, () => look().catch(nothingIfGitHubIsDown));
    if (seen && seen.state !== "open") {
      await spwn.step("tidy up", async () => (await spwn.sessions.find(key))?.delete());
      return seen.state;
    }
    if (seen?.fresh.length) await spwn.step(`fix ${round}`, () => fix(seen.branch, seen.fresh));
    seen?.fresh.forEach((id) => handled.add(id));
    await spwn.wait(`pause ${round}`, { timeoutMs: minutes * 60_000 });
  }

  async function look() {
    const { state, merged, head } = await spwn.github.rest("GET", `/repos/${repo}/pulls/${pr}`);
    if (head.repo?.full_name.toLowerCase() !== repo.toLowerCase()) throw new Error(`#${pr} is from a fork, so it cannot be pushed to`);
    const comments = state === "open" ? (await openThreads()).flatMap((thread) => thread.comments) : [];
    return { state: merged ? "merged" : (state as string), branch: head.ref as string, fresh: comments.map(({ id }) => id).filter((id) => !handled.has(id)) };
  }

  async function fix(branch: string, fresh: string[]) {
    const session = await spwn.sessions.ensure({
      key,
      title: `Review comments on #${pr}`,
      base: `origin/${branch}`,
      fetch: true,
      inbox: true,
      tools: { review_threads: { description: "Gives the pull request's unresolved review threads", run: openThreads } },
    });
    const takeInTheBranch = async () => {
      const synced = await session.sync({ remote: "origin", branch });
      if (synced.outcome === "conflicted") await session.prompt(`Resolve the conflicts in ${synced.conflicts.join(", ")}.`);
    };

    if (!session.awaitingTurn) await takeInTheBranch();
    const prompt = `Call review_threads, and make the changes that these new comments ask for: ${fresh.join(", ")}.`;
    let turn = await session.prompt(prompt, { key: fresh.join(), commitMessage: "Address review comments" });
    while (turn.blocked) {
      await session.waitForStatus(["thinking", "done", "idle", "error"]); // its question is in the inbox
      turn = await session.waitForTurn();
    }
    if (turn.status !== "done") throw new Error("The agent was interrupted, so its work is not pushed");
    await takeInTheBranch();
    const { commit } = await session.push({ branch });
    spwn.log(`${commit.slice(0, 7)}: ${turn.text}`);
  }

  /** A stranger's comment never reaches the agent. */
  async function openThreads() {
    const [owner, name] = repo.split("/"), threads: Thread[] = [];
    for (let page = { hasNextPage: true, endCursor: null }; page.hasNextPage; ) {
      const { reviewThreads } = (await spwn.github.graphql(THREADS, { owner, name, pr, after: page.endCursor })).repository.pullRequest;
      threads.push(...reviewThreads.nodes);
      page = reviewThreads.pageInfo;
    }
    const trusted = (comments: Comment[]) => comments.filter((each) => TRUSTED.includes(each.authorAssociation)).map(({ id, body }) => ({ id, body }));
    return threads
      .filter((thread) => !thread.isResolved)
      .map(({ path, line, comments }) => ({ path, line, comments: trusted(comments.nodes) }))
      .filter((thread) => thread.comments.length);
  }

  function nothingIfGitHubIsDown(error: SpwnError) {
    if (error.code !== "timeout" && !(error.code === "http" && (error.status ?? 500) >= 500)) throw error;
    spwn.warn(error);
    return null;
  }
}

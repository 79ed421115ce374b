// Takes one issue to a pull request with green checks: implement, review, push, and fix what CI finds.
// Every prompt has a key, so running it again carries on from where it stopped.
import type { Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Implement an issue, review it, open a pull request and get its checks to pass",
  permissions: { exec: ["git"], github: "write", sessions: true },
  inputs: {
    repo: { description: "owner/name, which must be the remote `origin`", required: true },
    issue: { type: "number", required: true },
    fixes: { default: 3, description: "How often failed checks are handed back" },
    anyAuthor: { default: false, description: "Also take an issue from an outsider, whose text then reaches the agent" },
  },
};

type Inputs = { repo: string; issue: number; fixes: number; anyAuthor: boolean };

const TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"];
/** After these, the same key carries on with the turn. After any other failure it would give that failure again. */
const CUT_SHORT = ["stopped", "usage-limit", "budget", "agent-login", "agent-missing", "commit-failed", "store"];

export default async function main(spwn: Spwn, { repo, issue: number, fixes, anyAuthor }: Inputs) {
  const issue = await spwn.github.rest("GET", `/repos/${repo}/issues/${number}`);
  if (!anyAuthor && !TRUSTED.includes(issue.author_association)) {
    throw new Error(`#${number} is from an outsider. Read it, then run again with -i anyAuthor=true`);
  }
  const key = `${repo}#${number}`;
  const task = spwn.quote(`${issue.title}\n\n${issue.body ?? ""}`);
  // From the remote's branch, so that no commit of yours that is not pushed yet goes out with it.
  const base = `origin/${(await spwn.exec("git", ["branch", "--show-current"])).stdout.trim()}`;
  const author = await spwn.sessions.ensure({ key, title: issue.title, base, fetch: true });

  const summary = await tell("implement", `Implement what this issue asks for, with tests.${task}`);
  if (!(await author.diff())) throw new Error(`The agent changed nothing: ${summary}`);

  const mustFix = await review();
  if (mustFix.length) {
    await tell("revise", `A reviewer has read your change. Fix what they are right about.${spwn.quote(mustFix.join("\n\n"))}`);
  }

  let { commit } = await author.push();
  const pull = await findOrOpenPullRequest();
  spwn.log(pull.html_url);

  for (let round = 1; ; round++) {
    const { ok, failed } = await spwn.github.waitForChecks(repo, commit);
    if (ok) return pull.html_url;
    const report = failed.map((check) => `${check.name}: ${check.summary} ${check.url ?? ""}`).join("\n");
    if (round > fixes) throw new Error(`The checks still fail after ${fixes} fixes:\n${report}`);
    const logs = failed.filter((check) => check.log).slice(0, 5).map((check) => `\n\nThe end of the log of ${check.name}:\n${check.log}`);
    await tell(`fix ${commit}`, `These checks failed on your branch. Fix the cause.${spwn.quote(report + logs.join(""))}`);
    const before = commit;
    ({ commit } = await author.push());
    if (commit === before) throw new Error(`The checks fail, and the agent changed nothing:\n${report}`);
  }

  async function tell(step: string, prompt: string) {
    spwn.log(step);
    const tries = spwn.state.get(`tries ${author.id} ${step}`, 0);
    const giveUp = (error: Error): never => {
      if (!spwn.stopping && !CUT_SHORT.includes((error as SpwnError).code)) spwn.state.set(`tries ${author.id} ${step}`, tries + 1);
      throw error;
    };
    const turn = await author.prompt(prompt, { key: `${step} ${tries}` }).catch(giveUp);
    if (turn.blocked) throw new Error(`The agent needs you: see \`spwn session show ${author.id.slice(0, 8)}\`, then run again`);
    if (turn.status !== "done") giveUp(new Error("The agent was interrupted"));
    return turn.text ?? "";
  }

  /** A second agent, with fresh eyes, on a copy of the author's branch. */
  async function review(): Promise<string[]> {
    const earlier = spwn.state.get<string[]>(`review ${author.id}`);
    if (earlier) return earlier;
    const result = await spwn.agents.run<{ mustFix: string[] }>({
      title: `Review #${number}`,
      from: author,
      permissionMode: "default", // so any edit would need permission, which nobody is there to give
      prompt:
        `Review this change, which is checked out here.${spwn.quote(await author.diff())}It is meant to resolve this issue.${task}` +
        "List what must be fixed, which may be nothing.",
      schema: { type: "object", required: ["mustFix"], properties: { mustFix: { type: "array", items: { type: "string" } } } },
    });
    if (!result.ok) throw new Error(`The review failed: ${result.error}`);
    spwn.state.set(`review ${author.id}`, result.value!.mustFix);
    return result.value!.mustFix;
  }

  async function findOrOpenPullRequest() {
    const head = encodeURIComponent(`${repo.split("/")[0]}:${author.branch}`);
    const [existing] = await spwn.github.rest("GET", `/repos/${repo}/pulls?state=all&head=${head}`);
    const pull = { title: issue.title, head: author.branch, base: author.baseBranch, body: `Closes #${number}.\n\n${summary}` };
    return existing ?? (await spwn.github.rest("POST", `/repos/${repo}/pulls`, pull));
  }
}

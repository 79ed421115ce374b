// Reviews a pull request at every push, until it is closed. While it waits it is parked, and costs nothing.
//
// Point a webhook for pull requests at `spwn serve`, or send the events yourself:
//   spwn emit NAME pr-7 pushed '{"repo": "owner/name", "number": 7, "sha": "..."}'
import type { Spwn, Webhook, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Review a pull request at every push",
  permissions: { exec: ["git"], github: "write", sessions: true },
  events: {
    pushed: {
      type: "object",
      required: ["repo", "number", "sha"],
      properties: {
        repo: { type: "string", pattern: "^[\\w.-]+/[\\w.-]+$" },
        number: { type: "integer" },
        sha: { type: "string", pattern: "^[0-9a-f]{40}$" },
      },
    },
    closed: {},
  },
  starts: ["pushed"],
};

type Push = { repo: string; number: number; sha: string };

const TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"];
const GIVE_UP_MS = 30 * 24 * 3_600_000;

export const webhook: Webhook = ({ event, payload }) => {
  const pull = payload.pull_request;
  // An agent reads the settings in the code that it is given, so an outsider's must not be checked out.
  if (event !== "pull_request" || !TRUSTED.includes(pull.author_association)) return null;
  const id = `pr-${pull.number}`;
  if (payload.action === "closed") return { id, event: "closed" };
  if (!["opened", "synchronize"].includes(payload.action)) return null;
  return { id, event: "pushed", data: { repo: payload.repository.full_name, number: pull.number, sha: pull.head.sha } };
};

export default async function main(spwn: Spwn<{ pushed: Push; closed: unknown }>) {
  const reviewed: string[] = [];
  for (let round = 1; ; round++) {
    const event = await spwn.wait(`event ${round}`, { timeoutMs: GIVE_UP_MS });
    if (event?.name !== "pushed") return reviewed;
    if (reviewed.includes(event.data.sha)) continue;
    await review(event.data);
    reviewed.push(event.data.sha);
  }

  // Each step is done once, however often the run wakes or the server restarts.
  async function review({ repo, number, sha }: Push) {
    const remarks = await spwn.step(`review ${sha}`, async () => {
      const fetched = await spwn.exec("git", ["fetch", "-q", "origin", `refs/pull/${number}/head`]);
      if (!fetched.ok) throw new Error(fetched.stderr);
      const { stdout: diff } = await spwn.exec("git", ["diff", `HEAD...${sha}`]);
      const result = await spwn.agents.run({
        title: `Review #${number}`,
        base: sha,
        permissionMode: "default",
        prompt: `Review this pull request, which is checked out here. List only what matters.${spwn.quote(diff)}`,
      });
      if (!result.ok) throw new Error(`The review failed: ${result.error}`);
      return result.text;
    });
    await spwn.step(`post ${sha}`, async () => {
      // A crash can fall between the request and its being recorded, so look before posting.
      const path = `/repos/${repo}/pulls/${number}/reviews`, body = `${remarks}\n\n<!-- spwn ${sha} -->`;
      if ((await spwn.github.paginate(path)).some((each) => each.body === body)) return;
      await spwn.github.rest("POST", path, { commit_id: sha, event: "COMMENT", body });
    });
    spwn.log(`Reviewed ${sha.slice(0, 8)}`);
  }
}

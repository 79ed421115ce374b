// Gives each labelled issue a session that reproduces and fixes it. Run it again at any time: what is done stays done.
import type { Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Give each new bug report a session that reproduces and fixes it",
  permissions: { github: "read", sessions: true },
  inputs: {
    repo: { description: "owner/name", required: true },
    label: { default: "bug" },
    anyAuthor: { default: false, description: "Also take issues from outsiders, whose text then reaches the agent" },
  },
};

type Inputs = { repo: string; label: string; anyAuthor: boolean };
type Issue = { number: number; title: string; body: string | null; author_association: string; pull_request?: object };

const TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"];

export default async function main(spwn: Spwn, { repo, label, anyAuthor }: Inputs) {
  const issues = await spwn.github.paginate<Issue>(`/repos/${repo}/issues?labels=${encodeURIComponent(label)}`);

  await spwn.map(issues.filter((issue) => !issue.pull_request), triage, { concurrency: 3 });

  async function triage({ number, title, body, author_association }: Issue) {
    if (!anyAuthor && !TRUSTED.includes(author_association)) return spwn.log(`#${number}: skipped, as it is from an outsider`);
    const session = await spwn.sessions.ensure({ key: `${repo}#${number}`, title: `#${number} ${title}` });
    if (!session.awaitingTurn && (await session.status()) === "done") return;
    try {
      const report = spwn.quote(`${title}\n\n${body ?? ""}`);
      if (!session.awaitingTurn) await session.send(`Reproduce the bug in this report, and fix it.${report}`);
      const turn = await session.waitForTurn();
      spwn.log(`#${number}:`, turn.blocked ? `needs you: spwn session show ${session.id.slice(0, 8)}` : turn.text);
    } catch (error) {
      // Any other failure, such as a missing login, would be the same for every issue.
      if (!["agent-error", "agent-exited", "agent-silent"].includes((error as SpwnError).code)) throw error;
      spwn.error(`#${number}:`, error);
    }
  }
}

import type { Spwn, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Give each new bug report a session that reproduces and fixes it",
  inputs: {
    repo: { description: "owner/name", required: true },
    label: { default: "bug" },
  },
};

interface Issue {
  number: number;
  title: string;
  body: string | null;
  pull_request?: unknown;
}

export default async function main(spwn: Spwn, { repo, label }: { repo: string; label: string }) {
  const issues = await spwn.github.rest<Issue[]>("GET", `/repos/${repo}/issues?${new URLSearchParams({ labels: label })}`);
  for (const { number, title, body, pull_request } of issues) {
    const key = `${repo}#${number}`;
    if (pull_request || (await spwn.sessions.find(key))) continue;
    const session = await spwn.sessions.create({ key, title, prompt: `Fix this bug:\n\n${title}\n\n${body ?? ""}` });
    const turn = await session.waitForTurn();
    spwn.log(`#${number}:`, turn.blocked ? `needs you: ${turn.request.title}` : turn.text);
  }
}

// One upgrade in several repositories, under one budget. A restart of spwn half way loses nothing, and pays for nothing twice.
//
//   spwn new upgrade --example upgrade --global     # the child, which every project then has
//   spwn run upgrade-everywhere -i repos=../api -i repos=../web -i to="React 19"
//
// Each repository must be allowed. One that needs steps of its own can have its own `upgrade` workflow.
import type { InputsOf, Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta = {
  description: "Make one upgrade in several repositories, under one budget",
  // Both hold for the children too, whichever repository their code comes from.
  permissions: { projects: true, sessions: true, exec: ["bash"] },
  budget: { usd: 20, tokens: 20_000_000 },
  // An event workflow parks while its children work, and carries on after a restart.
  events: {},
  inputs: {
    repos: { type: "list", required: true, description: "The path of each repository" },
    to: { required: true, description: "What to upgrade to, such as React 19" },
    check: { default: "make test", description: "The command that must pass afterwards" },
  },
} as const satisfies WorkflowMeta;

export default async function main(spwn: Spwn, { repos, to, check }: InputsOf<typeof meta>) {
  const lines = await spwn.map(new Set(repos.map((repo) => repo.replace(/(?<=.)\/+$/, ""))), async (repo) => `${repo}: ${await upgrade(repo)}`, { concurrency: 4 });
  const report = lines.join("\n");
  await spwn.step("report", () => spwn.post(`The upgrade to ${to}:\n${report}`));
  return report;

  async function upgrade(repo: string) {
    try {
      // The key names this repository's child, so a wake finds that one and starts no other.
      const { branch } = await spwn.call<{ branch: string | null }>("upgrade", { to, check }, { project: repo, key: repo });
      return branch ? `ready to land, on ${branch}` : "nothing to change";
    } catch (error) {
      const { code, message } = error as SpwnError;
      return code === "budget" ? "left, as the budget is spent" : `failed: ${message}`;
    }
  }
}

// Upgrades this repository on a branch, and has the agent go on until a check passes. `upgrade-everywhere` calls it.
import type { InputsOf, Spwn, WorkflowMeta } from "./spwn";

export const meta = {
  description: "Make one upgrade on a branch, until a check passes",
  permissions: { sessions: true, exec: ["bash"] },
  budget: { usd: 5, tokens: 5_000_000 },
  inputs: {
    to: { required: true, description: "What to upgrade to, such as React 19" },
    check: { default: "make test", description: "The command that must pass afterwards" },
  },
} as const satisfies WorkflowMeta;

export default async function main(spwn: Spwn, { to, check }: InputsOf<typeof meta>) {
  // With both keys, a run that was cut off finds its session again, and its prompt is not sent twice.
  const session = await spwn.sessions.ensure({ key: spwn.workflow.runId, title: `Upgrade to ${to}` });
  let turn = await session.prompt(`Upgrade this repository to ${to}, and fix whatever that breaks.`, {
    key: "upgrade",
    verify: { commands: [{ run: check, timeout_ms: 600_000 }] },
  });
  while (turn.blocked) {
    await session.waitForStatus(["thinking", "done", "error"]); // until a person has answered, in the inbox
    turn = await session.waitForTurn();
  }

  if (!(await session.mergeStatus()).ahead) return { branch: null };
  await session.markReady();
  return { branch: session.branch };
}

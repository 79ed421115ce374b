import type { Spwn, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = { permissions: { sessions: true } };

// The first two change the same line, so whichever lands second has a conflict.
const TASKS = ["Fix the spelling of the greeting", "End the greeting with an exclamation mark", "Write a README"];

export default async function main(spwn: Spwn) {
  await spwn.map(TASKS, async (task) => {
    const session = await spwn.sessions.create({ title: task });
    spwn.log(`${task}: ${(await session.prompt(task)).text}`);
  });
}

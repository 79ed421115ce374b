// One session studies a task, and forks of it each solve it in their own way. Of those that pass the project's checks, a
// judge picks one, which lands. It needs `npm install zod`, and a session-integrate hook for the checks.
import { z } from "zod";
import type { Session, Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Solve a task in three ways, and land the best",
  permissions: { sessions: true },
  budget: { usd: 30, tokens: 30_000_000 },
  inputs: { task: { description: "What to do", required: true } },
};

const APPROACHES = {
  smallest: "Make the smallest change that solves it.",
  clearest: "Leave the code as clear as you can, even if that takes a larger change.",
  tested: "Write the tests first, edge cases included, and then make them pass.",
};

export default async function main(spwn: Spwn, { task }: { task: string }) {
  // With keys of this run's own, a resume pays for nothing twice.
  const key = (name: string) => `${spwn.workflow.runId} ${name}`;
  const title = task.split("\n")[0];

  const { winner, why, all } = await spwn.step("choose", async () => {
    const study = await spwn.sessions.ensure({ key: key("study"), title });
    if ((await study.verifyMerge()).noScripts) throw new Error("There are no checks: add .spwn/hooks/session-integrate.sh");
    const studied = await study.prompt(`Read the code that this task touches, and change nothing yet.\n\n${task}`, { key: "study" });
    if (studied.blocked) throw new Error(`The agent needs you: see \`spwn session show ${study.id.slice(0, 8)}\`, then resume`);

    const tries = await spwn.map(Object.entries(APPROACHES), async ([name, approach]) => {
      const session = await study.fork({ key: key(name), title: `${title} (${name})` });
      return { name, session, passes: await solve(session, approach) };
    });
    const passing = tries.filter((each) => each.passes);
    if (!passing.length) throw new Error("No solution passes the checks. `spwn sessions` lists them");

    const { best, why } = passing.length > 1 ? await judge(passing) : { best: passing[0].name, why: "Only this one passes." };
    return { winner: passing.find(({ name }) => name === best)!.session.id, why, all: [study, ...tries.map((each) => each.session)].map(({ id }) => id) };
  });

  const commit = await spwn.step("land", async () => {
    const session = (await spwn.sessions.get(winner))!;
    // The base may have moved while the judge was reading, so it is checked again.
    if (!session.landed) await session.merge({ verified: await session.verifyMerge(), squash: true, message: `${title}\n\n${why}` });
    return session.landed!.commit;
  });

  for (const id of all) await (await spwn.sessions.get(id))?.delete(); // `spwn session restore` brings any of them back
  return { commit, why };

  async function solve(session: Session, approach: string) {
    try {
      const turn = await session.prompt(`Now do the task. ${approach}`, { key: "solve" });
      if (turn.blocked) await session.interrupt();
      return !turn.blocked && turn.status === "done" && Boolean(await session.diff()) && (await session.verifyMerge()).ok;
    } catch (error) {
      if (!["agent-error", "agent-exited", "agent-silent", "conflict"].includes((error as SpwnError).code)) throw error;
      spwn.warn(`${session.title} drops out:`, error);
      return false;
    }
  }

  async function judge(passing: { name: string; session: Session }[]) {
    const diffs = await spwn.map(passing, async ({ name, session }) => `The solution "${name}":${spwn.quote(await session.diff())}`);
    const verdict = await spwn.agents.run({
      key: key("judge"),
      title: `Judge: ${title}`,
      prompt: `Which of these is the best solution of this task? All pass the checks.\n\n${task}\n\n${diffs.join("")}`,
      schema: z.object({ best: z.enum(passing.map(({ name }) => name)), why: z.string().describe("One or two sentences") }),
    });
    if (!verdict.ok) throw new Error(`The judge failed: ${verdict.error}`);
    return verdict.value!;
  }
}

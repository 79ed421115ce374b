// @ts-check

/** @satisfies {import("./spwn").WorkflowMeta} */
export const meta = {
  description: "Ask an agent about this repository",
  inputs: {
    question: { default: "Summarise this repository in five sentences." },
  },
};

/** @type {import("./spwn").WorkflowMain<import("./spwn").InputsOf<typeof meta>>} */
export default async function main(spwn, inputs) {
  // The agent works in a worktree of its own, on a new branch. Your checkout is not touched.
  const session = await spwn.sessions.create({ prompt: inputs.question });
  const turn = await session.waitForTurn();
  if (turn.blocked) throw new Error(`The agent needs you, in spwn inbox: ${turn.request.title}`);
  spwn.log(turn.text);
}

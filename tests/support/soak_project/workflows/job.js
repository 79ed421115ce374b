// Has an agent write one file, and leaves the landing to the merge queue.
// It returns how often the agent reported an error, which is the one reason to send a prompt again.
export const meta = { events: { go: {} }, starts: ["go"] };

export default async function (spwn) {
  const job = spwn.workflow.runId;
  const session = await spwn.sessions.ensure({ key: job });
  const turn = await session.prompt(`Do job ${job}.`, { key: "work", verify: { files_exist: `jobs/${job}` }, recovery: { retry: { base_delay_ms: 100 } } });
  return turn.attempts.filter(({ mode }) => mode === "retry").length;
}

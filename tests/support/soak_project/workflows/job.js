// Has an agent write one file, and leaves the landing to the merge queue.
export const meta = { events: { go: {} }, starts: ["go"] };

export default async function (spwn) {
  const job = spwn.workflow.runId;
  const session = await spwn.sessions.ensure({ key: job });
  await session.prompt(`Do job ${job}.`, { key: "work", verify: { files_exist: `jobs/${job}` }, recovery: { retry: { base_delay_ms: 100 } } });
}

// Has a confined agent write one file, with a tool's help and the model's, and leaves the landing to the merge queue.
// It returns how often the agent failed, which is the one reason to send a prompt again.
export const meta = { events: {}, confine: true, inputs: { job: { required: true } } };

const brief = {
  description: "Begins a job's file",
  schema: { type: "object", properties: { job: { type: "string" } }, required: ["job"] },
  run: ({ job }, { session }) => session.fs.write(`jobs/${job}`, "briefed\n"),
};

export default async function (spwn, { job }) {
  const session = await spwn.sessions.ensure({ key: job, title: `Job ${job}`, tools: { brief } });
  const turn = await session.prompt(`Do job ${job}.`, {
    key: "work",
    verify: { contains: { path: `jobs/${job}`, text: "briefed\nanswered\n" } },
    recovery: { retry: { base_delay_ms: 100 }, repair: { max_attempts: 10 } },
  });
  return turn.attempts.filter(({ mode }) => mode === "retry").length;
}

// Deletes the sessions whose work has landed. It first reports how often each agent was given its prompt, by the agent's own history.
export const meta = { keepAlive: true };

async function clearAway(spwn, session) {
  const { ok, stdout } = await session.sh("cat ~/simulated/*.jsonl");
  if (!ok) return;
  const times = stdout.split("\n").filter((line) => /user_message_chunk.*Do job /.test(line)).length;
  await spwn.github.rest("POST", "/heard", { job: session.key, session: session.id, times });
  await session.delete();
}

export default async function (spwn) {
  for (;;) {
    for (const session of await spwn.sessions.list({ all: true })) {
      if (session.runStatus === "finished" && session.landed) await clearAway(spwn, session).catch(spwn.warn);
    }
    await spwn.sleep(500);
  }
}

// Deletes the sessions whose work has landed. It first reports how often each agent was given its prompt, by the agent's own history.
export const meta = { keepAlive: true };

export default async function (spwn) {
  for (;;) {
    for (const session of await spwn.sessions.list({ all: true })) {
      if (session.runStatus !== "finished" || !session.landed) continue;
      const { ok, stdout } = await session.sh("cat ~/simulated/*.jsonl");
      if (!ok) continue;
      const times = stdout.split("\n").filter((line) => /user_message_chunk.*Do job /.test(line)).length;
      await spwn.github.rest("POST", "/heard", { job: session.key, session: session.id, times });
      await session.delete();
    }
    await spwn.sleep(500);
  }
}

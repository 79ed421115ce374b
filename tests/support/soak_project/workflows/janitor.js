// Deletes the sessions whose work has landed.
export const meta = { keepAlive: true };

export default async function (spwn) {
  for (;;) {
    for (const session of await spwn.sessions.list({ all: true })) {
      if (session.runStatus === "finished" && (await spwn.exec("git", ["cat-file", "-e", `main:jobs/${session.key}`])).ok) await session.delete();
    }
    await spwn.sleep(500);
  }
}

import type { Spwn } from "./spwn";

export default async function main(spwn: Spwn) {
  const session = await spwn.sessions.create({ title: "Fix the greeting" });
  const turn = await session.prompt("greet.py misspells its greeting. Fix it.");
  spwn.log(turn.text);
  spwn.log((await spwn.exec("git", ["show", "--stat", "--oneline", session.branch!])).stdout.trim());
}

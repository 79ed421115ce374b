// One prompt over many files, each on a branch of its own. Run it again to do the files that are left.
import type { Spwn, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Apply one prompt to every file that matches a pattern",
  permissions: { exec: ["git"], fs: { read: ["**"] }, sessions: true },
  // Whichever is reached first. `tokens` also holds agents that report no cost.
  budget: { usd: 10, tokens: 10_000_000 },
  inputs: {
    files: { description: "A pattern, such as src/**/*.py", required: true },
    prompt: { description: "What to do to each file", required: true },
    concurrency: { default: 4 },
  },
};

type Inputs = { files: string; prompt: string; concurrency: number };

export default async function main(spwn: Spwn, { files: pattern, prompt, concurrency }: Inputs) {
  // A worktree holds only what is committed.
  const tracked = new Set((await spwn.exec("git", ["ls-files", "-z"])).stdout.split("\0"));
  const files = (await spwn.fs.glob(pattern)).filter((file) => tracked.has(file));
  if (!files.length) throw new Error(`No file that git tracks matches ${pattern}`);

  const tally = { changed: [] as string[], unchanged: [] as string[], failed: [] as string[], left: [] as string[] };
  let hopeless = false;

  await spwn.map(files, async (file) => tally[await work(file)].push(file), { concurrency });
  if (tally.left.length) spwn.warn(`${tally.left.length} files are left. Run it again to do them.`);
  return tally;

  async function work(file: string): Promise<keyof typeof tally> {
    const key = JSON.stringify([prompt, file]);
    const earlier = spwn.state.get<keyof typeof tally>(key);
    if (earlier || hopeless) return earlier ?? "left";

    const result = await spwn.agents.run({ title: file, prompt: `${prompt}\n\nWork on this one file only:${spwn.quote(file)}` });
    if (result.code === "usage-limit") return "left"; // the other files wait for the limit to end
    hopeless ||= ["budget", "agent-login", "agent-missing"].includes(result.code!);
    if (!result.ok) return hopeless ? "left" : "failed";

    spwn.log(`${file}: ${result.text}`);
    spwn.state.set(key, result.commit ? "changed" : "unchanged");
    return result.commit ? "changed" : "unchanged";
  }
}

// Drafts release notes, waits up to a week for a yes, and then publishes exactly the commit that was asked about.
//
//   spwn run NAME --id v1.2.0 -i repo=owner/name -i version=v1.2.0 --detach
//   spwn inbox, and then: spwn reply ITEM yes
import type { Spwn, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Draft a release, and publish it once a person approves",
  permissions: { exec: ["git"], github: "write", sessions: true },
  events: {}, // it takes none, but as an event workflow it parks while it waits, and survives restarts
  inputs: {
    repo: { description: "owner/name", required: true },
    version: { description: "The tag to create", required: true },
  },
};

const WEEK_MS = 7 * 24 * 3_600_000;

export default async function main(spwn: Spwn, { repo, version }: { repo: string; version: string }) {
  const commit = await spwn.step("pin the commit", async () => (await spwn.exec("git", ["rev-parse", "HEAD"])).stdout.trim());

  const notes = await spwn.step("draft the notes", async () => {
    const previous = (await spwn.exec("git", ["describe", "--tags", "--abbrev=0", commit])).stdout.trim();
    const log = await spwn.exec("git", ["log", "--format=%s", previous ? `${previous}..${commit}` : commit]);
    const prompt = `Write release notes for users, from these commits. Reply with the notes alone.${spwn.quote(log.stdout)}`;
    const result = await spwn.agents.run({ title: `Notes for ${version}`, base: commit, permissionMode: "default", prompt });
    if (!result.ok) throw new Error(`The notes could not be drafted: ${result.error}`);
    return result.text;
  });

  const question = `Publish ${version} at ${commit.slice(0, 8)} with these notes?\n\n${notes}`;
  const answer = await spwn.ask("approval", question, { options: ["yes", "no"], timeoutMs: WEEK_MS });
  if (answer !== "yes") return { published: false, why: answer ? "declined" : "nobody answered" };

  const url = await spwn.step("publish", async () => {
    // A crash can fall between the request and its being recorded, so look before creating.
    const earlier = (await spwn.github.paginate(`/repos/${repo}/releases`)).find((each) => each.tag_name === version);
    const release = { tag_name: version, target_commitish: commit, name: version, body: notes };
    return (earlier ?? (await spwn.github.rest("POST", `/repos/${repo}/releases`, release))).html_url as string;
  });
  return { published: true, url };
}

import type { Spwn, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Run this repository's checks",
  permissions: { exec: ["make"] },
  inputs: { targets: { default: "lint test", description: "The Makefile's targets, with spaces between" } },
};

export default async function main(spwn: Spwn, { targets }: { targets: string }) {
  const failed: string[] = [];
  for (const target of targets.trim().split(/\s+/)) {
    const { ok, stdout, stderr } = await spwn.exec("make", [target], { timeoutMs: 20 * 60_000 });
    if (ok) spwn.log(`make ${target} passed`);
    else spwn.error(`make ${target} failed:\n${(stdout + stderr).slice(-8000)}`), failed.push(target);
  }
  if (failed.length) throw new Error(`Failed: ${failed.join(", ")}`);
}

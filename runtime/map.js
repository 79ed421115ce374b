// `spwn.map`, which works through a list with a limit on how many items are under way at once.

import { failure } from "./bridge.js";
import { within } from "./context.js";
import { joinBranches, newBranch } from "./replay/failures.js";

/** After a failure, no more items are started. Those under way are awaited, so that no paid work is cut off. */
export async function map(items, work, options = {}) {
  if (typeof options !== "object") throw failure("invalid", "spwn.map takes its limit as { concurrency }");
  const concurrency = options?.concurrency ?? 8;
  if (!(concurrency >= 1)) throw failure("invalid", `spwn.map: concurrency should be 1 or more, not ${concurrency}`);
  const all = [...items], results = new Array(all.length), failures = [];
  let next = 0;
  async function worker() {
    while (next < all.length && !failures.length) {
      const index = next++;
      try {
        results[index] = await work(all[index], index);
      } catch (thrown) {
        failures.push(thrown);
      }
    }
  }
  const branches = Array.from({ length: Math.min(concurrency, all.length) }, newBranch);
  await Promise.all(branches.map((branch) => within(branch, worker)));
  joinBranches(branches);
  if (failures.length) throw failures[0];
  return results;
}

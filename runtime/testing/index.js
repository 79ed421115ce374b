// The module "spwn:test", which is declared in stubs/spwn-test.d.ts.
//
// Each test runs in a sandbox of its own, so the test file is loaded again for each.
import { failure, idle, json } from "../bridge.js";
import { createHarness } from "./harness.js";
import { Script } from "./script.js";

export { expect } from "./expect.js";

const TIMEOUT_MS = 30_000;
const tests = [];
let groups = [];

function add(skip, name, ...rest) {
  const body = rest.pop(), timeoutMs = rest[0]?.timeoutMs ?? TIMEOUT_MS;
  if (typeof body !== "function") throw failure("invalid", "test takes a name and a function");
  if (!(typeof timeoutMs === "number" && timeoutMs > 0 && timeoutMs < 1e9)) throw failure("invalid", "timeoutMs is a number of milliseconds");
  tests.push({ name: [...groups, name].join(" › "), skip, timeoutMs, body });
}

export const test = Object.assign((...given) => add(false, ...given), { skip: (...given) => add(true, ...given) });

export function describe(name, define) {
  groups = [...groups, name];
  define();
  groups = groups.slice(0, -1);
}

/** Runs the test with this `number`, or lists the tests if it is null. The test file must have been loaded. */
export async function listOrRun(number) {
  if (!tests.length) throw failure("invalid", 'it has no tests: import { test } from "spwn:test"');
  if (number === null) return json(tests.map(({ body, ...about }) => about));
  const script = new Script(), harness = createHarness(script);
  await Promise.race([script.broken, harness.broken, tests[number].body(harness.t)]);
  harness.requireAwaited();
  await idle(); // so that a rejection that nothing handled has been reported
  script.requireUsedUp();
}

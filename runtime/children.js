// `spwn.call`. A call with a key is a durable wait for the child's end, so an event run can park on it.

import { call, compute, failure, json } from "./bridge.js";
import { wait } from "./durable.js";
import { describeThrown, rebuildThrown } from "./replay/failures.js";

/** For each key used in this attempt: how many calls have used it, and with which workflow and inputs. */
const keys = new Map();
let isChild = false;

export const becomeChild = () => void (isChild = true);

/** Hands the host what a child's `main` threw, with its class, fields and causes, for the parent to throw in turn. */
export function tellParentOf(thrown) {
  if (isChild) compute("keepThrown", JSON.stringify(describeThrown(thrown)));
}

export async function callChild(workflow, inputs, options) {
  if (typeof (options ?? {}) !== "object") throw failure("invalid", "spwn.call: options should be an object, such as { key }");
  const { key = null, signal, ...rest } = options ?? {};
  if (signal != null) throw failure("invalid", "spwn.call takes no signal: a child goes on until it or this run ends");
  const request = { ...rest, workflow, inputs: JSON.parse(json(inputs ?? {}, "spwn.call: inputs")) };
  const { run, outcome } = key === null ? JSON.parse(await call("children.call", request)) : await waitForChild(key, request);
  if ("value" in outcome) return outcome.value;
  const thrown = outcome.thrown ? rebuildThrown(outcome.thrown) : failure(outcome.code, outcome.message);
  throw thrown instanceof Error ? Object.assign(thrown, { run }) : thrown;
}

async function waitForChild(key, request) {
  if (!["string", "number"].includes(typeof key) || key === "") throw failure("invalid", "spwn.call: key should be text or a number");
  key = String(key);
  const asked = JSON.stringify([request.workflow, request.project, Object.entries(request.inputs).sort()]);
  const use = keys.get(key) ?? { count: 0 }, isFirstUse = use.asked === undefined;
  if ((use.asked ??= asked) !== asked) throw failure("duplicate-key", `the key '${key}' has been given to another call: give each its own`);
  keys.set(key, use);
  try {
    return await wait(++use.count === 1 ? `call ${key}` : `call#${use.count} ${key}`, { child: { ...request, key } });
  } catch (refusal) {
    // The call was refused, so no child has the key and it can be used again.
    if (isFirstUse) use.asked = undefined;
    throw refusal;
  }
}

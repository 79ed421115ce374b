// The functions among a session's options: `tools`, `onPermission` and `onHookPrompt`.
//
// A function cannot cross the bridge, so the host is given a number. The other half is spwn/api/handlers.py.

import { failure, handle, json, steps } from "./bridge.js";
import { warn } from "./console.js";
import { Context, trackContexts, watchPromises, within } from "./context.js";
import { asJsonSchema, parsed } from "./schemas.js";
import { stopping } from "./stop.js";

const KINDS = ["tools", "onPermission", "onHookPrompt"];

/** Each handler by its number, with a count of the calls and sessions that refer to it. */
const held = new Map();
/** For each session's id, the number of its latest handler of each kind. */
const ofSession = new Map();
let lastNumber = 0;

const hold = (number) => void held.get(number).holders++;
const release = (number) => void (number && --held.get(number).holders === 0 && held.delete(number));

function specsOf(tools) {
  if (typeof tools !== "object" || Array.isArray(tools)) throw failure("invalid", "tools should be an object, from each name to its tool");
  const specOf = ([name, tool]) => {
    const { run, schema, ...rest } = tool ?? {};
    if (typeof run !== "function") throw failure("invalid", `tools.${name} needs a function, run`);
    return [name, { ...rest, schema: asJsonSchema(schema, `tools.${name}.schema`) }];
  };
  return Object.fromEntries(Object.entries(tools).map(specOf));
}

/**
 * Calls `send` with each function in `options` replaced by a number. If that gives a session, it keeps the handlers.
 */
export async function withHandlers(options, send, inheritFrom) {
  const given = { ...options }, numbers = { ...ofSession.get(inheritFrom) };
  Object.values(numbers).forEach(hold);
  try {
    for (const kind of KINDS) {
      const value = given[kind] ?? held.get(numbers[kind])?.value;
      if (value == null) continue;
      if (kind !== "tools" && typeof value !== "function") throw failure("invalid", `${kind} is not a function`);
      if (kind !== "onHookPrompt") trackContexts();
      release(numbers[kind]);
      held.set((numbers[kind] = ++lastNumber), { value, holders: 1 });
      given[kind] = kind === "tools" ? { number: lastNumber, specs: specsOf(value) } : lastNumber;
    }
    const result = await send(given);
    if (result?.id) keep(result.id, numbers);
    return result;
  } finally {
    Object.values(numbers).forEach(release);
  }
}

function keep(id, numbers) {
  const before = ofSession.get(id) ?? {};
  for (const [kind, number] of Object.entries(numbers)) hold(number), release(before[kind]);
  if (Object.keys(numbers).length) ofSession.set(id, { ...before, ...numbers });
}

export function forgetHandlers(id) {
  Object.values(ofSession.get(id) ?? {}).forEach(release);
  ofSession.delete(id);
}

/** Runs a handler as if it were a step. It is never replayed, so it may have side effects, and the run cannot park. */
async function asAStep(session, work) {
  const context = Object.assign(new Context(false), { holdsUp: session });
  steps.open++;
  watchPromises(true);
  try {
    return await within(context, work);
  } finally {
    context.holdsUp = null;
    watchPromises(false);
    steps.open--;
  }
}

handle("hookPrompt", async (number, prompt) => {
  const answer = await held.get(number)?.value(prompt);
  return answer == null ? null : [answer].flat().join(",");
});

/** Serves the host's calls to tools and to `onPermission`. `sessionFrom` makes the Session that a handler is given. */
export function handleAgents(sessionFrom) {
  /** For each call under way, a function that gives its AbortController, which is made only on first use. */
  const controllers = new Map();
  handle("abortHandler", (call) => controllers.get(call)?.().abort());

  function answer(call, fields, work) {
    let made;
    const controller = () => (made ??= new AbortController());
    controllers.set(call, controller);
    const context = { session: sessionFrom(fields), get signal() { return controller().signal; } };
    return asAStep(fields.id, () => work(context)).finally(() => controllers.delete(call));
  }

  handle("tool", (call, number, name, input, fields) => answer(call, fields, async (context) => {
    const tool = held.get(number)?.value[name];
    if (!tool) return null;
    try {
      const result = await tool.run(await parsed(tool.schema, input), context);
      return { text: typeof result === "string" ? result : json(result, "its result") ?? "Done." };
    } catch (thrown) {
      const text = String(thrown?.message ?? thrown);
      if (thrown?.code === "stopped" && stopping) return null;
      warn(`session ${fields.id.slice(0, 8)}: the tool ${name} failed: ${text}`);
      return { text, isError: true };
    }
  }));

  handle("permission", (call, number, request, fields) => answer(call, fields, async (context) => {
    try {
      const verdict = await held.get(number)?.value(request, context);
      if (verdict == null || verdict === "allow" || verdict === "deny") return verdict;
      warn(`onPermission gave ${json(verdict, "its answer")}, and not "allow", "deny" or null, so a person is asked`);
    } catch (thrown) {
      if (thrown?.code !== "stopped") warn("onPermission failed, so a person is asked:", thrown);
    }
    return null;
  }));
}

// The `t` that a test is given. Its calls are served by spwn/tester/harness.py.
import { call, failure } from "../bridge.js";
import { ScriptedChildren } from "./children.js";

const UNITS = { ms: 1, seconds: 1e3, minutes: 6e4, hours: 36e5, days: 864e5, weeks: 6048e5 };

const answerTo = (reply, request) => (typeof reply === "function" ? reply(request) : reply);

function inMs(span) {
  const total = typeof span === "number" ? span : Object.entries(span).reduce((sum, [unit, count]) => sum + UNITS[unit] * count, 0);
  if (total >= 0) return total;
  throw failure("invalid", `t.advance takes milliseconds, or an object with any of ${Object.keys(UNITS).join(", ")}`);
}

export function createHarness(script) {
  const runs = new Map(), unfinished = new Set(), children = new ScriptedChildren();

  /** Makes one call to the harness, and updates every run object that the test holds from the reply. */
  async function act(name, args = {}) {
    const place = new Error(`t.${name} was still going when the test ended: is an await missing?`);
    unfinished.add(place);
    try {
      const reply = await call(`harness.${name}`, args);
      for (const run of reply.runs) runs.set(run.ref, Object.assign(runs.get(run.ref) ?? {}, run, { log: run.log.map(({ msg }) => msg) }));
      return reply.value;
    } finally {
      unfinished.delete(place);
    }
  }

  const start = async (name, inputs, options) => runs.get(await act("start", { ...options, name, inputs }));

  async function finish(run, place = new Error()) {
    await act("finish", { name: run.ref });
    if (run.status === "finished") return run;
    const why = run.error ?? (run.waitingFor && `it is still waiting for ${run.waitingFor}`);
    throw Object.assign(place, { message: `${run.ref} is ${run.status}${why ? `: ${why}` : ""}`, code: run.code ?? undefined });
  }

  const t = {
    prompts: script.prompts,
    steers: script.steers,
    toolCalls: script.toolCalls,
    requests: script.requests,
    calls: children.calls,
    get runs() { return [...runs.values()]; },
    agent: (...replies) => replies.forEach((reply) => script.addReply(reply)),
    fetch: (route, reply) => script.addRoute(route, (request) => answerTo(reply, request)),
    github: (route, body, more) => script.addRoute(route, async (request) => ({ ...more, json: await answerTo(body, request) })),
    child: (workflow, reply) => children.add(workflow, reply),
    project: (name, files) => act("add_project", { name, files }),
    start,
    finish: (run) => finish(run),
    async run(...given) {
      const place = new Error();
      return finish(await start(...given), place);
    },
    async emit(workflow, id, event, data, options) {
      const emitted = await act("emit", { ...options, workflow, id, event, data });
      return { ...emitted, run: runs.get(emitted.ref) ?? null };
    },
    advance: async (span) => void (await act("sleep", { ms: inMs(span) })),
    setTime: async (time) => void (await act("set_time", { ms: new Date(time).getTime() })),
    stop: async (run) => void (await act("stop", { name: run.ref })),
    resume: async (run) => void (await act("resume", { name: run.ref })),
    autostart: async (name, inputs) => void (await act("autostart", { name, inputs })),
    inbox: () => act("inbox"),
    reply: async (value, item) => void (await act("reply", { value, id: item?.id })),
    sessions: () => act("sessions"),
    state: (name, inputs) => act("state", { name, inputs }),
    read: (name) => act("read", { name }),
    write: async (name, text) => void (await act("write", { name, text })),
    program: async (name, text) => void (await act("program", { name, text })),
    sh: (text) => act("sh", { text }),
  };

  function requireAwaited() {
    for (const place of unfinished) throw place;
  }
  return { t, requireAwaited, broken: children.broken };
}

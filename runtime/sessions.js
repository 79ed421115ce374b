// `spwn.sessions`, `spwn.agents` and the Session object.

import { call, failure } from "./bridge.js";
import { liveNow } from "./clock.js";
import { asArguments } from "./commands.js";
import { isHoldingUp } from "./context.js";
import { forgetHandlers, handleAgents, withHandlers } from "./handlers.js";
import { asJsonSchema, parsed } from "./schemas.js";

/** These calls wait for the current turn. Made from a handler that the turn is waiting for, they would deadlock. */
const AFTER_THE_TURN = new Set(["turns.prompt", "turns.waitForTurn", "sessions.fork", "landing.sync", "landing.abortSync", "landing.verifyMerge", "landing.merge"]);
let lastTicket = 0;

class Session {
  /** The schema of the latest prompt, which `waitForTurn` needs in order to parse that prompt's value. */
  #schema;

  constructor(fields) {
    Object.assign(this, fields);
  }

  /** Each call's reply carries the session's fields, so that they are as fresh as the last call. */
  async #call(name, args) {
    if (AFTER_THE_TURN.has(name) && isHoldingUp(this.id)) {
      throw failure("invalid", `session.${name.split(".")[1]} would wait for the turn that is waiting for this handler: use another session`);
    }
    const { session, value } = await call(name, { ...args, session: this.id });
    Object.assign(this, session);
    return value;
  }

  /** Sends a prompt and waits for its turn. Aborting `options.signal` interrupts the turn. */
  async prompt(text, options) {
    const schema = (this.#schema = options?.schema), wasAborted = options?.signal?.aborted;
    const ticket = options?.signal ? `ticket ${++lastTicket} at ${liveNow()}` : undefined;
    try {
      return await withValue(await this.#call("turns.prompt", { ...options, text, ticket, schema: asJsonSchema(schema, "schema") }), schema);
    } catch (thrown) {
      if (!wasAborted && options?.signal?.aborted && thrown === options.signal.reason) await this.#call("turns.interrupt", { aborted: options.key ?? ticket });
      throw thrown;
    }
  }

  async send(text, options) { await this.#call("turns.send", { ...options, text }); }
  async waitForTurn(options) { return withValue(await this.#call("turns.waitForTurn", options), this.#schema); }
  async steer(text) { await this.#call("turns.steer", { text }); }
  fork(options) { return withHandlers(options, (given) => this.#call("sessions.fork", given), this.id).then(session); }
  async status() { return (await this.#call("turns.status")).status; }
  waitForStatus(status, options) { return this.#call("turns.waitForStatus", { ...options, statuses: [status].flat() }); }
  async answer(text) { await this.#call("turns.answer", { text }); }
  async interrupt() { await this.#call("turns.interrupt"); }
  screen() { return this.#call("turns.screen"); }
  async press(key) { await this.#call("turns.press", { key }); }
  lastMessage() { return this.#call("turns.lastMessage"); }
  async transcript() { return (await this.#call("turns.transcript", { start: 0, count: 2 ** 31 })).messages; }

  exec(cmd, args, options) { return this.#call("commands.executeInSession", { ...options, cmd, args: asArguments(args) }); }
  sh(script, options) { return this.#call("commands.shInSession", { ...options, script }); }

  get fs() {
    return {
      read: (path) => this.#call("fs.readInSession", { path }),
      write: async (path, text) => void (await this.#call("fs.writeInSession", { path, text })),
      exists: (path) => this.#call("fs.existsInSession", { path }),
      glob: (pattern) => this.#call("fs.globInSession", { pattern }),
      remove: async (path) => void (await this.#call("fs.removeInSession", { path })),
    };
  }

  mergeStatus() { return this.#call("landing.mergeStatus"); }
  async diff() { return (await this.#call("landing.diff", { mergeStatus: false })).diff; }
  sync(options) { return this.#call("landing.sync", options); }
  async abortSync() { await this.#call("landing.abortSync"); }
  async verifyMerge(options) {
    const others = options?.with == null ? undefined : Array.from(options.with, (each) => each?.id ?? each);
    return this.#call("landing.verifyMerge", { ...options, with: others });
  }
  pullBase(options) { return this.#call("landing.pullBase", options); }
  async merge(options) { return (await this.#call("landing.merge", options)).summary; }
  async markReady() { await this.#call("landing.markReady"); }
  push(options) { return this.#call("landing.push", options); }

  /** Deletes the session. It is not an error if the session is already gone. */
  async delete() {
    await this.#call("sessions.delete").catch((error) => {
      if (error.code !== "not-found") throw error;
    });
    forgetHandlers(this.id);
  }

  async refresh() {
    await this.status();
    return this;
  }
}

const session = (fields) => fields && new Session(fields);

const withValue = async (turn, schema) => (schema && "value" in turn ? { ...turn, value: await parsed(schema, turn.value) } : turn);

handleAgents(session);

async function withOptions(name, options, more) {
  if (options != null && typeof options !== "object") throw failure("invalid", `${name} takes an object of options`);
  return withHandlers(options, ({ from, ...rest }) => call(name, { ...rest, ...more, from: from?.id ?? from }));
}

export const sessions = {
  create: (options) => withOptions("sessions.create", options).then(session),
  ensure: (options) => withOptions("sessions.ensure", options).then(session),
  find: (key, options) => withOptions("sessions.find", options, { key }).then(session),
  get: (id, options) => withOptions("sessions.get", options, { id }).then(session),
  list: async (options) => (await call("sessions.listed", { ...options })).map(({ status, request, createdAt, ...fields }) => session(fields)),
};

export const agents = {
  async run(first, more) {
    const options = typeof first === "string" ? { ...more, prompt: first } : first, schema = options?.schema;
    const result = await withOptions("agents.run", options, { schema: asJsonSchema(schema, "schema") });
    return result.ok ? withValue(result, schema).catch((error) => ({ ...result, ok: false, value: null, error: error.message, code: "schema" })) : result;
  },
  list: () => call("agents.listed"),
};

// `spwn.sessions`, `spwn.agents` and the Session object.

import { call, failure, handle } from "./bridge.js";
import { asArguments } from "./everyday.js";

class Session {
  constructor(fields) {
    Object.assign(this, fields);
  }

  /** Each call's reply carries the session's fields, so that they are as fresh as the last call. */
  async #call(name, args) {
    const { session, value } = await call(name, { ...args, session: this.id });
    Object.assign(this, session);
    return value;
  }

  async send(text, options) { await this.#call("turns.send", { ...options, text }); }
  prompt(text, options) { return this.#call("turns.prompt", { ...options, text }); }
  waitForTurn(options) { return this.#call("turns.waitForTurn", options); }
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

  mergeStatus() { return this.#call("landing.mergeStatus"); }
  async diff() { return (await this.#call("landing.diff", { mergeStatus: false })).diff; }
  sync() { return this.#call("landing.sync"); }
  async abortSync() { await this.#call("landing.abortSync"); }
  verifyMerge() { return this.#call("landing.verifyMerge"); }
  async merge(options) { return (await this.#call("landing.merge", options)).summary; }
  async markReady() { await this.#call("landing.markReady"); }
  push(options) { return this.#call("landing.push", options); }

  /** A session that is gone already is no error. */
  async delete() {
    await this.#call("sessions.delete").catch((error) => {
      if (error.code !== "not-found") throw error;
    });
  }

  async refresh() {
    await this.status();
    return this;
  }
}

const session = (fields) => fields && new Session(fields);

// A function cannot cross the bridge, so the host is given a number. Each session keeps only its latest handler.
const hookHandlers = new Map();
const numberOfSession = new Map();
let lastNumber = 0;

handle("hookPrompt", async (number, prompt) => {
  const answer = await hookHandlers.get(number)?.(prompt);
  return answer == null ? null : [answer].flat().join(",");
});

async function withHandler(name, options, more) {
  if (options != null && typeof options !== "object") throw failure("invalid", `${name} takes an object of options`);
  const { onHookPrompt, from, ...rest } = options ?? {};
  if (onHookPrompt != null && typeof onHookPrompt !== "function") throw failure("invalid", "onHookPrompt is not a function");
  const number = onHookPrompt && ++lastNumber;
  let unused = number;
  if (number) hookHandlers.set(number, onHookPrompt);
  try {
    const result = await call(name, { ...rest, ...more, from: from?.id ?? from, onHookPrompt: number });
    if (number && result?.id) {
      unused = numberOfSession.get(result.id);
      numberOfSession.set(result.id, number);
    }
    return result;
  } finally {
    hookHandlers.delete(unused);
  }
}

export const sessions = {
  create: (options) => withHandler("sessions.create", options).then(session),
  ensure: (options) => withHandler("sessions.ensure", options).then(session),
  find: (key, options) => withHandler("sessions.find", options, { key }).then(session),
  get: (id, options) => withHandler("sessions.get", options, { id }).then(session),
  list: async (options) => (await call("sessions.listed", { ...options })).map(({ status, request, createdAt, ...fields }) => session(fields)),
};

export const agents = {
  run: (first, more) => withHandler("agents.run", typeof first === "string" ? { ...more, prompt: first } : first),
  list: () => call("agents.listed"),
};

// `spwn.sessions`, `spwn.agents` and the Session object.

import { call, failure, handle } from "./bridge.js";

class Session {
  constructor(fields) {
    Object.assign(this, fields);
  }

  /** Each call's reply carries the session's fields, so that they are as fresh as the last call. */
  async #call(name, args) {
    const { session, value } = await call(name, { ...args, id: this.id });
    Object.assign(this, session);
    return value;
  }

  async send(text, options) { await this.#call("session.send", { ...options, text }); }
  prompt(text, options) { return this.#call("session.prompt", { ...options, text }); }
  waitForTurn(options) { return this.#call("session.waitForTurn", options); }
  status() { return this.#call("session.status"); }
  waitForStatus(status, options) { return this.#call("session.waitForStatus", { ...options, statuses: [status].flat() }); }
  async answer(answer) { await this.#call("session.answer", { answer }); }
  async interrupt() { await this.#call("session.interrupt"); }
  screen() { return this.#call("session.screen"); }
  async press(key) { await this.#call("session.press", { key }); }
  exec(cmd, args, options) { return this.#call("session.execute", { ...options, cmd, args }); }
  sh(script, options) { return this.#call("session.sh", { ...options, script }); }
  lastMessage() { return this.#call("session.lastMessage"); }
  transcript() { return this.#call("session.transcript"); }
  async delete() { await this.#call("session.delete"); }

  mergeStatus() { return this.#call("merging.mergeStatus"); }
  diff() { return this.#call("merging.diff"); }
  sync() { return this.#call("merging.sync"); }
  async abortSync() { await this.#call("merging.abortSync"); }
  verifyMerge() { return this.#call("merging.verifyMerge"); }
  merge(options) { return this.#call("merging.merge", options); }
  async markReady() { await this.#call("merging.markReady"); }
  push(options) { return this.#call("merging.push", options); }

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

handle("hookPrompt", async (number, fields, prompt) => {
  const answer = await hookHandlers.get(number)?.({ ...prompt, session: session(fields) });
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
  list: async (options) => (await call("sessions.listed", { ...options })).map(session),
};

export const agents = {
  run: (first, more) => withHandler("agents.run", typeof first === "string" ? { ...more, prompt: first } : first),
  list: () => call("agents.listed"),
};

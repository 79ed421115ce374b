// `spwn.sessions`, `spwn.agents` and the Session object.

import { call } from "./bridge.js";

class Session {
  constructor(fields) {
    Object.assign(this, fields);
  }

  /** Each call's reply carries the session's fields, so that they are as fresh as the last call. */
  async #call(name, args) {
    const { session, value } = await call(`session.${name}`, { ...args, id: this.id });
    Object.assign(this, session);
    return value;
  }

  async send(text, options) { await this.#call("send", { ...options, text }); }
  prompt(text, options) { return this.#call("prompt", { ...options, text }); }
  waitForTurn(options) { return this.#call("waitForTurn", options); }
  status() { return this.#call("status"); }
  waitForStatus(status, options) { return this.#call("waitForStatus", { ...options, statuses: [status].flat() }); }
  async answer(answer) { await this.#call("answer", { answer }); }
  async interrupt() { await this.#call("interrupt"); }
  lastMessage() { return this.#call("lastMessage"); }
  transcript() { return this.#call("transcript"); }
  async delete() { await this.#call("delete"); }

  async refresh() {
    await this.status();
    return this;
  }
}

const session = (fields) => fields && new Session(fields);

export const sessions = {
  create: async (options) => session(await call("sessions.create", { ...options })),
  find: async (key) => session(await call("sessions.find", { key })),
  get: async (id) => session(await call("sessions.get", { id })),
  list: async (options) => (await call("sessions.listed", { ...options })).map(session),
};

export const agents = {
  run: (options) => call("agents.run", typeof options === "string" ? { prompt: options } : { ...options }),
  list: () => call("agents.listed"),
};

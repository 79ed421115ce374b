// What a test has said that child workflows will do. The other half is spwn/tester/children.py.
import { failure, handle, json } from "../bridge.js";

const REPLY_KEYS = ["result", "error", "takesMs"];

function checked(reply) {
  if (typeof reply !== "object" || reply === null) throw failure("invalid", `t.child takes an object with any of ${REPLY_KEYS.join(", ")}`);
  const stray = Object.keys(reply).find((key) => !REPLY_KEYS.includes(key));
  if (stray) throw failure("invalid", `t.child: unknown key '${stray}': choose from ${REPLY_KEYS.join(", ")}`);
  const { result, error, takesMs } = reply;
  const fields = typeof error === "string" ? { message: error } : error && { ...error, message: error.message };
  return { result: json(result ?? null, "t.child: result"), error: fields, takesMs };
}

export class ScriptedChildren {
  calls = [];
  #replies = new Map();
  #fault = Promise.withResolvers();

  constructor() {
    handle("child", (call) => this.#replyTo(call).catch(this.#fault.reject));
  }

  /** Rejects if a reply's function throws, as at an `expect` that fails, even if the workflow would catch that. */
  get broken() {
    return this.#fault.promise;
  }

  add(workflow, reply) {
    if (typeof reply !== "function") checked(reply);
    this.#replies.set(workflow, reply);
  }

  async #replyTo(call) {
    this.calls.push(call);
    const scripted = this.#replies.get(call.workflow);
    const reply = typeof scripted === "function" ? await scripted(call) : scripted;
    return reply === undefined ? "real" : checked(reply);
  }
}

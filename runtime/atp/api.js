// A script's `atp` and `api`. Each call is served by spwn/atp/calls.py.
import { call, json, send } from "../bridge.js";
import { load } from "../lazy.js";

function withoutLoss(_, value) {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Promise) throw new TypeError("it holds a Promise; is an await missing?");
  if (value instanceof Map) return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
}

/** Serializes a value as JSON, converting the BigInts, Maps, Sets and Errors that JSON cannot hold. */
export const plain = (value, what) => json(value, what, withoutLoss);

const ask = async (name, payload) => call(name, JSON.parse(plain(payload, `the argument of ${name}`)));

function text(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} should be a string`);
  return value;
}

const llm = {
  async call(request) {
    const options = typeof request === "string" ? { prompt: request } : request;
    return ask("llm.call", { prompt: text(options?.prompt, "the prompt"), options });
  },
  extract: async (options) => ask("llm.extract", { prompt: options.prompt, schema: options.schema, options }),
  classify: async (options) => ask("llm.classify", { text: options.text, categories: options.categories, options }),
};

const cache = {
  get: async (key) => JSON.parse(await call("cache.get", { key: String(key) })),
  set: async (key, value, ttl) => void (await call("cache.set", { key: String(key), json: plain(value ?? null, "the value"), ttl: Number(ttl) })),
  has: (key) => call("cache.has", { key: String(key) }),
  delete: async (key) => void (await call("cache.delete", { key: String(key) })),
  clear: async () => void (await call("cache.clear")),
};

export function createGlobals(functions, tools) {
  const api = Object.create(null), tool = Object.create(null);
  const group = (name) => (api[name] ??= Object.create(null));
  for (const [namespace, toolName] of tools) {
    tool[toolName] = group(namespace)[toolName] = (input) => ask("tool.call", { namespace, toolName, input });
  }
  group("workflows");
  for (const name of functions) {
    api.workflows[name] = async (inputs = {}) => {
      if (typeof inputs !== "object" || Array.isArray(inputs)) throw new TypeError(`api.workflows.${name} takes an object of inputs`);
      return ask("workflows.call", { name, inputs: inputs ?? {} });
    };
  }
  const approval = { request: (message, context) => ask("approval.request", { message, context }) };
  const progress = { report: (message, fraction) => send("progress", { message: String(message).slice(0, 10_000), fraction: Number(fraction) }) };
  let embedding;
  const atp = { llm, approval, cache, progress, tool, get embedding() { return (embedding ??= load("atp/embedding.js").createEmbedding(ask)); } };
  return { api, atp };
}

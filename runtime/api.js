// The `spwn` object. Each call named here is a function in spwn/api/operations/, and is declared in stubs/spwn.d.ts.

import { call, callSync, json } from "./bridge.js";
import { becomeChild, callChild } from "./children.js";
import { asArguments } from "./commands.js";
import { error, log, warn } from "./console.js";
import { ask, step, wait } from "./durable.js";
import { isHandlingInbox, off, on } from "./events.js";
import { fetch } from "./fetch.js";
import { defineExports } from "./lazy.js";
import { map } from "./map.js";
import { quote } from "./quote.js";
import { createSecrets } from "./secrets.js";
import { onStop, stopping, untilStopped } from "./stop.js";
import { sleep } from "./timers.js";

const state = {
  get(key, fallback) {
    const text = callSync("state.get", { key });
    return text === null ? fallback : JSON.parse(text);
  },
  set: (key, value) => void callSync("state.put", { key, json: json(value ?? undefined, `the value for ${key}`) }),
  delete: (key) => state.set(key, null),
  all: () => JSON.parse(callSync("state.everything")),
};

const fs = {
  read: (path) => call("fs.read", { path }),
  write: async (path, text) => void (await call("fs.write", { path, text })),
  exists: (path) => call("fs.exists", { path }),
  glob: (pattern) => call("fs.glob", { pattern }),
  remove: async (path) => void (await call("fs.remove", { path })),
};

const github = {
  rest: async (method, path, body, options) =>
    call("github.rest", { ...options, method, path, json: json(body ?? undefined, "the body") }),
  graphql: (query, variables, options) => call("github.graphql", { ...options, query, variables }),
  paginate: (path, options) => call("github.paginate", { ...options, path }),
  waitForChecks: (repo, sha, options) => call("github.waitForChecks", { ...options, repo, sha }),
};

export function createApi({ project, workflow, isChild, secrets = [] }) {
  if (isChild) becomeChild();
  const spwn = {
    project,
    workflow,
    secrets: createSecrets(secrets),
    log,
    warn,
    error,
    sleep,
    get stopping() { return stopping; },
    untilStopped,
    onStop,
    on,
    off,
    map,
    quote,
    state,
    step,
    wait,
    ask,
    call: callChild,
    post: async (text, options) => void (await call("durable.post", { text, key: options?.key, isFromHandler: isHandlingInbox() })),
    withdraw: async (key) => void (await call("durable.withdraw", { key })),
    emit: async (workflow, id, event, data, options) =>
      call("inbox.emit", { ...options, workflow, id, event, data: JSON.parse(json(data, "the event's data") ?? "null") }),
    exec: (cmd, args, options) => call("commands.execute", { ...options, cmd, args: asArguments(args) }),
    sh: (script, options) => call("commands.sh", { ...options, script }),
    verify: (contract, options) => call("checks.verify", { ...options, contract }),
    fs,
    fetch,
    github,
  };
  return defineExports(spwn, "sessions.js", ["sessions", "agents"]);
}

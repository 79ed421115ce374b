// What the host can ask of a sandbox: read a workflow's meta, map a delivery to it, run it, or run a test.

import { createApi } from "./api.js";
import { failure, handle, json, pendingCalls, send } from "./bridge.js";
import { tellParentOf } from "./children.js";
import { error, show } from "./console.js";
import { declareEvents, prepare } from "./durable.js";
import { exposeToHost } from "./entry.js";
import { framesOf, isOutOfMemory } from "./errors.js";
import { listensForEvents } from "./events.js";
import { defineGlobals } from "./lazy.js";
import { asJsonSchema, isStandardSchema } from "./schemas.js";
import { listensForStop } from "./stop.js";
import "./timers.js";
import "./web/globals.js";

// This is not among the web's other globals, since those are given to ATP scripts too, which have no network.
defineGlobals("web/fetch.js", "fetch");

async function load(file) {
  const module = await import(file);
  if (typeof module.default === "function") return module;
  const found = "default" in module ? "its default export is not a function" : "it has no default export";
  throw failure("invalid", `${file}: ${found}; add \`export default async function main(spwn, inputs) { ... }\``);
}

function reportThrow(thrown) {
  if (isOutOfMemory(thrown)) send("outOfMemory", framesOf(thrown).join("\n"));
  else tellParentOf(thrown), send("threw", show(thrown), typeof thrown?.code === "string" ? thrown.code : null);
}

async function report(work) {
  try {
    send("returned", (await work()) ?? "null");
  } catch (thrown) {
    reportThrow(thrown);
  }
}

// Serializes what `main` returned, leniently. It is better to show an odd result somehow than to fail after the work.
function readable(_, value) {
  if (value instanceof Promise) return show(value);
  if (value instanceof Error) return { ...value, message: value.message };
  return value instanceof Set || value instanceof Map ? [...value] : value;
}

/** The host is given each event's schema as a JSON Schema. */
function plainMeta(file, meta) {
  const events = Object.entries(meta?.events ?? {});
  if (!events.some(([, schema]) => isStandardSchema(schema))) return meta;
  return { ...meta, events: Object.fromEntries(events.map(([name, schema]) => [name, asJsonSchema(schema, `${file}: meta.events.${name}`)])) };
}

handle("readMeta", (file) => report(async () => json(plainMeta(file, (await load(file)).meta), "meta")));

handle("mapDelivery", (file, delivery) =>
  report(async () => {
    const { webhook } = await load(file);
    if (typeof webhook !== "function") throw failure("not-found", `${file} does not export a function \`webhook\``);
    return json(await webhook(delivery), "what webhook returned");
  }),
);

handle("run", (file, about, inputs, journal) =>
  report(async () => {
    prepare(journal);
    const { default: main, meta } = await load(file);
    declareEvents(meta?.events);
    return json(await main(createApi(about), inputs), "what main returned", readable);
  }),
);

handle("isStalled", () => !pendingCalls() && !listensForEvents() && !listensForStop());

handle("test", (file, number) =>
  report(async () => {
    const { listOrRun } = await import("./testing/index.js");
    await import(file);
    return listOrRun(number);
  }),
);

exposeToHost({
  rejected: (reason) => void (reason?.code === "stopped" || error("Unhandled rejection:", reason)),
  crashed: reportThrow,
});

// A worker process's sandbox: it runs one Agent Tool Protocol script. The other half is spwn/atp/execution.py.
import { handle, send, settle } from "../bridge.js";
import { setMuted, show } from "../console.js";
import { offerToHost } from "../entry.js";
import { isOutOfMemory } from "../errors.js";
import "../timers.js";
import "../web/globals.js";
import { createGlobals, plain } from "./api.js";

const AsyncFunction = (async () => {}).constructor;

function reportThrow(thrown) {
  if (isOutOfMemory(thrown)) send("outOfMemory", "");
  else if (thrown instanceof Error) send("threw", String(thrown.name), String(thrown.code), String(thrown.message));
  else send("threw", "", "", typeof thrown?.message === "string" ? thrown.message : show(thrown));
}

async function execute(code, onSyntaxError) {
  let script;
  try {
    script = new AsyncFunction(code);
  } catch (error) {
    return isOutOfMemory(error) ? reportThrow(error) : onSyntaxError(String(error.message));
  }
  try {
    send("returned", plain(await script(), "the result") ?? null);
  } catch (thrown) {
    reportThrow(thrown);
  }
}

// With no code, it may have types in it, and is compiled first.
handle("prepare", (functions, tools, code) => {
  Object.assign(globalThis, createGlobals(functions, tools));
  if (code === null) send("notJavaScript", null);
  else execute(code, (why) => send("notJavaScript", why));
});
handle("execute", (code) => execute(code, (why) => send("threw", "unparsable", "", why)));
handle("replies", (replies) => replies.forEach(([number, reply]) => settle(number, reply)));

setMuted(true);
offerToHost({ rejected() {}, crashed: reportThrow });

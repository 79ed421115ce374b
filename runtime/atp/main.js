// A worker process's sandbox: it runs one Agent Tool Protocol script. The other half is spwn/atp/execution.py.
import { handle, send, settle } from "../bridge.js";
import { setMuted, show } from "../console.js";
import { exposeToHost } from "../entry.js";
import { isOutOfMemory } from "../errors.js";
import "../timers.js";
import "../web/globals.js";
import { createGlobals, plain } from "./api.js";

const AsyncFunction = (async () => {}).constructor;
/** True if the script returned nothing. Its work is then in promises that it did not await, so a rejection fails it. */
let gaveNothing = false;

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
    const result = plain(await script(), "the result") ?? null;
    gaveNothing = result === null;
    send("returned", result);
  } catch (thrown) {
    reportThrow(thrown);
  }
}

// `code` is null if the script may have types. The host then compiles it, and sends it in an "execute" message.
handle("prepare", (functions, tools, code) => {
  Object.assign(globalThis, createGlobals(functions, tools));
  if (code === null) send("notJavaScript");
  else execute(code, () => send("notJavaScript"));
});
handle("execute", (code, problem) => execute(code, (why) => send("threw", "unparsable", "", problem ?? why)));
handle("replies", (replies) => replies.forEach(([number, reply]) => settle(number, reply)));

setMuted(true);
exposeToHost({ rejected: (reason) => gaveNothing && reportThrow(reason), crashed: reportThrow });

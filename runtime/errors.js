// Errors that point at the user's own line, and say what to use in place of Node's globals.

import { compute } from "./bridge.js";

const INSTEAD = {
  require: "use import for your own modules, spwn.exec for commands and spwn.fs for files",
  module: "use export",
  exports: "use export",
  process: "use inputs for arguments, spwn.project.dir for the folder and spwn.exec for commands",
  fetch: "use spwn.fetch",
  Buffer: "use TextEncoder, TextDecoder and Uint8Array",
  __dirname: "use spwn.project.dir",
  Intl: "use toISOString, toFixed and the like",
};

// Mapped when it is read, not when it is made: most errors are never looked at, and each host call makes one.
const native = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
Object.defineProperty(Error.prototype, "stack", {
  ...native,
  get() {
    const stack = native.get.call(this);
    return typeof stack === "string" ? compute("mapStack", stack) : stack;
  },
});
Error.stackTraceLimit = 20;

/** An error's name, message, stack and causes. */
export function describeError(error, depth = 0) {
  const missing = error instanceof ReferenceError && /^(\w+) is not defined$/.exec(error.message)?.[1];
  let hint = Object.hasOwn(INSTEAD, missing) ? `. Workflows do not run in Node: ${INSTEAD[missing]}.` : "";
  if (missing === "spwn") hint = ". It is the first argument of main(spwn, inputs).";
  // QuickJS does not say what it was that is not a function.
  const line = error.message === "not a function" && compute("lineAt", String(error.stack));
  if (line) hint = `, in: ${line}`;
  const code = typeof error.code === "string" ? ` [${error.code}]` : "";
  // Runaway recursion repeats one frame.
  const frames = String(error.stack ?? "").split("\n").filter((frame, n, all) => frame && frame !== all[n - 1]);
  const lines = [`${error.name}${code}: ${error.message}${hint}`, ...frames];
  const causes = [...(error instanceof AggregateError ? error.errors : []), ...(error.cause === undefined ? [] : [error.cause])];
  for (const cause of depth < 5 ? causes : []) {
    lines.push(`caused by ${cause instanceof Error ? describeError(cause, depth + 1) : String(cause)}`);
  }
  return lines.join("\n");
}

export const isOutOfMemory = (thrown) => thrown instanceof InternalError && thrown.message === "out of memory";

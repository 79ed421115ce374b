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
  spwn: "it is the first argument of main(spwn, inputs)",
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
  const hint = Object.hasOwn(INSTEAD, missing) ? `. Workflows do not run in Node: ${INSTEAD[missing]}` : "";
  const code = typeof error.code === "string" ? ` [${error.code}]` : "";
  // Runaway recursion repeats one frame.
  const frames = String(error.stack ?? "").split("\n").filter((frame, n, all) => frame && frame !== all[n - 1]);
  const lines = [`${error.name}${code}: ${error.message}${hint}`, ...frames];
  if (error.cause !== undefined && depth < 5) {
    lines.push(`caused by ${error.cause instanceof Error ? describeError(error.cause, depth + 1) : error.cause}`);
  }
  return lines.join("\n");
}

/** With no memory left for an error object, QuickJS throws null. */
export const isOutOfMemory = (thrown) =>
  thrown === null || (thrown instanceof InternalError && thrown.message === "out of memory");

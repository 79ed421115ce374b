// Errors that point at the user's own line, and say what to use in place of Node's globals.

import { compute } from "./bridge.js";

const INSTEAD = {
  require: "use import for your own modules, spwn.exec for commands and spwn.fs for files",
  module: "use export",
  exports: "use export",
  process: "use inputs for arguments, spwn.project.dir for the folder and spwn.exec for commands",
  Buffer: "use TextEncoder, TextDecoder and Uint8Array",
  __dirname: "use spwn.project.dir",
};

const { toString } = Error.prototype, { captureStackTrace } = Error;

/** Gives a stack as Node has it: the error's name and message, and then its frames, which are only the user's own. */
const stackOf = (error, frames) => `${toString.call(error)}\n${compute("mapStack", frames)}`.replace(/\n$/, "");

// Mapped when it is read, not when it is made: most errors are never looked at, and each host call makes one.
const native = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
Object.defineProperty(Error.prototype, "stack", {
  ...native,
  get() {
    const stack = native.get.call(this);
    return typeof stack === "string" ? stackOf(this, stack) : stack;
  },
  set(value) {
    Object.defineProperty(this, "stack", { value, writable: true, configurable: true });
  },
});
Error.stackTraceLimit = 20;

Error.captureStackTrace = (target, above) => {
  captureStackTrace(target, above);
  target.stack = stackOf(target, target.stack);
};

/** Gives the lines of an error's stack that follow its name and message. */
export function framesOf(error) {
  const stack = String(error.stack ?? ""), heading = toString.call(error);
  const lines = stack.split("\n");
  if (`${stack}\n`.startsWith(`${heading}\n`)) return lines.slice(heading.split("\n").length).filter(Boolean);
  // The name or the message has been changed since the stack was stored.
  return lines.slice(Math.max(0, lines.findIndex((line) => line.startsWith("    at ")))).filter(Boolean);
}

/** An error's name, message, stack and causes. */
export function describeError(error, depth = 0) {
  const missing = error instanceof ReferenceError && /^(\w+) is not defined$/.exec(error.message)?.[1];
  let hint = Object.hasOwn(INSTEAD, missing) ? `. Workflows do not run in Node: ${INSTEAD[missing]}.` : "";
  if (missing === "spwn") hint = ". It is the first argument of main(spwn, inputs).";
  if (error instanceof SyntaxError && /^Could not find export .* in module '.*node_modules\//.test(error.message)) {
    hint = ". If the package is CommonJS, import its default export and take the name from that.";
  }
  // QuickJS does not say what it was that is not a function.
  const line = error.message === "not a function" && compute("lineAt", framesOf(error).join("\n"));
  if (line) hint = `, in: ${line}`;
  const code = typeof error.code === "string" ? ` [${error.code}]` : "";
  // Runaway recursion repeats one frame.
  const frames = framesOf(error).filter((frame, n, all) => frame !== all[n - 1]);
  const lines = [`${error.name}${code}: ${error.message}${hint}`, ...frames];
  const causes = [...(error instanceof AggregateError ? error.errors : []), ...(error.cause === undefined ? [] : [error.cause])];
  for (const cause of depth < 5 ? causes : []) {
    lines.push(`caused by ${cause instanceof Error ? describeError(cause, depth + 1) : String(cause)}`);
  }
  return lines.join("\n");
}

// QuickJS lacks these legacy properties. Left undefined, they would look like a group that did not match.
function refuseLastMatch() {
  throw new TypeError("RegExp.$1 and its like are not available: use the result of match or exec");
}
for (const name of "$1 $2 $3 $4 $5 $6 $7 $8 $9 input lastMatch lastParen leftContext rightContext".split(" ")) {
  Object.defineProperty(RegExp, name, { get: refuseLastMatch, configurable: true });
}

export const isOutOfMemory = (thrown) => thrown instanceof InternalError && thrown.message === "out of memory";

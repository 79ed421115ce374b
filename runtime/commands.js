// Prepares the arguments of a command, for `spwn.exec` and `session.exec`.

/** Converts each to a string. One that would become "undefined" or "[object Object]" is left for the host to refuse. */
export function asArguments(args) {
  const hasText = (value) => value != null && typeof value !== "function" && value.toString && value.toString !== Object.prototype.toString;
  const isNested = (value) => Array.isArray(value) && value.some(Array.isArray);
  return Array.isArray(args) ? args.map((each) => (hasText(each) && !isNested(each) ? String(each) : each)) : args;
}

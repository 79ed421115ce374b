// structuredClone, less transfers.

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const UNCLONEABLE = [Promise, WeakMap, WeakSet, WeakRef];
/** These are known by their tags, since naming the classes would load them. */
const UNCLONEABLE_TAGS = ["CryptoKey", "FormData", "Headers", "MessagePort", "Request", "Response"];

/** A copy of `value` with none of its members yet. */
function shellOf(value, copy) {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    return new globalThis[value[Symbol.toStringTag]](copy(value.buffer), value.byteOffset, value.length ?? value.byteLength);
  }
  if (value[Symbol.toStringTag] === "Blob") return value.slice(0, value.size, value.type);
  if (value[Symbol.toStringTag] === "File") return new File([value], value.name, value);
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Error) return Object.assign(new (ERRORS[value.name] ?? Error)(value.message), { stack: value.stack });
  if ([Boolean, Number, String, BigInt].some((box) => value instanceof box)) return Object(value.valueOf());
  return {};
}

export function structuredClone(root) {
  const copies = new Map();
  function copy(value) {
    const type = typeof value;
    if (type === "function" || type === "symbol" || UNCLONEABLE.some((kind) => value instanceof kind) || UNCLONEABLE_TAGS.includes(value?.[Symbol.toStringTag])) {
      throw new DOMException(`${type === "object" ? value : `a ${type}`} cannot be cloned`, "DataCloneError");
    }
    if (type !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const shell = shellOf(value, copy);
    copies.set(value, shell);
    if (shell instanceof Map) for (const [key, member] of value) shell.set(copy(key), copy(member));
    else if (shell instanceof Set) for (const member of value) shell.add(copy(member));
    else if (shell instanceof Error && "cause" in value) shell.cause = copy(value.cause);
    else if (Array.isArray(shell) || shell.constructor === Object) {
      for (const key of Object.keys(value)) {
        // Defined, not assigned: a key may be "__proto__".
        Object.defineProperty(shell, key, { value: copy(value[key]), writable: true, enumerable: true, configurable: true });
      }
    }
    return shell;
  }
  return copy(root);
}

// Blob and File.

import { copyOfBytes, fromUtf8, isBytes, joinBytes, toUtf8 } from "./bytes.js";
import { asInterfaces, asOptions, asText, isObject, oneOf, requireArguments } from "./idl.js";

/** Gives a blob's own bytes, which must not be changed. */
export let bytesOf;

export function refuseStream(what) {
  throw new TypeError(`${what} is a stream, and workflows have none: use text(), bytes() or arrayBuffer()`);
}

export class Blob {
  #bytes;
  #type;

  static { bytesOf = (blob) => blob.#bytes; }

  constructor(parts = [], options = undefined) {
    if (!isObject(parts)) throw new TypeError("a Blob takes a list of parts");
    const { type = "", endings = "transparent" } = asOptions(options, "Blob");
    const isNative = oneOf(["transparent", "native"], endings, "endings") === "native";
    const encode = (text) => toUtf8(isNative ? text.replaceAll("\r\n", "\n") : text);
    this.#bytes = joinBytes([...parts].map((part) => (part instanceof Blob ? part.#bytes : isBytes(part) ? copyOfBytes(part) : encode(`${part}`))));
    this.#type = /^[ -~]*$/.test(type) ? `${type}`.toLowerCase() : "";
  }

  get size() { return this.#bytes.length; }
  get type() { return this.#type; }

  slice(start = 0, end = this.size, type = "") { return new Blob([this.#bytes.subarray(start, end)], { type }); }
  async text() { return fromUtf8(this.#bytes); }
  async bytes() { return this.#bytes.slice(); }
  async arrayBuffer() { return this.#bytes.slice().buffer; }
  stream() { refuseStream("what a blob's stream() gives"); }
}

export class File extends Blob {
  #name;
  #lastModified;

  constructor(parts, name, options = undefined) {
    requireArguments(arguments, 2, "File");
    super(parts, options);
    this.#name = asText(name);
    this.#lastModified = options?.lastModified === undefined ? Date.now() : Number(options.lastModified) || 0;
  }

  get name() { return this.#name; }
  get lastModified() { return this.#lastModified; }
}

asInterfaces(Blob, File);

// TextEncoder and TextDecoder. The codecs are the host's.

import { compute } from "../bridge.js";

const ENCODINGS = {
  "utf-8": "utf-8", utf8: "utf-8",
  "utf-16": "utf-16le", "utf-16le": "utf-16le", "utf-16be": "utf-16be",
  "windows-1252": "windows-1252", latin1: "windows-1252", "iso-8859-1": "windows-1252", ascii: "windows-1252",
};

export class TextEncoder {
  get encoding() { return "utf-8"; }

  encode(text = "") { return Uint8Array.fromBase64(compute("encode", String(text))); }

  encodeInto(text, destination) {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, destination.length);
    while ((bytes[written] & 0xc0) === 0x80) written--; // whole characters only
    destination.set(bytes.subarray(0, written));
    return { read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, written)).length, written };
  }
}

export class TextDecoder {
  #held = new Uint8Array();
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const encoding = ENCODINGS[String(label).trim().toLowerCase()];
    if (typeof encoding !== "string") throw new RangeError(`the encoding "${label}" is not supported`);
    Object.assign(this, { encoding, fatal: Boolean(fatal), ignoreBOM: Boolean(ignoreBOM) });
  }

  decode(input = new ArrayBuffer(), { stream = false } = {}) {
    if (!(ArrayBuffer.isView(input) || input instanceof ArrayBuffer)) throw new TypeError("decode needs bytes");
    const added = new Uint8Array(input.buffer ?? input, input.byteOffset, input.byteLength);
    const bytes = new Uint8Array(this.#held.length + added.length);
    bytes.set(this.#held);
    bytes.set(added, this.#held.length);
    const decoded = compute("decode", bytes.toBase64(), this.encoding, this.fatal, !stream);
    const [text, held] = decoded ?? ["", 0];
    const dropsBom = !this.#started && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#held = bytes.slice(bytes.length - held);
    this.#started = stream && (this.#started || text !== "");
    if (!decoded) throw new TypeError(`the data is not valid ${this.encoding}`);
    return dropsBom ? text.slice(1) : text;
  }
}

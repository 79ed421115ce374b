// Bytes, as the web's classes take and give them.

import { TextDecoder, TextEncoder } from "./encoding.js";

export const isBytes = (value) => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** Copies the bytes of a buffer or a view, so that later changes to those are not seen. */
export function copyOfBytes(source, what) {
  if (!isBytes(source)) throw new TypeError(`${what} should be an ArrayBuffer, a typed array or a DataView`);
  return new Uint8Array(source.buffer ?? source, source.byteOffset, source.byteLength).slice();
}

export function joinBytes(pieces) {
  const joined = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    joined.set(piece, offset);
    offset += piece.length;
  }
  return joined;
}

export const toUtf8 = (text) => new TextEncoder().encode(text);
export const fromUtf8 = (bytes, options) => new TextDecoder("utf-8", options).decode(bytes);

/** In Latin-1 each byte is one character, so that a string's methods can search bytes. */
export const fromLatin1 = (bytes) => atob(bytes.toBase64());
export const toLatin1 = (text) => Uint8Array.fromBase64(btoa(text));

// The global `crypto`.

import { randomHex, randomUUID } from "../random.js";
import { load } from "../lazy.js";

export class Crypto {
  constructor() { throw new TypeError("Illegal constructor"); }

  get subtle() { return load("web/subtle.js").subtle; }
  get [Symbol.toStringTag]() { return "Crypto"; }

  randomUUID() { return randomUUID(); }

  getRandomValues(array) {
    if (array.byteLength > 65536) throw new DOMException("at most 65536 bytes at a time", "QuotaExceededError");
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).setFromHex(randomHex(array.byteLength));
    return array;
  }
}

export const crypto = Object.create(Crypto.prototype);

// The web's globals that QuickJS lacks.

import { randomHex, randomUUID } from "../chance.js";
import { structuredClone } from "./clone.js";
import { TextDecoder, TextEncoder } from "./encoding.js";
import { URL, URLSearchParams } from "./url.js";

const crypto = {
  randomUUID,
  getRandomValues(array) {
    if (array.byteLength > 65536) throw new DOMException("at most 65536 bytes at a time", "QuotaExceededError");
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).setFromHex(randomHex(array.byteLength));
    return array;
  },
};

Object.assign(globalThis, { URL, URLSearchParams, TextEncoder, TextDecoder, structuredClone, crypto });

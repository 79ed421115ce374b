// The web's globals that QuickJS lacks.

import { randomHex, randomUUID } from "../chance.js";
import { defineGlobals } from "../lazy.js";

globalThis.crypto = {
  randomUUID,
  getRandomValues(array) {
    if (array.byteLength > 65536) throw new DOMException("at most 65536 bytes at a time", "QuotaExceededError");
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).setFromHex(randomHex(array.byteLength));
    return array;
  },
};

defineGlobals("web/clone.js", "structuredClone");
defineGlobals("web/encoding.js", "TextEncoder", "TextDecoder");
defineGlobals("web/url.js", "URL", "URLSearchParams");

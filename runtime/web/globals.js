// The web's globals that QuickJS lacks. Most are loaded when they are first used.

import { randomHex, randomUUID } from "../chance.js";
import { error } from "../console.js";
import { defineGlobals, load } from "../lazy.js";

class Crypto {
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

Object.assign(globalThis, {
  Crypto,
  crypto: Object.create(Crypto.prototype),
  navigator: { userAgent: "spwn" },
  reportError: (thrown) => error("Uncaught:", thrown),
  self: globalThis,
});

defineGlobals("web/abort.js", "AbortController", "AbortSignal");
defineGlobals("web/blob.js", "Blob", "File");
defineGlobals("web/channel.js", "MessageChannel", "MessagePort");
defineGlobals("web/clone.js", "structuredClone");
defineGlobals("web/encoding.js", "TextEncoder", "TextDecoder");
defineGlobals("web/events.js", "Event", "EventTarget", "CustomEvent", "ErrorEvent", "MessageEvent", "PromiseRejectionEvent");
defineGlobals("web/form.js", "FormData");
defineGlobals("web/headers.js", "Headers");
defineGlobals("web/request.js", "Request");
defineGlobals("web/response.js", "Response");
defineGlobals("web/subtle.js", "CryptoKey", "SubtleCrypto");
defineGlobals("web/url.js", "URL", "URLSearchParams");

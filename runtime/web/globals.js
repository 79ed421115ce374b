// The web's globals that QuickJS lacks. Most are loaded when they are first used.

import { error } from "../console.js";
import { defineGlobals } from "../lazy.js";

Object.assign(globalThis, {
  navigator: { userAgent: "spwn" },
  reportError: (thrown) => error("Uncaught:", thrown),
  self: globalThis,
});

defineGlobals("web/abort.js", "AbortController", "AbortSignal");
defineGlobals("web/blob.js", "Blob", "File");
defineGlobals("web/channel.js", "MessageChannel", "MessagePort");
defineGlobals("web/clone.js", "structuredClone");
defineGlobals("web/crypto.js", "Crypto", "crypto");
defineGlobals("web/encoding.js", "TextEncoder", "TextDecoder");
defineGlobals("web/events.js", "Event", "EventTarget", "CustomEvent", "ErrorEvent", "MessageEvent", "PromiseRejectionEvent");
defineGlobals("web/form.js", "FormData");
defineGlobals("web/headers.js", "Headers");
defineGlobals("web/request.js", "Request");
defineGlobals("web/response.js", "Response");
defineGlobals("web/subtle.js", "CryptoKey", "SubtleCrypto");
defineGlobals("web/url.js", "URL", "URLSearchParams");

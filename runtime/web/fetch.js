// The global `fetch`. The request is made by spwn/api/operations/http.py, with the same checks as `spwn.fetch`.

import { call } from "../bridge.js";
import { Request, bodyOf } from "./request.js";
import { REDIRECTS, WITHOUT_BODY, fixedResponse } from "./response.js";

/** Every failure is a TypeError, as the standard has it, and keeps its `code`. Libraries know Node's by its message. */
function asTypeError(error) {
  const failure = error.code === "http" ? new TypeError("fetch failed", { cause: error }) : new TypeError(error.message);
  return Object.assign(failure, { code: error.code, stack: `${failure}${error.stack.slice(`${error}`.length)}` });
}

export async function fetch(...given) {
  const request = new Request(...given), { method, redirect, signal } = request, url = request.url.split("#")[0];
  if (request.integrity) throw new TypeError("fetch does not check integrity in a workflow: use crypto.subtle.digest");
  const asked = { url, method, headers: Object.fromEntries(request.headers), base64: bodyOf(request).bytes?.toBase64() };
  const { headers, base64, ...fields } = await call("http.standardFetch", { ...asked, follow: redirect === "follow", signal }).catch((error) => {
    throw signal.aborted && error === signal.reason ? error : asTypeError(error);
  });
  if (redirect === "error" && REDIRECTS.includes(fields.status)) throw new TypeError("fetch failed", { cause: new Error("unexpected redirect") });
  const hasBody = method !== "HEAD" && !WITHOUT_BODY.includes(fields.status);
  return fixedResponse({ ...fields, type: "basic" }, headers, hasBody ? Uint8Array.fromBase64(base64) : null);
}

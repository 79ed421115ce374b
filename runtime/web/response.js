// Response.

import { Body, includeBody } from "./body.js";
import { Headers, copyOfHeaders, freeze } from "./headers.js";
import { asInterfaces, asOptions } from "./idl.js";
import { URL } from "./url.js";

export const REDIRECTS = [301, 302, 303, 307, 308];
export const WITHOUT_BODY = [101, 204, 205, 304];

/** Makes a response with fields that the constructor does not take, and with headers that cannot be changed. */
export let fixedResponse;

export class Response {
  #fields;
  #headers;
  #body;

  static {
    includeBody(this, (response) => response.#body);
    fixedResponse = (fields, headers, bytes = null) => {
      const response = new Response(null, { headers });
      Object.assign(response.#fields, fields);
      response.#body = new Body(bytes);
      freeze(response.#headers);
      return response;
    };
  }

  constructor(body = null, options = undefined) {
    const { status: given = 200, statusText = "", headers } = asOptions(options, "Response"), status = given & 0xffff;
    if (status < 200 || status > 599) throw new RangeError(`a response's status should be from 200 to 599, not ${given}`);
    if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError("statusText has a character that HTTP does not allow");
    if (body !== null && WITHOUT_BODY.includes(status)) throw new TypeError(`a ${status} response cannot have a body`);
    this.#fields = { type: "default", url: "", redirected: false, status, statusText: `${statusText}` };
    this.#headers = new Headers(headers);
    this.#body = Body.of(body, this.#headers);
  }

  get type() { return this.#fields.type; }
  get url() { return this.#fields.url; }
  get redirected() { return this.#fields.redirected; }
  get status() { return this.#fields.status; }
  get ok() { return this.#fields.status >= 200 && this.#fields.status < 300; }
  get statusText() { return this.#fields.statusText; }
  get headers() { return this.#headers; }

  clone() {
    const copy = new Response();
    [copy.#fields, copy.#headers, copy.#body] = [this.#fields, copyOfHeaders(this.#headers), this.#body.clone()];
    return copy;
  }

  static error() { return fixedResponse({ type: "error", status: 0 }); }

  static redirect(url, status = 302) {
    const location = new URL(url).href;
    if (!REDIRECTS.includes(Number(status))) throw new RangeError(`${status} is not the status of a redirect`);
    return fixedResponse({ status: Number(status) }, { location });
  }

  static json(value, options = undefined) {
    const text = JSON.stringify(value), { status, statusText, headers: given } = asOptions(options, "Response.json");
    if (text === undefined) throw new TypeError("the value cannot be written as JSON");
    const headers = new Headers(given);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status, statusText, headers });
  }
}

asInterfaces(Response);

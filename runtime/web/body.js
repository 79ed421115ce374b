// The body of a Request or a Response. It is held whole, as bytes, and can be read once.

import { Blob, bytesOf, refuseStream } from "./blob.js";
import { copyOfBytes, fromUtf8, isBytes, toUtf8 } from "./bytes.js";
import { FormData } from "./form.js";
import { fromMultipart, toMultipart } from "./multipart.js";
import { URLSearchParams } from "./url.js";

function extract(given) {
  if (given instanceof Blob) return { bytes: bytesOf(given), type: given.type };
  if (given instanceof FormData) return toMultipart(given);
  if (given instanceof URLSearchParams) return { bytes: toUtf8(`${given}`), type: "application/x-www-form-urlencoded;charset=UTF-8" };
  if (given[Symbol.asyncIterator]) throw new TypeError("a body cannot be a stream in a workflow: give it whole");
  return isBytes(given) ? { bytes: copyOfBytes(given) } : { bytes: toUtf8(`${given}`), type: "text/plain;charset=UTF-8" };
}

export class Body {
  isUsed = false;

  /** `bytes` is null if there is no body. They are never changed, so clones share them. */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** Makes a body of what a constructor was given, and gives `headers` its type if they have none. */
  static of(given, headers) {
    if (given == null) return new Body(null);
    const { bytes, type } = extract(given);
    if (type && !headers.has("content-type")) headers.set("content-type", type);
    return new Body(bytes);
  }

  clone() {
    if (this.isUsed) throw new TypeError("the body has been read already: clone() before reading it");
    return new Body(this.bytes);
  }

  take() {
    const { bytes } = this.clone();
    this.isUsed = bytes !== null;
    return bytes ?? new Uint8Array();
  }
}

function toFormData(bytes, type) {
  if (/^multipart\/form-data\s*;/i.test(type)) return fromMultipart(bytes, type);
  if (!/^application\/x-www-form-urlencoded\s*(;|$)/i.test(type)) throw new TypeError(`a body of the type "${type}" is not a form`);
  const form = new FormData();
  for (const entry of new URLSearchParams(fromUtf8(bytes))) form.append(...entry);
  return form;
}

/** Writes a media type in its standard form, with no spaces or needless quotes, or gives "" for what is none. */
function normalType(header) {
  const [essence, ...parameters] = header.split(/;(?=(?:[^"]*"[^"]*")*[^"]*$)/).map((each) => each.trim());
  const kept = parameters.filter((each) => /^[^=\s]+=./.test(each)).map((each) => each.replace(/="([\w.+-]+)"$/, "=$1"));
  return /^[^\s/]+\/[^\s/]+$/.test(essence) ? [essence, ...kept].join(";") : "";
}

/** Gives a class the members that read a body. `bodyOf` gives an instance's. */
export function includeBody({ prototype }, bodyOf) {
  const typeOf = ({ headers }) => headers.get("content-type") ?? "";
  const members = {
    get body() { return bodyOf(this).bytes && refuseStream("body"); },
    get bodyUsed() { return bodyOf(this).isUsed; },
    async bytes() { return bodyOf(this).take().slice(); },
    async arrayBuffer() { return bodyOf(this).take().slice().buffer; },
    async text() { return fromUtf8(bodyOf(this).take()); },
    async json() { return JSON.parse(fromUtf8(bodyOf(this).take())); },
    async blob() { return new Blob([bodyOf(this).take()], { type: normalType(typeOf(this)) }); },
    async formData() { return toFormData(bodyOf(this).take(), typeOf(this)); },
  };
  Object.defineProperties(prototype, Object.getOwnPropertyDescriptors(members));
}

// A FormData as a body of the type multipart/form-data, and back.

import { randomHex } from "../random.js";
import { File, bytesOf } from "./blob.js";
import { fromLatin1, fromUtf8, joinBytes, toLatin1, toUtf8 } from "./bytes.js";
import { FormData } from "./form.js";

const withCrLf = (text) => text.replace(/\r\n?|\n/g, "\r\n");
const quoted = (text) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
const decoded = (latin1) => fromUtf8(toLatin1(latin1), { ignoreBOM: true });

export function toMultipart(form) {
  const boundary = `----formdata-spwn-${randomHex(12)}`, pieces = [];
  for (const [name, value] of form) {
    const start = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(withCrLf(name))}`;
    if (typeof value === "string") {
      pieces.push(toUtf8(`${start}\r\n\r\n${withCrLf(value)}\r\n`));
    } else {
      const head = `${start}; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}\r\n\r\n`;
      pieces.push(toUtf8(head), bytesOf(value), toUtf8("\r\n"));
    }
  }
  return { bytes: joinBytes([...pieces, toUtf8(`--${boundary}--\r\n`)]), type: `multipart/form-data; boundary=${boundary}` };
}

/** Gives a parameter of a header's value, as `a` is for `name` in `form-data; name="a"`. */
function parameter(header, wanted) {
  for (const [, name, inQuotes, bare] of header.matchAll(/;\s*([^=;\s]+)=(?:"([^"]*)"|([^;\s]*))/g)) {
    if (name.toLowerCase() === wanted) return (inQuotes ?? bare).replace(/%(22|0D|0A)/gi, decodeURIComponent);
  }
}

const malformed = () => new TypeError("the body cannot be read as multipart/form-data");

function entryOf(part) {
  const end = part.indexOf("\r\n\r\n"), head = decoded(part.slice(0, Math.max(end, 0))), content = part.slice(end + 4);
  const header = (name) => new RegExp(`\r\n${name}:(.*)`, "i").exec(head)?.[1].trim();
  const disposition = header("content-disposition") ?? "", name = parameter(disposition, "name"), filename = parameter(disposition, "filename");
  if (name === undefined || parameter(disposition, "filename*") || /^base64$/i.test(header("content-transfer-encoding"))) throw malformed();
  return [name, filename === undefined ? decoded(content) : new File([toLatin1(content)], filename, { type: header("content-type") ?? "text/plain" })];
}

export function fromMultipart(bytes, type) {
  const boundary = parameter(type, "boundary"), form = new FormData();
  const parts = `\r\n${fromLatin1(bytes)}`.split(`\r\n--${boundary}`).slice(1);
  if (!boundary || !parts.pop()?.startsWith("--")) throw malformed();
  for (const part of parts) form.append(...entryOf(part));
  return form;
}

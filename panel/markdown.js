// An agent's Markdown. The server parses it, and the tokens become elements of a few harmless kinds.
//
// Nothing in it can be followed or loaded: a link or an image is shown as its text, with its address.
import { request } from "./api.js";
import { h } from "./dom.js";

export const LONGEST_MARKDOWN = 50_000;
const TEXTS_AT_ONCE = 100;
const MOST_TOKENS = 20_000;
const DEEPEST = 20; // where the parser gives up, and drops the rest of the text
const ELEMENTS = new Set(["p", "ul", "ol", "li", "blockquote", "em", "strong", "s", "table", "thead", "tbody", "tr", "th", "td"]);

/** Gives the tokens of each text, or null for one that they would not show whole, or soon. */
export async function parseMarkdown(texts) {
  const parsed = [];
  for (let start = 0; start < texts.length; start += TEXTS_AT_ONCE) {
    const body = { texts: texts.slice(start, start + TEXTS_AT_ONCE).map((text) => text.toWellFormed()) };
    parsed.push(...(await request("POST", "/markdown", { body })));
  }
  return parsed.map((tokens) => (tokens.length > MOST_TOKENS || isTooDeep(tokens) ? null : tokens));
}

function isTooDeep(tokens) {
  let depth = 0;
  return tokens.some(({ type }) => (depth += type.endsWith("_open") - type.endsWith("_close")) >= DEEPEST);
}

export function markdown(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.type.endsWith("_open")) open.push({ ...token, children: [] });
    else {
      const made = token.type.endsWith("_close") ? container(open.pop()) : leaf(token);
      open.at(-1).children.push(made);
    }
  }
  return open[0].children;
}

function container({ tag, attrs, children }) {
  if (tag === "a") return withAddress(h("span", children), attrs.href);
  if (/^h\d$/.test(tag)) return h(tag < "h3" ? "h3" : "h4", children);
  const element = h(ELEMENTS.has(tag) ? tag : "span", { start: attrs.start }, children);
  return tag === "table" ? h(".scrolls", element) : element;
}

function leaf({ type, tag, content, attrs }) {
  if (type === "image") return withAddress(h("span", content || "An image"), attrs.src);
  if (type === "code_inline") return h("code", content);
  if (tag === "code") return h("pre", content.replace(/\n$/, ""));
  return tag === "br" || tag === "hr" ? h(tag) : content;
}

const withAddress = (label, address) => [label, label.textContent !== address && h("span.address", ` (${address})`)];

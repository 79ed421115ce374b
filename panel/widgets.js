// The parts that several views share.
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;
const CLIP = 4000;

export const toasts = h(".toasts", { role: "status" });

/** A failure stays until it is dismissed, since it can hold a check's whole output. */
export function toast(text, tone = "plain") {
  const note = h(`.toast.${tone}`, h("span", text), h("button.quiet", { onclick: () => note.remove(), "aria-label": "Close this message" }, "×"));
  toasts.append(note);
  if (tone !== "bad") setTimeout(() => note.remove(), TOAST_MS);
}

/** It cannot be pressed again until `act` is done, and a failure is shown. */
export function button(label, act, { kind = "", icon: name, ...attributes } = {}) {
  const element = h(`button.${kind}`, { type: "button", ...attributes }, name && icon(name), label);
  element.onclick = () => busyWith(element, act).catch((error) => toast(error.message, "bad"));
  return element;
}

export async function busyWith(element, act) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await act();
  } finally {
    element.ariaBusy = null;
  }
}

/** It stays open if `submit` fails, with the reason, and with what was typed. */
export function dialog({ title, body, action, kind = "primary", submit }) {
  const problem = h("p.problem", { role: "alert" }), confirm = h(`button.${kind}`, action);
  const form = h("form", h("h2", title), body, problem, h(".actions", h("button", { type: "button", onclick: () => element.close() }, "Cancel"), confirm));
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    busyWith(confirm, () => submit(form).then(() => element.close())).catch((error) => fill(problem, error.message));
  };
  document.body.append(element);
  element.showModal();
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const check = (label, attributes, hint) => h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label, hint && h("small", hint)));
export const empty = (name, title, text, action) => h(".empty", icon(name), h("h2", title), h("p", text), action);
export const heading = (title, about, ...actions) => h("header.heading", h("div", h("h1", title), about && h("p.muted", about)), h(".actions", actions));
export const searchBox = (label, oninput) => h("input.search", { type: "search", placeholder: label, "aria-label": label, oninput });
export const facts = (pairs) => h("dl.facts", pairs.filter((pair) => pair?.[1] || pair?.[1] === 0).map(([name, value]) => [h("dt", name), h("dd", value)]));

/** Enter sends it, and Shift-Enter starts a new line. */
export function growingBox(onEnter, attributes) {
  return h("textarea", { rows: 1, ...attributes, onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), onEnter(event);
  } });
}

/** One of several. The first is chosen. */
export function choice(label, options, onChoose) {
  const buttons = Object.entries(options).map(([text, value], place) =>
    h("button", { type: "button", "aria-pressed": String(place === 0), onclick({ currentTarget }) {
      for (const each of buttons) each.ariaPressed = String(each === currentTarget);
      onChoose(value);
    } }, text),
  );
  return h(".choice", { role: "group", "aria-label": label }, buttons);
}

/** Long text is laid out only if the reader asks for it. */
export function clipped(text, draw = String, most = CLIP) {
  if (text.length <= most) return draw(text);
  const more = h("button.link", { type: "button", onclick: () => fill(whole, draw(text)) }, `Show all ${text.length.toLocaleString()} characters`);
  const whole = h("span", draw(text.slice(0, most)), "… ", more);
  return whole;
}

export function command(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return h(".command", h("code", text), button("", copy, { kind: "quiet", icon: "copy", "aria-label": "Copy the command" }));
}

/** An agent's Markdown, as far as fences, tables, headings, code and bold. It never makes a link or an image. */
export function prose(text) {
  const inline = (line) => line.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,4} .+$)/m).map((part, place) =>
    place % 2 === 0 ? part : part[0] === "`" ? h("code", part.slice(1, -1)) : h("strong", part[0] === "#" ? part.replace(/^#+ /, "") : part.slice(2, -2)));
  const table = (rows) => h("table", rows.trim().split("\n").filter((row) => !/^[|:\s-]+$/.test(row)).map((row) =>
    h("tr", row.trim().split("|").slice(1, -1).map((cell) => h("td", inline(cell.trim()))))));
  return text.split(/^[ \t]*```.*\n?/m).map((part, place) => (place % 2 ? h("pre", part.trimEnd()) : part.split(/((?:^\|.*\|[ \t]*$\n?){2,})/m).map((piece, place) =>
    (place % 2 ? table(piece) : piece.trim() && h("p", inline(piece.trim()))))));
}

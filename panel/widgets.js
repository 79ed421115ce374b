// The parts that several views share.
import { fill, h, verbatim } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;
const CLIP = 4000;

export const toasts = h(".toasts", { role: "status" });

/** A failure can hold a check's whole output, so it stays until it is dismissed or its view is left. */
export function toast(text, tone = "plain") {
  const note = h(`.toast.${tone}`, h("span", text), h("button.quiet", { onclick: () => note.remove(), "aria-label": "Close this message" }, "×"));
  toasts.append(note);
  setTimeout(() => (tone === "bad" ? addEventListener("hashchange", () => note.remove(), { once: true }) : note.remove()), TOAST_MS);
}

/** A read that was given up, because its view was left, has not failed. */
export const showFailure = (error) => error.name === "AbortError" || toast(error.message, "bad");

/**
 * One gesture does one thing. By the time of a double click's second half, or of a held key's repeat, another control
 * may have taken the place of the one that was meant.
 */
export function ignoreRepeatedGestures() {
  const ignore = (event) => (event.preventDefault(), event.stopPropagation());
  addEventListener("click", (event) => event.detail > 1 && event.target.closest("button, a, .check") && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.shiftKey && ignore(event), true);
}

/** It cannot be pressed again until `act` is done, and a failure is shown. */
export function button(label, act, { kind = "", icon: name, ...attributes } = {}) {
  const element = h(`button.${kind}`, { type: "button", ...attributes }, name && icon(name), label);
  element.onclick = () => busyWith(element, act).catch(showFailure);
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

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const check = (label, attributes, hint) => h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label, hint && h("small", hint)));
export const empty = (name, title, text, action) => h(".empty", icon(name), h("h2", title), h("p", text), action);
export const heading = (title, about, ...actions) => h("header.heading", h("div", h("h1", title), about && h("p.muted", about)), h(".actions", actions));
export const table = (kind, columns, body) => h(`table.rows.${kind}`, { hidden: true }, h("thead", h("tr", columns.map((name) => h("th", name)))), body);
export const sessionLink = (page, { id, title }) => h("a", { href: page.link("sessions", id) }, title);
export const pathList = (paths) => h("ul.listed", { tabindex: 0 }, paths.map((path) => h("li", h("code", verbatim(path)))));
export const searchBox = (label, value, onType) => h("input.search", { type: "search", placeholder: label, "aria-label": label, value, oninput: ({ target }) => onType(target.value) });
export const facts = (pairs) => h("dl.facts", pairs.filter((pair) => pair?.[1] || pair?.[1] === 0).map(([name, value]) => [h("dt", name), h("dd", value)]));

/** Tells whether a search finds one of `texts`, whatever its letter case and however its accents are written. */
export function includes(texts, search) {
  const folded = (text) => text.normalize("NFC").toLowerCase();
  return folded(texts.join("\n")).includes(folded(search.trim()));
}

/** Enter sends it, and Shift-Enter starts a new line. */
export function growingBox(onEnter, attributes) {
  return h("textarea.growing", { rows: 1, ...attributes, onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), onEnter(event);
  } });
}

/** One of several. `options` gives the value for each label. */
export function choice(label, options, chosen, onChoose) {
  const buttons = Object.entries(options).map(([text, value]) =>
    h("button", { type: "button", "aria-pressed": String(value === (chosen ?? "")), onclick({ currentTarget }) {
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

// Building elements. Text only ever becomes a text node: nothing in the panel parses HTML, and its policy forbids that.

const COLOURS = /\x1b\[[\d;]*m/g;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Spells out every control code, so that none can hide or reorder text. It is for what a person is to judge. */
export const verbatim = (text) => String(text).replace(CONTROLS, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Any other text first loses a command's colours, and its CRLFs. */
const harmless = (text) => verbatim(String(text).replace(COLOURS, "").replaceAll("\r\n", "\n"));

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : harmless(child)));

/** `h("a.button.primary", { href, onclick }, "text", child)`. Children that are null, false or empty are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ").trim();
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...nodes(children));
  return element;
}

const FOCUSABLE = "a[href], button, input, select, textarea, summary";
const drawnFrom = new WeakMap();

const nameOf = (element) => `${element.tagName} ${element.ariaLabel ?? element.textContent}`;

/**
 * Whoever is using the keyboard keeps their place when what they are on is drawn again. Focus never passes to a
 * control that does something else, or does it to something else: a second Enter would press that unread.
 */
function keepingFocus(parent, change) {
  const before = document.activeElement, keyOf = (element) => drawnFrom.get([...parent.children].find((child) => child.contains(element)))?.key;
  const isInside = before !== parent && parent.contains(before), key = isInside && keyOf(before);
  change();
  if (!isInside || parent.contains(document.activeElement)) return;
  const same = [...parent.querySelectorAll(FOCUSABLE)].find((each) => nameOf(each) === nameOf(before) && key !== undefined && keyOf(each) === key);
  if (!same) parent.tabIndex = -1;
  (same ?? parent).focus({ preventScroll: true });
}

export const fill = (element, ...children) => keepingFocus(element, () => element.replaceChildren(...nodes(children)));

/** Fills `element` with `draw(data)`, unless it already shows that data. */
export function show(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element)?.text === text) return;
  drawnFrom.set(element, { text });
  fill(element, draw(data));
}

/** Gives `parent` a child for each item. One whose item has not changed is left alone, with whatever is typed in it. */
export function showEach(parent, items, keyOf, draw) {
  const before = new Map([...parent.children].map((child) => [drawnFrom.get(child)?.key, child]));
  const wanted = items.map((item) => {
    const key = keyOf(item), text = JSON.stringify(item), old = before.get(key);
    if (old && drawnFrom.get(old).text === text) return old;
    const child = draw(item, old);
    drawnFrom.set(child, { key, text });
    return child;
  });
  keepingFocus(parent, () => {
    const kept = new Set(wanted);
    for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
    let next = parent.firstChild;
    for (const child of wanted) {
      if (child === next) next = next.nextSibling;
      else parent.insertBefore(child, next);
    }
  });
}

/** Keeps a pane scrolled to its end through `change`, unless the reader has scrolled up. */
export function followingEnd(pane, change) {
  if (!pane.hidden) pane.isFollowing = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 48;
  change();
  if (pane.isFollowing) pane.scrollTop = pane.scrollHeight;
}

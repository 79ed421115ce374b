// A unified diff, file by file. A file's lines are laid out when it is opened.
import { h, showEach, verbatim } from "../dom.js";
import { filesIn } from "../unified-diff.js";
import { clipped } from "../widgets.js";

const OPEN_LINES = 1500;
const LINES_AT_ONCE = 3000;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };
const shownIn = new WeakMap();

/** Gives `parent` the files of a diff. When that changes, a file stays open or closed, so the reader keeps their place. */
export function showDiff(parent, text) {
  if (shownIn.get(parent) === text) return parent;
  shownIn.set(parent, text);
  const files = filesIn(text), fitting = new Set();
  let room = OPEN_LINES;
  for (const file of files) {
    const size = file.lines.length + 20;
    if (file.lines.length && size <= room) fitting.add(file), (room -= size);
  }
  // A file that becomes a link is listed twice under one name.
  showEach(parent, files, ({ name, notes }) => `${notes.includes("deleted")} ${name}`, (file, old) => fileBox(file, old?.open ?? fitting.has(file)));
  return parent;
}

function fileBox(file, open) {
  const element = h("details.diff", { open, ontoggle: () => element.childElementCount > 1 || element.append(body(file.lines)) }, h("summary", fileLine(file)));
  return element;
}

export const fileLine = ({ name, notes, lines, added, removed }) => [
  h("code", verbatim(name).replaceAll("\n", "\\n")),
  notes.map((note) => h("span.chip", note)),
  lines.length > 0 && [h("span.added", `+${added}`), h("span.removed", `−${removed}`)],
];

function body(lines) {
  const element = h(".lines");
  let old = 0, now = 0, shown = 0;
  function row(line) {
    const kind = KINDS[line[0]] ?? "same";
    if (kind === "hunk") [old, now] = /-(\d+)\S* \+(\d+)/.exec(line).slice(1).map(Number);
    const isCode = kind !== "hunk" && line[0] !== "\\";
    const text = [clipped(line.replace(/\r$/, ""), verbatim, 1000), line.endsWith("\r") && h("span.line-end", { title: "This line ends with CRLF" }, "CR")];
    return h(`.${kind}`, h("span", isCode && kind !== "added" && old++), h("span", isCode && kind !== "removed" && now++), h("span", text));
  }
  function showMore() {
    element.append(...lines.slice(shown, (shown += LINES_AT_ONCE)).map(row));
    if (shown < lines.length) element.append(h("button.link", { type: "button", onclick: ({ target }) => (target.remove(), showMore()) }, "Show more lines"));
  }
  showMore();
  return lines.length ? element : h("p.above.muted", "There are no lines to show.");
}

// A unified diff, file by file. A file's lines are laid out when it is opened.
import { h } from "../dom.js";
import { clipped } from "../widgets.js";

const OPEN_LINES = 1500;
const LINES_AT_ONCE = 3000;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function diffOf(text) {
  if (!text) return h("p.above.muted", "It has changed nothing that its base does not have.");
  let room = OPEN_LINES;
  return text.split(/^diff --git /m).slice(1).map((part) => {
    const all = part.replace(/\r?\n$/, "").split(/\r?\n/), first = all.findIndex((line) => line.startsWith("@@"));
    const header = first < 0 ? all : all.slice(0, first), lines = first < 0 ? [] : all.slice(first);
    const total = (sign) => lines.filter((line) => line[0] === sign).length;
    const note = header.map((line) => /^(new|deleted|rename|Binary)/.exec(line)?.[1].toLowerCase()).find(Boolean);
    const file = h("details.diff", { open: (room -= lines.length + 20) > 0, ontoggle: () => file.childElementCount > 1 || file.append(body(lines, header)) },
      h("summary", h("code", nameIn(header)), note && h("span.chip", note), h("span.added", `+${total("+")}`), h("span.removed", `−${total("-")}`)));
    return file;
  });
}

/** The first line has the name twice, unless the file was renamed. Git quotes a name that has odd characters. */
function nameIn(header) {
  const unquoted = (name) => (name.startsWith('"') ? name.slice(1, -1).replace(/\\(["\\])/g, "$1") : name);
  const renamed = header.map((line) => /^rename (?:from|to) (.*)/.exec(line)?.[1]).filter(Boolean);
  return renamed.map(unquoted).join(" → ") || unquoted(header[0].slice((header[0].length + 1) / 2)).slice(2);
}

function body(lines, header) {
  const element = h(".lines");
  let old = 0, now = 0, shown = 0;
  function row(line) {
    const kind = KINDS[line[0]] ?? "same";
    if (kind === "hunk") [old, now] = /-(\d+)\S* \+(\d+)/.exec(line).slice(1).map(Number);
    const isCode = kind !== "hunk" && line[0] !== "\\";
    return h(`.${kind}`, h("span", isCode && kind !== "added" && old++), h("span", isCode && kind !== "removed" && now++), h("span", clipped(line, String, 1000)));
  }
  function showMore() {
    element.append(...lines.slice(shown, (shown += LINES_AT_ONCE)).map(row));
    if (shown < lines.length) element.append(h("button.link", { onclick: ({ target }) => (target.remove(), showMore()) }, "Show more lines"));
  }
  showMore();
  return lines.length ? element : h("pre", header.slice(1).join("\n"));
}

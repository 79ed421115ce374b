// Reads git's unified diff into files. Only a line feed ends a line: a carriage return is part of the file's text.

const MODES = { 100755: "executable", 120000: "symbolic link", 160000: "submodule" };
const ESCAPES = { t: "\t", n: "\n", r: "\r" };

/** Gives each file's `name`, `notes` on what kind of change it is, hunk `lines`, and counts of `added` and `removed`. */
export function filesIn(diff) {
  return `\n${diff}`.replace(/\n$/, "").split("\ndiff --git ").slice(1).map((part) => {
    const all = part.split("\n"), first = all.findIndex((line) => line.startsWith("@@"));
    const header = first < 0 ? all : all.slice(0, first), lines = first < 0 ? [] : all.slice(first);
    const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line[0] === sign).map((line) => line.slice(1)));
    return { name: nameIn(header), notes: notesOn(header, added, removed), lines, added: added.length, removed: removed.length };
  });
}

const valueOf = (header, key) => header.find((line) => line.startsWith(`${key} `))?.slice(key.length + 1);

/** The first line has the name twice, unless the file was renamed or copied. Git quotes a name that has odd characters. */
function nameIn(header) {
  const unquoted = (name) => (name.startsWith('"') ? name.slice(1, -1).replace(/\\(["\\tnr])/g, (_, letter) => ESCAPES[letter] ?? letter) : name);
  const moved = ["rename from", "rename to", "copy from", "copy to"].map((key) => valueOf(header, key)).filter(Boolean);
  return moved.map(unquoted).join(" → ") || unquoted(header[0].slice((header[0].length + 1) / 2)).slice(2);
}

function notesOn(header, added, removed) {
  const [created, deleted, oldMode, newMode] = ["new file mode", "deleted file mode", "old mode", "new mode"].map((key) => valueOf(header, key));
  const mode = created ?? deleted ?? valueOf(header, "index")?.split(" ")[1], bare = (line) => line.replace(/\r$/, "");
  const isOnlyLineEnds = added.length > 0 && added.length === removed.length && added.every((line, place) => line !== removed[place] && bare(line) === bare(removed[place]));
  return [
    created && "new",
    deleted && "deleted",
    valueOf(header, "rename to") && "renamed",
    valueOf(header, "copy to") && "copied",
    oldMode && (newMode === "100755" ? "made executable" : "no longer executable"),
    (created || mode !== "100755") && MODES[mode],
    valueOf(header, "Binary files") && "binary",
    isOnlyLineEnds && "line ends changed",
  ].filter(Boolean);
}

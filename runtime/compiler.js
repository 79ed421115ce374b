// Loads the TypeScript compiler into a context of its own. See spwn/engine/compiler.py.
//
// Parsing all of the compiler takes half a second, and a compilation calls a fifth of it. So its declarations become
// globals, and each function is parsed when it is first used. This relies on how the pinned release is laid out: a
// function starts a line and ends at the next `}` that is indented as it is, and no name hides one from further out.

const evaluateGlobally = (code) => (0, eval)(`"use strict"; ${code}`);

function declareLazily(name, code) {
  const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true })[name];
  Object.defineProperty(globalThis, name, { configurable: true, set, get: () => set(evaluateGlobally(`(${code})`)) });
}

// Declares the functions that `text` has at this indentation, and returns the statements around them.
function declareFunctions(text, indentation = "") {
  const [opening, closing] = [`\n${indentation}function`, `\n${indentation}}`];
  const statements = [];
  let end = 0;
  for (let start; (start = text.indexOf(opening, end)) >= 0; ) {
    statements.push(text.slice(end, start));
    end = start;
    do end = text.indexOf(closing, end) + closing.length;
    while (!"\r\n".includes(text[end]));
    declareLazily(text.slice(start + opening.length + 1, text.indexOf("(", start)).trim(), text.slice(start, end));
  }
  return statements.join("") + text.slice(end);
}

// `createTypeChecker` is a third of the compiler, with 2,000 functions inside it. They become globals too, and so do its
// variables. That leaves room for one checker at a time, so making the next clears all that the last one knew.
function declareChecker(text) {
  const names = ["host"];
  const body = declareFunctions(text, "  ").replace(/^  (?:var|const) (\w+)/gm, (_, name) => (names.push(name), name));
  for (const name of names) globalThis[name] = undefined;
  const start = `function (given) { ${names.join(" = ")} = undefined; host = given;`;
  declareLazily("createTypeChecker", start + body.slice(body.indexOf("{") + 1));
}

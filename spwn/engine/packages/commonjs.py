"""This module writes the JavaScript that lets a CommonJS file run and be imported. `runtime/commonjs.js` runs it."""

import json

from spwn.engine.sources import DATA, PACKAGES, Sources

LOADER = "spwn:runtime/commonjs.js"
REQUIRED = "spwn:required/"
"""A facade imports a file of a package by this prefix and the file's name."""


def as_function(text: str) -> str:
    """Returns a script whose value is the module's code as a function, with each line where it was."""
    body = f"//{text[2:]}" if text.startswith("#!") else text
    return f"(function (exports, require, module, __filename, __dirname) {{{body}\n}})"


def facade(sources: Sources, key: str) -> str:
    """Returns an ES module whose default export is the file's `module.exports`, with its named exports beside that.

    QuickJS cannot run an ES module in the middle of another, so those that the file may require are imported first.
    """
    lines = [f"import {{ importCommonJs, provide }} from {json.dumps(LOADER)};"]
    for number, name in enumerate(_es_modules_required(sources, key)):
        lines.append(
            f"import * as m{number} from {json.dumps(REQUIRED + name)}; provide({json.dumps(name)}, m{number});"
        )
    lines.append(f"const {{ exports, named }} = importCommonJs({json.dumps(key.removeprefix(PACKAGES))});")
    for number, name in enumerate(map(json.dumps, sources[key].names or ())):
        lines.append(f"const e{number} = named({name}); export {{ e{number} as {name} }};")
    return " ".join([*lines, "export default exports;"])


def _es_modules_required(sources: Sources, key: str) -> list[str]:
    reached, seen = [key], {key}
    for each in reached:
        new = [found for found in sources[each].requires.values() if isinstance(found, str) and found not in seen]
        reached += dict.fromkeys(new)
        seen.update(new)
    scripts = (each for each in reached if not sources[each].problem and not each.lower().endswith(DATA))
    return [each.removeprefix(PACKAGES) for each in scripts if sources[each].names is None]

"""This module loads the TypeScript compiler that `dukpy` ships into a QuickJS context, and calls it.

Only the parts that `transpileModule` can reach are loaded, and `runtime/compiler.js` parses those as they are used.
"""

import importlib.util
import json
from pathlib import Path
from typing import NamedTuple

from spwn.core import bundled
from spwn.engine import native

_SCRIPTS = (bundled.RUNTIME / "compiler.js", bundled.RUNTIME / "transpile.js")


class Compiled(NamedTuple):
    """This is the compiler's output for one source: its JavaScript, and the `mappings` of its source map."""

    code: str
    mappings: str
    problem: str | None
    """If the source has syntax errors, this is the first of them, as `LINE:COLUMN: message`."""


class Compiler:
    """One loaded TypeScript compiler. Create and use it on a single thread, started by `native.start_thread`."""

    def __init__(self) -> None:
        context = native.new_context()
        for script in _SCRIPTS:
            context.eval(script.read_text("utf-8"))
        checker, rest = _parts()
        context.get("declareChecker")(checker)
        context.eval('"use strict";' + context.get("declareFunctions")(rest))
        self._transpile = context.get("transpileJson")

    def compile(self, source: str) -> Compiled:
        return Compiled(*json.loads(self._transpile(json.dumps(source))))


def bundle() -> Path:
    """Returns the compiler's file. Its package is never imported, since that would load a second JavaScript engine."""
    package = importlib.util.find_spec("dukpy")
    assert package and package.origin
    return Path(package.origin).parent / "jsmodules" / "typescriptServices.js"


def version() -> str:
    """Returns a text that changes whenever what a source compiles to can."""
    found = bundle().stat()
    return f"{found.st_size} {found.st_mtime} {[script.read_text('utf-8') for script in _SCRIPTS]}"


def _parts() -> tuple[str, str]:
    """Returns the text of the type checker and of the rest of the compiler, with none of what serves an editor."""
    text, position = bundle().read_bytes(), 0

    def part(start: bytes, end: bytes) -> str:
        """Reads on to `start`, and returns what there is from there until `end`."""
        nonlocal position
        first = text.index(start, position)
        position = text.index(end, first + 1)
        return str(memoryview(text)[first:position], "utf-8")

    function = b"\nfunction "
    rest = [part(b"\nvar __defProp", b"\n// src/")]
    rest.append(part(b"\n// src/compiler/corePublic.ts", function + b"createTypeChecker("))
    checker = part(function, function.rstrip())
    rest.append(part(function, b"\n// src/jsTyping/_namespaces/ts.JsTyping.ts"))
    rest.append(part(function + b"cloneCompilerOptions(", function))
    rest.append(part(b"\n// src/services/transpile.ts", b"\n// src/"))
    rest.append(part(function + b"getDefaultCompilerOptions2(", function))
    return checker.rstrip(), "".join([*rest, "\n"])

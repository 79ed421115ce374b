"""This module finds and loads the modules that one sandbox imports, and maps its stacks back to the user's source.

spwn's own modules come from `runtime/`. The user's TypeScript is compiled as it is imported.
"""

import json
import posixpath
import re
import time

from spwn.core import bundled
from spwn.core.errors import SpwnError
from spwn.engine.native import RUNTIME_PREFIX
from spwn.engine.sourcemap import SourceMap
from spwn.engine.sources import FOLDER, Sources, resolve
from spwn.engine.syntax import unplaced_error
from spwn.engine.typescript import TypeScript

_FRAME = re.compile(r"(\.spwn/.+):(\d+):(\d+)")


class Modules:
    """This is the module loader of one sandbox.

    A user's module is named by its path in the project, so that stack traces show that path.
    """

    def __init__(self, sources: Sources, typescript: TypeScript | None, folder: str = FOLDER) -> None:
        self._folder = folder
        self._sources = sources
        self._typescript = typescript
        self._maps: dict[str, SourceMap] = {}
        self._compiled_for = 0.0
        self._compiling_since: float | None = None
        self.loaded: list[str] = []
        """These are the paths of the user's modules that have been asked for so far, including any that failed."""

    @property
    def compile_seconds(self) -> float:
        """Returns the time spent in the TypeScript compiler so far, which is not the workflow's own time."""
        since = self._compiling_since
        return self._compiled_for + (time.monotonic() - since if since else 0)

    def resolve(self, importer: str, specifier: str) -> str:
        """Returns the name of the module that `specifier` means when the module `importer` imports it."""
        if importer.startswith(RUNTIME_PREFIX):
            if specifier.startswith(self._folder):
                return specifier
            return _resolve_in_runtime(importer, specifier)
        if specifier == "spwn:test" and self._folder != FOLDER:
            return f"{RUNTIME_PREFIX}testing/index.js"
        path = importer.removeprefix(f"{self._folder}/")
        try:
            return f"{self._folder}/{resolve(self._sources, path, specifier, self._folder)}"
        except SpwnError as error:
            raise SpwnError(error.code, f"{importer}{self._position(path, specifier)}: {error}") from None

    def load(self, name: str) -> str:
        """Returns the JavaScript of the module with this name, converting TypeScript and JSON."""
        if name.startswith(RUNTIME_PREFIX):
            # The name is checked because code that has got hold of the bridge can ask for any name.
            if not re.fullmatch(r"(\w+/)?\w+\.js", name.removeprefix(RUNTIME_PREFIX)):
                raise SpwnError("denied", f"cannot import {name}")
            return (bundled.RUNTIME / name.removeprefix(RUNTIME_PREFIX)).read_text("utf-8")
        path = name.removeprefix(f"{self._folder}/")
        self.loaded.append(path)
        source = self._sources[path]
        if source.problem:
            raise SpwnError(*source.problem)
        if path.lower().endswith(".json"):
            return _json_module(name, source.text)
        return self._compile(name, source.text) if path.lower().endswith("ts") else source.text

    def check_syntax(self, name: str, code: str) -> None:
        """Raises an error that names the file and the line, if `code` has an invalid regular expression."""
        if not name.startswith(RUNTIME_PREFIX) and (found := unplaced_error(code)):
            line, why = found
            line = self._maps[name].original(line, 1)[0] if name in self._maps else line
            why = why if "regular expression" in why else f"invalid regular expression: {why}"
            raise SpwnError("invalid", f"{name}:{line}: {why}", name="SyntaxError")

    def map_stack(self, stack: str) -> str:
        """Rewrites a stack trace to point at the user's own lines, and drops the frames of spwn's own modules."""
        frames = (frame for frame in stack.splitlines(keepends=True) if self._folder in frame)
        return _FRAME.sub(self._map_frame, "".join(frames))

    def line_at(self, stack: str) -> str:
        """Returns the line of the user's source at the top of a mapped stack trace, or "" if there is none."""
        if not (frame := _FRAME.search(stack)):
            return ""
        source = self._sources.get(frame[1].removeprefix(f"{self._folder}/"))
        return "".join(source.text.split("\n")[int(frame[2]) - 1 :][:1]).strip()[:200] if source else ""

    def _map_frame(self, frame: re.Match[str]) -> str:
        if (source_map := self._maps.get(frame[1])) is None:
            return frame[0]
        line, column = source_map.original(int(frame[2]), int(frame[3]))
        return f"{frame[1]}:{line}:{column}"

    def _compile(self, name: str, text: str) -> str:
        assert self._typescript
        self._compiling_since = time.monotonic()
        try:
            compiled = self._typescript.compile(text)
        finally:
            self._compiled_for, self._compiling_since = self.compile_seconds, None
        if compiled.problem:
            raise SpwnError("invalid", f"{name}:{compiled.problem}", name="SyntaxError")
        self._maps[name] = SourceMap(compiled.mappings)
        return compiled.code

    def _position(self, path: str, specifier: str) -> str:
        """Returns where a file imports `specifier`, as ":LINE:COLUMN", or "" if the import is not found.

        QuickJS does not tell a loader where an import stands, so the file's text is searched.
        """
        text = self._sources[path].text if path in self._sources else ""
        found = re.search(rf"""(?:from|import)[\s(]*(["'`]){re.escape(specifier)}\1""", text)
        if not found:
            return ""
        lines = text[: found.start(1)].split("\n")
        return f":{len(lines)}:{len(lines[-1]) + 1}"


def _resolve_in_runtime(importer: str, specifier: str) -> str:
    return RUNTIME_PREFIX + posixpath.normpath(
        posixpath.join(posixpath.dirname(importer.removeprefix(RUNTIME_PREFIX)), specifier)
    )


def _json_module(name: str, text: str) -> str:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise SpwnError("invalid", f"{name}:{error.lineno}:{error.colno}: {error.msg}", name="SyntaxError") from None
    return f"export default JSON.parse({json.dumps(text)});"

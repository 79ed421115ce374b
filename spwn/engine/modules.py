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
from spwn.engine.packages import commonjs
from spwn.engine.sourcemap import SourceMap
from spwn.engine.sources import DATA, FOLDER, PACKAGES, TYPESCRIPT, Source, Sources, follow, resolve, typescript_reached
from spwn.engine.syntax import locate_syntax_error
from spwn.engine.typescript import TypeScript

_FRAME = re.compile(r"(\.spwn/.+):(\d+):(\d+)")
_ANY_FRAME = re.compile(r"at (?:[^(\n]* \()?(.+):(\d+):\d+\)?$", re.MULTILINE)


class Modules:
    """This is the module loader of one sandbox.

    A module of the user's, or of a package, is named by its path in the project, so that stack traces show that path.
    """

    def __init__(self, sources: Sources, typescript: TypeScript | None, folder: str = FOLDER) -> None:
        self._folder = folder
        self._sources = sources
        self._typescript = typescript
        self._maps: dict[str, SourceMap] = {}
        self._compiled_for = 0.0
        self._compiling_since: float | None = None
        self._loaded: dict[str, None] = {}

    @property
    def loaded(self) -> list[str]:
        """Returns the keys of the sources that have been asked for so far, including any that failed."""
        return list(self._loaded)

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
        key = self._key_of(importer)
        if key in self._sources and self._sources[key].names is not None:
            if specifier == commonjs.LOADER:
                return specifier
            if specifier.startswith(commonjs.REQUIRED) and self.is_in_package(name := specifier.partition("/")[2]):
                return name
        try:
            return self._name_of(resolve(self._sources, key, specifier, self._folder))
        except SpwnError as error:
            raise self._with_position(error, importer, specifier) from None

    def is_in_package(self, name: str) -> bool:
        return PACKAGES + name in self._sources

    def load(self, name: str) -> str:
        """Returns the ES module with this name, converting TypeScript, CommonJS, JSON and text."""
        if name.startswith(RUNTIME_PREFIX):
            # The name is checked because code that has got hold of the bridge can ask for any name.
            if not re.fullmatch(r"(\w+/)?\w+\.js", name.removeprefix(RUNTIME_PREFIX)):
                raise SpwnError("denied", f"cannot import {name}")
            return (bundled.RUNTIME / name.removeprefix(RUNTIME_PREFIX)).read_text("utf-8")
        source = self._use(name)
        if name.lower().endswith(DATA):
            return f"export default JSON.parse({json.dumps(_as_json(name, source.text))});"
        if source.names is not None:
            return commonjs.facade(self._sources, self._key_of(name))
        return self._compile(name, source.text) if name.lower().endswith(TYPESCRIPT) else source.text

    def load_script(self, name: str) -> str:
        """Returns the script for the CommonJS file with this name."""
        return commonjs.as_function(self._use(name).text)

    def find_required(self, importer: str, specifier: str) -> dict[str, object]:
        """Tells `runtime/commonjs.js` what a `require` leads to, or the error to throw."""
        try:
            name = self._name_of(follow(self._sources[self._key_of(importer)].requires, specifier))
            source = self._use(name)
            if name.lower().endswith(DATA):
                return {"name": name, "kind": "data", "json": _as_json(name, source.text)}
            return {"name": name, "kind": "module" if source.names is None else "commonjs"}
        except SpwnError as error:
            return {"error": self._with_position(error, importer, specifier).to_json()}

    def check_syntax(self, name: str, code: str) -> None:
        """Raises an error that names the file and the line, if `code` has an invalid regular expression."""
        if not name.startswith(RUNTIME_PREFIX) and (found := locate_syntax_error(code)):
            line, why = found
            line = self._maps[name].original(line, 1)[0] if name in self._maps else line
            why = why if "regular expression" in why else f"invalid regular expression: {why}"
            raise SpwnError("invalid", f"{name}:{line}: {why}", name="SyntaxError")

    def map_stack(self, stack: str) -> str:
        """Rewrites a stack trace to point at the user's own lines, and drops the frames of spwn's own modules."""
        frames = (frame for frame in stack.splitlines(keepends=True) if self._is_shown(frame))
        return _FRAME.sub(self._map_frame, "".join(frames))

    def line_at(self, stack: str) -> str:
        """Returns the line of the user's source at the top of a mapped stack trace, or "" if there is none."""
        if not (frame := _ANY_FRAME.search(stack)):
            return ""
        source = self._sources.get(self._key_of(frame[1]))
        return "".join(source.text.split("\n")[int(frame[2]) - 1 :][:1]).strip()[:200] if source else ""

    def _key_of(self, name: str) -> str:
        return PACKAGES + name if self.is_in_package(name) else name.removeprefix(f"{self._folder}/")

    def _name_of(self, key: str) -> str:
        return key.removeprefix(PACKAGES) if key.startswith(PACKAGES) else f"{self._folder}/{key}"

    def _use(self, name: str) -> Source:
        """Returns a module's source and notes that it was asked for, or raises why it cannot be imported."""
        source = self._sources[key := self._key_of(name)]
        self._loaded[key] = None
        if source.problem:
            raise SpwnError(*source.problem)
        return source

    def _is_shown(self, frame: str) -> bool:
        return self._folder in frame or bool((found := _ANY_FRAME.search(frame)) and self.is_in_package(found[1]))

    def _map_frame(self, frame: re.Match[str]) -> str:
        if (source_map := self._maps.get(frame[1])) is None:
            return frame[0]
        line, column = source_map.original(int(frame[2]), int(frame[3]))
        return f"{frame[1]}:{line}:{column}"

    def _compile(self, name: str, text: str) -> str:
        assert self._typescript
        self._compiling_since = time.monotonic()
        try:
            imported = typescript_reached(self._sources, [self._key_of(name)], self._folder)
            compiled = self._typescript.compile(text, needed_next=imported)
        finally:
            self._compiled_for, self._compiling_since = self.compile_seconds, None
        if compiled.problem:
            raise SpwnError("invalid", f"{name}:{compiled.problem}", name="SyntaxError")
        self._maps[name] = SourceMap(compiled.mappings)
        return compiled.code

    def _with_position(self, error: SpwnError, importer: str, specifier: str) -> SpwnError:
        """Starts an import's error with the importer, and with the line and column of the import if that is found.

        QuickJS does not tell a loader where an import stands, so the file's text is searched.
        """
        text, place = self._sources.get(self._key_of(importer), Source()).text, importer
        if found := re.search(rf"""(?:from|import|require)[\s(]*(["'`]){re.escape(specifier)}\1""", text):
            lines = text[: found.start(1)].split("\n")
            place += f":{len(lines)}:{len(lines[-1]) + 1}"
        return SpwnError(error.code, f"{place}: {error}", **error.details)


def _resolve_in_runtime(importer: str, specifier: str) -> str:
    return RUNTIME_PREFIX + posixpath.normpath(
        posixpath.join(posixpath.dirname(importer.removeprefix(RUNTIME_PREFIX)), specifier)
    )


def _as_json(name: str, text: str) -> str:
    """Returns the JSON of what a data file gives: a JSON file's value, or any other's text."""
    if not name.lower().endswith(".json"):
        return json.dumps(text)

    def refuse(constant: str) -> None:
        raise SpwnError("invalid", f"{name}: JSON has no {constant}", name="SyntaxError")

    try:
        json.loads(text, parse_int=str, parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise SpwnError("invalid", f"{name}:{error.lineno}:{error.colno}: {error.msg}", name="SyntaxError") from None
    except RecursionError:
        raise SpwnError("too-large", f"{name} is nested too deeply") from None
    return text

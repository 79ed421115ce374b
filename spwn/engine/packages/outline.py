"""This module parses a package's JavaScript, to learn what it imports and which names it exports as CommonJS.

Node finds those names without running the code, by the same few patterns.
"""

import functools
import hashlib
import threading
import time
from typing import NamedTuple

import tree_sitter_javascript
from cachetools import LRUCache, cached
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from spwn.core.errors import SpwnError

_MOST_SECONDS = 10
_PIECE = 16 << 10
_DEEPEST = 400

_PATTERNS = """
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: (import) arguments: (arguments (_ (string_fragment) @import)))
(call_expression function: (identifier) @_require arguments: (arguments (_ (string_fragment) @require))
  (#eq? @_require "require"))

[(import_statement) (export_statement)] @module

(assignment_expression left: (member_expression object: (_) @_exports property: (_) @name)
  (#any-of? @_exports "exports" "module.exports"))
(assignment_expression left: (subscript_expression object: (_) @_exports index: (string (string_fragment) @name))
  (#any-of? @_exports "exports" "module.exports"))
(call_expression function: (member_expression) @_define
  arguments: (arguments . (_) @_exports . (string (string_fragment) @name))
  (#eq? @_define "Object.defineProperty") (#any-of? @_exports "exports" "module.exports"))
(assignment_expression left: (member_expression) @_exports right: (_) @exports (#eq? @_exports "module.exports"))

(call_expression function: [(identifier) @_star (member_expression property: (_) @_star)]
  arguments: (arguments . (call_expression) @star) (#any-of? @_star "__exportStar" "__export"))
(program (expression_statement (call_expression function: (member_expression
  object: (call_expression function: (_) @_keys arguments: (arguments (identifier) @copied)))))
  (#eq? @_keys "Object.keys"))
(program (_ (variable_declarator value: (call_expression)) @variable))
"""


class Outline(NamedTuple):
    imports: list[str]
    requires: list[str]
    has_module_syntax: bool
    names: set[str]
    reexports: list[str]
    """The module's names also include those of each module that these specifiers require."""


@cached(LRUCache(20_000), key=lambda text: hashlib.sha256(text.encode()).digest(), lock=threading.Lock())
def outline_of(text: str) -> Outline:
    found = _captures(text.encode())

    def texts(capture: str) -> list[str]:
        return sorted({_text(node) for node in found.get(capture, [])})

    names, whole = set(texts("name")), list(found.get("star", []))
    for value in found.get("exports", []):
        members = value.named_children if value.type == "object" else []
        names.update(filter(None, map(_key_of, members)))
        whole += [value, *(member.named_children[0] for member in members if member.type == "spread_element")]
    # Babel writes `export * from "a"` as `var _a = require("a"); Object.keys(_a).forEach(...)`.
    copied = texts("copied")
    whole += [each.named_children[-1] for each in found.get("variable", []) if _text(each.children[0]) in copied]
    reexports = sorted(set(filter(None, map(_required_by, whole))))
    return Outline(texts("import"), texts("require"), "module" in found, names, reexports)


@functools.cache
def _grammar() -> tuple[Language, Query]:
    language = Language(tree_sitter_javascript.language())
    return language, Query(language, _PATTERNS)


def _captures(code: bytes) -> dict[str, list[Node]]:
    """Works a piece at a time, since tree-sitter holds the GIL and would otherwise stall the event loop."""
    language, query = _grammar()
    give_up = time.monotonic() + _MOST_SECONDS

    def read(start: int, _point: object) -> bytes:
        return code[start : start + _PIECE] if time.monotonic() < give_up else b""

    root = Parser(language).parse(read).root_node
    found: dict[str, list[Node]] = {}
    for start in range(0, len(code), _PIECE):
        cursor = QueryCursor(query)
        cursor.set_max_start_depth(_DEEPEST)
        cursor.set_byte_range(start, start + _PIECE)
        for capture, nodes in cursor.captures(root).items():
            found.setdefault(capture, []).extend(nodes)
        if time.monotonic() > give_up:
            raise SpwnError("too-large", f"it could not be parsed within {_MOST_SECONDS} s")
    return found


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _key_of(member: Node) -> str | None:
    """Returns the name of a member of an object literal, unless it is computed or a spread."""
    key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
    if key.type == "string":
        return _text(key)[1:-1]
    return _text(key) if key.type.endswith("property_identifier") else None


def _required_by(node: Node) -> str | None:
    """Returns `a` for `require("a")`, also inside Babel's `_interopRequireWildcard(...)`."""
    function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    if not (function and arguments and (first := next(iter(arguments.named_children), None))):
        return None
    if _text(function) == "_interopRequireWildcard":
        return _required_by(first)
    return _text(first)[1:-1] if _text(function) == "require" and first.type == "string" else None

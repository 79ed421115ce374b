"""This module parses a package's JavaScript, to learn what it imports and which names it exports as CommonJS.

Node finds those names without running the code, by the same few patterns.

tree-sitter holds the GIL, so it is given the text in pieces and is asked about one word at a time. That lets the event
loop go on, and lets a deadline apply. Its queries would allow neither, and take quadratic time over some files.
"""

import re
import time
from dataclasses import dataclass, field

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from spwn.core.errors import SpwnError

_MOST_SECONDS = 10
_PIECE = 16 << 10
_WORDS = re.compile(rb"(?:import|exports?|require)\b")
_EXPORTS_ALL = re.compile(r"(\w+\.)?__export(Star)?")
_COPIED_BY_BABEL = re.compile(r"\bObject\.keys\((\w+)\)\.forEach\(")


@dataclass
class Outline:
    imports: set[str] = field(default_factory=set)
    requires: set[str] = field(default_factory=set)
    has_module_syntax: bool = False
    names: set[str] = field(default_factory=set)
    reexports: set[str] = field(default_factory=set)
    """The module's names also include those of each module that these specifiers require."""


def outline_of(text: str) -> Outline:
    code, give_up = text.encode(), time.monotonic() + _MOST_SECONDS

    def read(start: int, _point: object) -> bytes:
        return code[start : start + _PIECE] if time.monotonic() < give_up else b""

    root = Parser(Language(tree_sitter_javascript.language())).parse(read).root_node
    reader = _Reader(code, set(_COPIED_BY_BABEL.findall(text)))
    for found in _WORDS.finditer(code):
        if time.monotonic() > give_up:
            break
        if (word := root.descendant_for_byte_range(*found.span())) and word.byte_range == found.span():
            reader.note(word)
    if time.monotonic() > give_up:
        raise SpwnError("too-large", f"it could not be parsed within {_MOST_SECONDS} s")
    return reader.outline


class _Reader:
    """Builds an `Outline` from a syntax tree.

    `copied` names the variables whose keys the code copies one by one, which is how Babel compiles `export *`.
    """

    def __init__(self, code: bytes, copied: set[str]) -> None:
        self._code = code
        self._copied = copied
        self.outline = Outline()

    def note(self, word: Node) -> None:
        """Adds what one `import`, `export`, `require` or `exports` says."""
        around = _parent(word)
        if word.type in ("import", "export"):
            self._note_keyword(_parent(around) if around.type == "import" else around)
        elif word.type == "identifier" and self._text(word) == "require":
            self._note_require(around)
        elif word.type == "identifier" and self._text(word) == "exports":
            self._note_exports(word)
        elif self._text(around) == "module.exports":
            self._note_exports(around)

    def _note_keyword(self, use: Node) -> None:
        if use.type in ("import_statement", "export_statement", "meta_property"):
            self.outline.has_module_syntax = True
        given = [use.child_by_field_name("source"), *_arguments(use)[:1]]
        self.outline.imports.update(specifier for node in given for specifier in self._strings(node))

    def _note_require(self, call: Node) -> None:
        specifiers = [specifier for node in _arguments(call)[:1] for specifier in self._strings(node)]
        self.outline.requires.update(specifiers)
        if specifiers and self._is_exported_whole(call):
            self.outline.reexports.update(specifiers)

    def _is_exported_whole(self, value: Node) -> bool:
        around = _parent(value)
        if around.type == "spread_element":
            around = _parent(_parent(around))
        if around.type == "arguments":
            function = self._field(call := _parent(around), "function")
            if function == "_interopRequireWildcard":
                return self._field(_parent(call), "name") in self._copied
            return bool(_EXPORTS_ALL.fullmatch(function))
        return self._field(around, "left") == "module.exports" or self._field(around, "name") in self._copied

    def _note_exports(self, exports: Node) -> None:
        use, names = _parent(exports), self.outline.names
        if use.type == "arguments" and self._field(_parent(use), "function") == "Object.defineProperty":
            names.update(self._strings(exports.next_named_sibling) if use.named_child(0) == exports else [])
        elif use.child_by_field_name("object") == exports and _is_assigned(use):
            names.update(self._strings(use.child_by_field_name("index")) or [self._field(use, "property")])
        elif _is_assigned(exports) and self._text(exports) == "module.exports":
            value = use.child_by_field_name("right")
            names.update(map(self._key_of, value.named_children if value and value.type == "object" else []))
        names.discard("")

    def _key_of(self, member: Node) -> str:
        """Returns the name of a member of an object literal, or "" if it is computed or a spread."""
        key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
        return self._text(key) if key.type.endswith("property_identifier") else "".join(self._strings(key))

    def _strings(self, node: Node | None) -> list[str]:
        """Returns the text of a string, or of the strings that a conditional expression chooses between."""
        choices = [node] if node else []
        for each in choices:
            if each.type == "ternary_expression":
                choices += filter(None, map(each.child_by_field_name, ("consequence", "alternative")))
        strings = (each for each in choices if each.type in ("string", "template_string"))
        return [self._text(each)[1:-1] for each in strings if each.named_child_count == 1]

    def _field(self, node: Node, name: str) -> str:
        return self._text(node.child_by_field_name(name))

    def _text(self, node: Node | None) -> str:
        """Returns a node's text, or "" if it is too long to be a name."""
        is_short = node and node.end_byte - node.start_byte < 1000
        return self._code[node.start_byte : node.end_byte].decode(errors="replace") if node and is_short else ""


def _parent(node: Node) -> Node:
    return node.parent or node


def _arguments(call: Node) -> list[Node]:
    listed = call.child_by_field_name("arguments")
    return [node for node in listed.named_children if node.type != "comment"] if listed else []


def _is_assigned(node: Node) -> bool:
    around = _parent(node)
    return around.type == "assignment_expression" and around.child_by_field_name("left") == node

"""Parses a shell script into the commands that it would run, for `policy.py`. It uses tree-sitter's bash grammar."""

import functools
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN = "\x01"
"""In a word, this stands for what only the shell can work out: a variable, a substitution or a glob."""
LONGEST_SCRIPT = 100_000
_MOST_DOCUMENTS = 100

_PLAIN_NODES = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "comment"),
    *("command", "command_name", "redirected_statement", "file_redirect", "file_descriptor", "variable_assignment"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("command_substitution", "simple_expansion", "variable_name", "special_variable_name"),
}
_HARMLESS_REDIRECT = re.compile(r"\d?>&[12]|(\d?>>?|&>|<) ?/dev/null")
# The grammar takes these for white space, or for part of a word, where bash does not.
_READ_DIFFERENTLY = re.compile(r"[^\S \t\n]|[\x02-\x08\x0e-\x1f\ufeff]|(?<![ ;&|])\\\n|(?<!\S)\\[ \t]")
_LITERAL_DOCUMENT = re.compile(r"""(?<!<)<<-? ?(['"])(\w+)\1([^\n]*)\n(.*?)^\t*\2\r?$\n?""", re.DOTALL | re.MULTILINE)
_IN_ITS_PLACE = "<here-document"
_EXPANDED = re.compile(r"\\(.)|[*?\[{$`]", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\])|[$`]')


class Command(NamedTuple):
    assignments: list[str]
    words: list[str]


class Script(NamedTuple):
    commands: list[Command]
    """Every command in the script, including those in substitutions, loops and functions."""
    is_plain: bool
    """True if the script only runs those: it writes to no file, sets no variable and has no loop or function."""
    documents: list[str]
    """The text of each here-document in which nothing is expanded."""


def read(text: str) -> Script | None:
    """Parses a script. Returns None if it cannot be parsed with certainty."""
    if len(re.findall(r"<<-? ?['\"]", text)) > _MOST_DOCUMENTS or "\0" in text or UNKNOWN in text:
        return None
    documents = [found[4] for found in _LITERAL_DOCUMENT.finditer(text)]  # the grammar often misreads these
    text = _LITERAL_DOCUMENT.sub(lambda found: f"{_IN_ITS_PLACE} {found[3]}\n", text)
    text = text if "'" in text or "#" in text or "\\\\" in text else text.replace("\\\n", "")
    if len(text) > LONGEST_SCRIPT:
        return None
    root = _parser().parse(source := text.encode(errors="replace")).root_node
    nodes = list(_descendants(root))
    places = sum(node.type == "file_redirect" and _text(node).startswith(_IN_ITS_PLACE) for node in nodes)
    if root.has_error or places != len(documents) or any(map(_hides_a_command, nodes)):
        return None
    if _READ_DIFFERENTLY.search(_unquoted(source, nodes)):
        return None
    return Script([_command(node) for node in nodes if node.type == "command"], all(map(_is_plain, nodes)), documents)


def as_script(argv: list[str]) -> str:
    """Returns the script of a command such as `bash -lc SCRIPT`, or else the command itself."""
    return argv[2] if len(argv) == 3 and is_a_shell(argv[0]) and argv[1] in ("-c", "-lc") else shlex.join(argv)


def is_a_shell(program: str) -> bool:
    return re.fullmatch(r"(/(usr/(local/)?|opt/homebrew/)?bin/)?(ba|z|da)?sh", program) is not None


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _descendants(root: Node) -> Iterator[Node]:
    left = [root]
    while left:
        yield (node := left.pop())
        left += reversed(node.named_children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(source: bytes, nodes: list[Node]) -> str:
    left = bytearray(source)
    for node in (each for each in nodes if each.type in ("raw_string", "string_content") and "\\\n" not in _text(each)):
        left[node.start_byte : node.end_byte] = b"x" * (node.end_byte - node.start_byte)
    return left.decode(errors="replace")


def _hides_a_command(node: Node) -> bool:
    """Returns whether a node may hold a command that the grammar misses, in nested backticks or a here-document."""
    if node.type == "command_substitution":
        return _text(node).lstrip().startswith("`") and ("\\" in _text(node) or "`" in _text(node).strip()[1:-1])
    if node.type == "heredoc_redirect":
        start = next(each for each in node.children if each.type == "heredoc_start")
        return "`" in _text(node) and not re.search(r"""['"\\]""", _text(start))
    return node.type == "word" and "\n" in _text(node)


def _is_plain(node: Node) -> bool:
    if node.type == "file_redirect":
        return _HARMLESS_REDIRECT.fullmatch(_text(node)) is not None
    if node.type == "variable_assignment":
        return node.parent is not None and node.parent.type == "command"
    return node.type in _PLAIN_NODES and not (node.type == "compound_statement" and _text(node).startswith("(("))


def _command(node: Node) -> Command:
    words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    statement = node
    while statement.parent and statement.parent.type in ("list", "pipeline") and not statement.next_named_sibling:
        statement = statement.parent
    # A redirect's node holds the words after it.
    if statement.parent and statement.parent.type == "redirected_statement":
        for redirect in statement.parent.children_by_field_name("redirect"):
            words += redirect.children_by_field_name("destination")[1:]
    assignments = [each for each in node.named_children if each.type == "variable_assignment"]
    return Command([_assignment(each) for each in assignments], _words(words))


def _words(nodes: list[Node]) -> list[str]:
    """Returns the words that `nodes` spell. Adjacent nodes are one word, though the grammar may split them."""
    words: list[str] = []
    for before, node in zip([None, *nodes], nodes, strict=False):
        words.append((words.pop() if before and before.end_byte == node.start_byte else "") + _word(node))
    return words


def _assignment(node: Node) -> str:
    value = node.child_by_field_name("value")
    return f"{_text(node).partition('=')[0]}={_word(value) if value else ''}"


def _word(node: Node) -> str:
    text = _text(node)
    if node.type in ("command_name", "concatenation"):
        return "".join(map(_word, node.children))
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return _ESCAPED_IN_QUOTES.sub(lambda found: found[1] or UNKNOWN, text[1:-1])
    return _EXPANDED.sub(lambda found: found[1] or UNKNOWN, text) if node.type in ("word", "number") else UNKNOWN

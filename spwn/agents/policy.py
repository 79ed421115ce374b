"""Matches an agent's shell command against a session's `allow` and `deny` patterns.

Both err on the safe side. `allow` grants a command only if it certainly matches, and `deny` refuses one that might.
"""

import fnmatch
import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from spwn.agents import shell
from spwn.agents.shell import UNKNOWN

_WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "time", "timeout", "nice", "ionice", "nohup", "setsid"),
    *("stdbuf", "xargs", "watch", "coproc", "busybox", "npx", "uvx", "bunx"),
    *("uv run", "poetry run", "pipenv run", "pipx run", "npm exec", "pnpm exec", "bundle exec", "mise exec"),
}
_UNREADABLE = "it cannot be read with certainty, so write it more plainly"
_DEEPEST = 8


def require_valid(pattern: str) -> str:
    script = shell.read(pattern)
    if not (script and script.is_plain and len(script.commands) == 1) or re.search(r"[<>$`]", pattern):
        raise ValueError(f'\'{pattern}\' is not one command, as in "make test" or "git log *"')
    return pattern


def is_allowed(text: str, patterns: Sequence[str]) -> bool:
    script = shell.read(text) if patterns else None
    if not (script and script.is_plain and script.commands):
        return False
    return all(any(_is_listed(command, shlex.split(each)) for each in patterns) for command in script.commands)


def why_denied(text: str, patterns: Sequence[str], depth: int = 0) -> str | None:
    if not patterns:
        return None
    if depth > _DEEPEST or (script := shell.read(text)) is None:
        return _UNREADABLE
    for words in (each for command in script.commands for each in _unwrapped(command.words)):
        if denied := next((each for each in patterns if _may_be(words, shlex.split(each))), None):
            is_unclear = UNKNOWN in words[0].rpartition("/")[2]
            return "its program is not written out, so name it" if is_unclear else f'"{denied}" is denied'
        if (scripts := _scripts_in(words, script.documents)) is None:
            return _UNREADABLE
        for inner in scripts:
            if why := why_denied(inner.replace(UNKNOWN, "${_}"), patterns, depth + 1):
                return why
    return None


def _is_listed(command: shell.Command, pattern: list[str]) -> bool:
    """Matches a command against an `allow` pattern.

    A `*` matches any text, and a final `*` also matches no arguments. Variable assignments must be in the pattern too.
    """
    given, count = command.assignments, len(command.assignments)
    if not (len(pattern) > count and all(map(_is_assigned, given, pattern))):
        return False
    words, wanted = "\0".join(command.words), "\0".join(pattern[count:])
    return UNKNOWN not in command.words[0] and (_matches(words, wanted) or _matches(words, wanted.removesuffix("\0*")))


def _is_assigned(given: str, pattern: str) -> bool:
    return given.partition("=")[:2] == pattern.partition("=")[:2] and _matches(given, pattern)


def _matches(text: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def _may_be(words: list[str], pattern: list[str]) -> bool:
    """Matches a command against a `deny` pattern, with any path to the program, option order and further arguments."""
    program, *wanted = pattern[next(n for n, word in enumerate(pattern) if not re.match(r"\w+=", word)) :]
    name = words[0].rpartition("/")[2]
    if UNKNOWN in name or not _matches(name, PurePosixPath(program).name):
        return UNKNOWN in name
    given = _options(words)
    has_options = all(any(_matches(each, option) for each in given) for option in _options(wanted))
    return has_options and _may_start_with(words[1:], [each for each in wanted if not each.startswith("-")])


def _options(words: list[str]) -> set[str]:
    """Returns the options among `words`, with a group such as `-rf` split into `-r` and `-f`."""
    options = [each for each in words if each.startswith("-")]
    return {one for each in options for one in ([f"-{c}" for c in each[1:]] if each[1:].isalpha() else [each])}


def _may_start_with(words: list[str], wanted: list[str]) -> bool:
    reached = {0}  # how many of the wanted words may have been found
    for before, word in zip(["", *words], words, strict=False):
        if len(wanted) in reached:
            return True
        is_passed_over = word.startswith("-") or _may_take_a_value(before)
        reached = {
            *(n for n in reached if is_passed_over or wanted[n].startswith("*")),
            *(n + 1 + (wanted[n] == "*") for n in reached if _may_match(word, wanted[n + (wanted[n] == "*") :][:1])),
            *(len(wanted) for _ in reached if word.startswith(UNKNOWN) and not is_passed_over),
        }
    return any(set(wanted[n:]) <= {"*"} for n in reached)


def _may_take_a_value(word: str) -> bool:
    return word.startswith("-") and word != "--" and "=" not in word and not word.startswith("--no-")


def _may_match(word: str, wanted: list[str]) -> bool:
    known, is_unknown, _ = word.partition(UNKNOWN)
    return any(_matches(word, each) or (bool(is_unknown and known) and each.startswith(known)) for each in wanted)


def _unwrapped(words: list[str], depth: int = 0) -> Iterator[list[str]]:
    """Yields the command and, if its program runs another as `sudo` does, each tail that may be that other command."""
    yield words
    name = words[0].rpartition("/")[2]
    if depth < _DEEPEST and words[:2] != ["command", "-v"]:
        for start in itertools.islice(_where_programs_may_be(name, words), _DEEPEST if depth == 0 else 2):
            yield from _unwrapped(words[start:], depth + 1)


def _where_programs_may_be(name: str, words: list[str]) -> Iterator[int]:
    if name == "find":
        yield from (n + 1 for n, word in enumerate(words[:-1]) if word in ("-exec", "-execdir", "-ok", "-okdir"))
    first = 1 if name in _WRAPPERS else 2 if " ".join([name, *words[1:2]]) in _WRAPPERS else len(words)
    for n in (n for n in range(first, len(words)) if not re.match(r"-|\d|\w+=", words[n])):
        is_sure = not _may_take_a_value(words[n - 1])
        if is_sure or UNKNOWN not in words[n]:
            yield n
        if is_sure:
            return


def _scripts_in(words: list[str], documents: list[str]) -> list[str] | None:
    """Returns the scripts that a command runs, as with `sh -c` or `eval`, or None if a shell reads one from a pipe."""
    operands = [each for each in words[1:] if not each.startswith("-")]
    if words[0] in ("eval", "trap"):
        return [" ".join(operands)] if words[0] == "eval" else operands[:1]
    if not shell.is_a_shell(words[0].rpartition("/")[2]) or "--version" in words:
        return []
    if flag := next((n for n, each in enumerate(words) if re.fullmatch(r"-\w*c\w*", each)), None):
        return [each for each in words[flag:] if not each.startswith("-")][:1]
    return documents or ([] if operands else None)

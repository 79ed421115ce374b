"""Decides on an agent's command by a session's `allow` and `deny`.

`allow` is read narrowly, and grants only what is certain to be listed. `deny` refuses whatever may be.
"""

import fnmatch
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from spwn.agents import shell
from spwn.agents.shell import UNKNOWN

_WRAPPERS = {
    *("env", "sudo", "doas", "command", "builtin", "exec", "time", "timeout", "nice", "ionice", "nohup", "setsid"),
    *("stdbuf", "flock", "xargs", "find", "watch", "coproc", "busybox", "npx", "uvx"),
}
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
        return "it cannot be read with certainty, so write it more plainly"
    for words in (each for command in script.commands for each in _unwrapped(command.words)):
        if denied := next((each for each in patterns if _may_be(words, shlex.split(each))), None):
            is_unclear = UNKNOWN in words[0].rpartition("/")[2]
            return "its program is not written out, so name it" if is_unclear else f'"{denied}" is denied'
        for inner in _scripts_in(words):
            if why := why_denied(inner.replace(UNKNOWN, "${_}"), patterns, depth + 1):
                return why
    return None


def _is_listed(command: shell.Command, pattern: list[str]) -> bool:
    """A `*` takes any text, and as the last word, nothing too. Variables in front must be in the pattern."""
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
    """The program may be given by its path, options may come between the pattern's words, and more may follow."""
    program, *wanted = pattern[next(n for n, word in enumerate(pattern) if not re.match(r"\w+=", word)) :]
    name = words[0].rpartition("/")[2]
    if UNKNOWN in name:
        return True
    if not _matches(name, PurePosixPath(program).name):
        return False
    reached = {0}  # how many of the pattern's words may have been found
    for before, word in zip(["", *words[1:]], words[1:], strict=False):
        if len(wanted) in reached:
            return True
        reached = {
            *(n for n in reached if word.startswith("-") or before.startswith("-") or wanted[n].startswith(("*", "-"))),
            *(n + 1 + (wanted[n] == "*") for n in reached if _may_match(word, wanted[n + (wanted[n] == "*") :][:1])),
            *(len(wanted) for n in reached if word.startswith(UNKNOWN) and not before.startswith("-")),
        }
    return any(set(wanted[n:]) <= {"*"} for n in reached)


def _may_match(word: str, wanted: list[str]) -> bool:
    known, is_unknown, _ = word.partition(UNKNOWN)
    return any(_matches(word, each) or (bool(is_unknown and known) and each.startswith(known)) for each in wanted)


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """Gives the command and, if its program runs another, each tail of it that may be that one."""
    yield words
    if words[0].rpartition("/")[2] in _WRAPPERS:
        yield from (words[n:] for n in range(1, min(len(words), 100)) if UNKNOWN not in words[n])


def _scripts_in(words: list[str]) -> list[str]:
    if words[0] == "eval":
        return [" ".join(words[1:])]
    takes_one = shell.is_a_shell(words[0].rpartition("/")[2]) and any(re.fullmatch(r"-\w*c\w*", each) for each in words)
    return [each for each in words[1:] if not each.startswith("-")] if takes_one or words[0] == "trap" else []

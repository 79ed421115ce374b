"""`spwn completion`: a script for each shell, which asks this command what can follow the line so far."""

import re
import shlex
from argparse import SUPPRESS, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from spwn.cli.arguments import Argument
from spwn.cli.grammar import COMMANDS, GROUPS, arguments_of, path_in
from spwn.cli.terminal import out
from spwn.client.names import names
from spwn.client.transport import Transport
from spwn.core.control_codes import escape_control_codes
from spwn.core.home import Home

Choices = dict[str, str]
"""The possible completions of a word, each with a short description."""

_ASKS_FOR_A_PATH = 1
"""This exit code tells the shell scripts to fall back on completing a file name."""
_LONGEST_ABOUT = 70
_SCRIPTS = {
    "bash": """\
# In ~/.bashrc: eval "$(spwn completion bash)"
_spwn() {
    local choice
    COMPREPLY=()
    while IFS= read -r choice; do
        COMPREPLY+=("$choice")
    done < <(command spwn completion bash --line="${COMP_LINE:0:COMP_POINT}" ${2+"--word=$2"} 2>/dev/null)
}
complete -o default -F _spwn spwn
""",
    "zsh": """\
#compdef spwn
# In ~/.zshrc, after compinit: eval "$(spwn completion zsh)"
_spwn() {
    local found
    local -a choices
    if found=$(command spwn completion zsh --line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null); then
        choices=(${(f)found})
        _describe spwn choices
    else
        _files
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _spwn "$@"; else compdef _spwn spwn; fi
""",
    "fish": """\
# In ~/.config/fish/config.fish: spwn completion fish | source
function __spwn_complete
    command spwn completion fish --line=(commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
    or __fish_complete_path (commandline --current-token --cut-at-cursor)
end
complete --command spwn --no-files --arguments '(__spwn_complete)'
""",
}


def completion(server: Transport, arguments: Namespace) -> int:
    if arguments.line is None:
        out.write(_SCRIPTS[arguments.shell])
        return 0
    *before, word = _split(arguments.line)[0]
    if (choices := choices_for(before[1:], word, server.home)) is None:
        return _ASKS_FOR_A_PATH
    for name, about in choices.items():
        if name.startswith(word) and name.isprintable():
            out.write(f"{_entry(arguments, name, ' '.join(escape_control_codes(about[:_LONGEST_ABOUT]).split()))}\n")
    return 0


def choices_for(before: list[str], word: str, home: Home) -> Choices | None:
    """Returns the completions of `word`, given the words `before` it (without `spwn`), or None to complete a path."""
    if (path := path_in(before)) is None:
        return {"--help": "", "--version": ""} if word.startswith("-") and not before else _commands_after(before)
    declared = arguments_of(path)
    options = {flag: each for each in declared for flag in _flags(each)}
    argument = _argument_at(before[len(path.split()) :], declared, options)
    flag, equals, value = word.partition("=")
    if equals and flag in options:
        return {f"{flag}={name}": about for name, about in (_values(options[flag], value, home) or {}).items()}
    if word.startswith("-") and not (argument and _flags(argument)):
        helps = {flag: str(settings["help"]) for flag, (_, settings) in options.items()}
        return {flag: about for flag, about in helps.items() if about != SUPPRESS} | {"--help": ""}
    return _values(argument, word, home) if argument else {}


def _commands_after(before: list[str]) -> Choices:
    following = [path.split()[len(before) :] for path in COMMANDS if path.split()[: len(before)] == before]
    return {name: GROUPS[name] if more else COMMANDS[" ".join([*before, name])][1] for name, *more in following}


def _flags(argument: Argument) -> list[str]:
    flags = [flag for flag in argument[0] if flag.startswith("-")]
    return flags + [f"--no-{flag[2:]}" for flag in flags if argument[1].get("action") is BooleanOptionalAction]


def _argument_at(given: list[str], declared: list[Argument], options: dict[str, Argument]) -> Argument | None:
    """Returns the argument that the next word would be a value of, after the words `given`."""
    positionals, waiting = [each for each in declared if not _flags(each)], None
    for word in given:
        if waiting:
            waiting = None
        elif word in options:
            waiting = options[word] if options[word][1].get("action", "append") == "append" else None
        elif positionals and not word.startswith("--") and positionals[0][1].get("nargs") != "*":
            del positionals[0]
    return waiting or next(iter(positionals), None)


def _values(argument: Argument, start: str, home: Home) -> Choices | None:
    settings: dict[str, Any] = argument[1]
    if settings.get("metavar") in ("FILE", "FOLDER", "PATH"):
        return None
    if "names" in settings:
        return names(settings["names"], start, home, Path.cwd())
    return dict.fromkeys(settings.get("choices", ()), "")


def _split(line: str) -> tuple[list[str], str]:
    """Splits a partly typed line. Returns its words, of which the last may be empty, and any unclosed quote."""
    for quote in ("", "'", '"'):
        try:
            *words, last = shlex.split(f"{line}_{quote}")
        except ValueError:
            continue
        return [*words, last[:-1]], quote
    raise AssertionError(line)


def _entry(arguments: Namespace, name: str, about: str) -> str:
    """Spells a choice for the shell. zsh and fish quote what they insert, and bash inserts it as it is."""
    if arguments.shell == "fish":
        return f"{name}\t{about}"
    if arguments.shell == "zsh":
        return ":".join(re.sub(r"[\\:]", r"\\\g<0>", text) for text in (name, about) if text)
    kept, quote = "", _split(arguments.line)[1]
    # bash replaces only the text after the word's last `:` or `=`, which it passes as --word.
    if arguments.word is not None:
        kept = _split(arguments.line.removesuffix(arguments.word))[0][-1]
    rest = name.removeprefix(kept)
    if quote:
        return re.sub("'" if quote == "'" else r'["$`\\!]', rf"{quote}\\\g<0>{quote}", rest)
    return re.sub(r"[^\w/.,:@=+-]", r"\\\g<0>", rest)

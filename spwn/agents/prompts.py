"""Escapes a prompt so that the agent treats all of it as plain text.

Any part of a prompt may come from outside, and each adapter acts on some of it before the model is asked:

    every one      a `/command` at the start, even after white space. Gemini CLI takes `$command` too
    Claude Code    `@path` attaches a file, wherever it is, unasked. `@server:uri` and `@agent-name` are alike.
                   `ultrathink`, `ultracode` and their like change how much it spends
    Codex          `$name` brings in a skill, and a link such as `[$name](app://id)` a skill, a plugin or an app

The text is left as it is wherever that can be done, since a model may copy an invisible character into code.
"""

import re
from collections.abc import Collection

from spwn.agents.protocol import Adapter

BREAK = "\u2060"
"""The word joiner, which cannot be seen and is not white space."""

_PREAMBLE = "The message follows.\n\n"
_LIKE_A_COMMAND = re.compile(r"[\s\ufeff]*[/$]")
_FIRST_WORD = re.compile(r"\s*\S*")
_CLAUDE_TRIGGERS = re.compile(
    r"(?<=[\s\ufeff。、？！])(?=@\S)|(?<=\bultra)(?=(?:think|code|plan|review)\b)", re.IGNORECASE
)
_CODEX_LINK = re.compile(r"(?<=\[[$@])(?=[\w:-]{1,200}\]\s{,20}\()", re.ASCII)
_CODEX_SKILL = re.compile(r"\$([\w:-]+)", re.ASCII)


def as_blocks(
    text: str, adapter: Adapter, commands: Collection[str] | None, *, is_command: bool
) -> list[dict[str, str]]:
    """Returns the content of `session/prompt`. With `is_command`, the first word is left for the agent to act on.

    `commands` are those that the agent has listed, in lower case, or None if it has listed none yet.
    """
    first_word = _FIRST_WORD.match(text) if is_command else None
    start = first_word[0] if first_word else ""
    rest = text[len(start) :]
    if adapter == "codex":
        rest = _without_skills(_CODEX_LINK.sub(BREAK, rest), commands)
    if is_command:
        parts = [start + (_CLAUDE_TRIGGERS.sub(BREAK, rest) if adapter == "claude" else rest)]
    else:
        parts = [_PREAMBLE + rest if _LIKE_A_COMMAND.match(rest) else rest]
        if adapter == "claude":  # Claude Code scans only a message's last block, and drops an empty one
            parts.append("")
    return [{"type": "text", "text": part} for part in parts]


def _without_skills(text: str, commands: Collection[str] | None) -> str:
    def broken(found: re.Match[str]) -> str:
        return f"${BREAK}{found[1]}" if commands is None or found[0].lower() in commands else found[0]

    return _CODEX_SKILL.sub(broken, text)

"""Keeps a notification's text from being taken for a mention, a link or markup.

Apprise escapes text for the services that it knows to take HTML or Markdown. It leaves mentions as they are, and passes
text unchanged to some chat services that read Markdown in every message.
"""

import re

from spwn.core.control_codes import escape_control_codes

_BREAK = "\N{ZERO WIDTH SPACE}"
_STARTS_OF_MARKUP = re.compile(
    r"""
    (?<![a-z\d])@(?=\S) | @(?=everyone|here|channel|room|all\b)  # a mention, though not an e-mail address
    | <(?=[!@\#]|at\b|users/|[a-z]+:)  # the mentions and links of Slack, Discord, Teams, Lark and Google Chat
    | \](?=\()  # a link whose label hides where it leads
    """,
    re.IGNORECASE | re.VERBOSE,
)


def defuse_markup(text: str) -> str:
    """Gives text that reads the same, and in which no service finds a mention or a labelled link."""
    whole = text.encode(errors="replace").decode()  # half of a surrogate pair could never be sent
    return _STARTS_OF_MARKUP.sub(rf"\g<0>{_BREAK}", escape_control_codes(whole))


def code_block(text: str) -> str:
    """Wraps `text` in a Markdown code block that it cannot close.

    Its own backticks are split up, because Discord does not support a fence of more than three.
    """
    inside = re.sub("`(?=`)", f"`{_BREAK}", text)
    return f"```\n{inside}\n```"

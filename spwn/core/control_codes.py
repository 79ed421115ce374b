"""Keeps text from workflows, agents and CI from acting as control codes wherever it is shown."""

import re

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_codes(text: str) -> str:
    """Drops a command's colours, and spells out any other control code."""
    plain = _COLOURS.sub("", text).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), plain)

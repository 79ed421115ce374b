"""This module rewrites an ECMAScript regular expression, as JSON Schema has them, for the `regex` package.

The two share most of their syntax, but differ in what the classes, `.` and `$` match. A pattern is read as if it had
the `u` flag. What only `regex` understands is left as it is.
"""

import re

_DIGIT, _WORD = "0-9", "0-9_A-Za-z"
_CLASSES = {
    r"\d": _DIGIT,
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": _WORD,
    r"\W": r"\x00-/:-@\x5b-\x5e`\x7b-\U0010ffff",
    r"\s": r"\ufeff\p{Zs}\u2028-\u2029\t-\r",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    r"\u3001-\ufefe\uff00-\U0010ffff",
}
_OUTSIDE_A_SET = {
    **{name: f"[{members}]" for name, members in _CLASSES.items()},
    r"\b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    r"\B": f"(?:(?<=[{_WORD}])(?=[{_WORD}])|(?<![{_WORD}])(?![{_WORD}]))",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}
_ESCAPE = r"\\u\{[\da-fA-F]+}|\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\c[A-Za-z]|\\k<\w+>|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^]\\])*+]?|[.$]", re.DOTALL)
_TOKEN_IN_A_SET = re.compile(rf"{_ESCAPE}|-(?=\\[dDwWsS])", re.DOTALL)
_INLINE_FLAGS = re.compile(r"\(\?([a-z]+)[-:)]")


def translated(pattern: str) -> str:
    flags = "".join(_INLINE_FLAGS.findall(pattern))
    meanings = {
        **_OUTSIDE_A_SET,
        ".": "." if "s" in flags else r"[^\n\r\u2028\u2029]",
        "$": "$" if "m" in flags else r"\Z",
    }

    def rewrite(token: re.Match[str]) -> str:
        if token[0] in meanings:
            return meanings[token[0]]
        return _TOKEN_IN_A_SET.sub(_rewrite_in_a_set, token[0]) if token[0].startswith("[") else _escape(token[0])

    return _TOKEN.sub(rewrite, pattern)


def _rewrite_in_a_set(token: re.Match[str]) -> str:
    """Translates one token inside `[...]`.

    In ECMAScript, a dash next to a class such as `\\d` is a literal dash. One before a class is escaped here. One after
    a class needs nothing, since each replacement in `_CLASSES` ends with a range.
    """
    return r"\-" if token[0] == "-" else _CLASSES.get(token[0]) or _escape(token[0])


def _escape(escape: str) -> str:
    if len(escape) <= 2:
        return escape
    if escape.startswith(r"\k"):
        return f"(?P={escape[3:-1]})"
    if escape.startswith(r"\c"):
        return rf"\x{ord(escape[2]) % 32:02x}"
    if escape.startswith(r"\u{"):
        return rf"\U{int(escape[3:-1], 16):08x}"
    pair = bytes.fromhex(escape.replace(r"\u", "")).decode("utf-16-be")
    return rf"\U{ord(pair):08x}"

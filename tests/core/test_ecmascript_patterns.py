"""A schema's `pattern` matches what it matches in JavaScript."""

import json

import pytest

from spwn.core import schemas
from tests.runtime.expressions import in_node

TEXTS = [
    *("", "12", "12\n", "١٢", "é", "aé", "a b", "a_b", "a.b", "a-b", "aa", "ab", "$", "[", "^", "/", "😀", "\\d"),
    *("\n", "\r", "\t", "\b", "\x1c", "\x85", "\xa0", "\u1680", "\u2028", "\u200b", "\u3000", "\ufeff"),
]
PATTERNS = [
    *(f"^{form % name}+$" for name in (r"\d", r"\D", r"\w", r"\W", r"\s", r"\S") for form in ("%s", "[%s]", "[^%s]")),
    *(r"a\b", r"a\B", r"[\b]", "^.$", "^[.$]$", r"^\$$", r"\\d", "^[^]$", "a[]", r"^[\]\[]$", r"^(?<word>\p{L}+)$"),
    *(r"(?<one>.)\k<one>", r"^\u{1F600}$", r"^[\uD83D\uDE00]$", r"^\u00e9$", r"\cJ", r"^\P{Script=Latin}$"),
]


@pytest.mark.parametrize(("patterns", "flags"), [(PATTERNS, "u"), ([r"^[\w-.]+$", r"^[+-\d]+$", r"^[\s-a]+$"], "")])
def test_a_pattern_matches_what_it_does_in_node(patterns, flags):
    matching = f"{json.dumps(TEXTS)}.filter((text) => new RegExp(pattern, '{flags}').test(text))"
    expected = in_node(f"return {json.dumps(patterns)}.map((pattern) => [pattern, {matching}]);", {})
    for pattern, texts in expected:
        schemas.check({"pattern": pattern}, "mine")
        assert [text for text in TEXTS if schemas.mismatch(text, {"pattern": pattern}) is None] == texts, pattern


def test_inline_flags_keep_their_meaning():
    assert schemas.mismatch("A\nb\nc", {"pattern": "(?ims)^a.b$"}) is None

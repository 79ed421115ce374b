"""Finding a typed answer in an agent's reply."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.checks import answers

VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))
PROSE = st.sampled_from(["", "See [1] and {braces}.", "In [0, 1) it holds.", '{"draft": 1}', "```sh\nls\n```"])


@given(VALUES, PROSE, PROSE, st.sampled_from(["{}", "```json\n{}\n```", "```\r\n{}\r\n```", "`{}`"]))
def test_an_answer_is_found_among_prose(value, before, after, wrapping):
    reply = f"{before}\n{wrapping.format(json.dumps({'answer': value}))}\n{after}"
    assert answers.find(reply, {"type": "object", "required": ["answer"]}) == ({"answer": value}, None)


@pytest.mark.parametrize("reply", ['{"all": [{"n": 1}, {"n": 2', '{"all": [{"n": 1},]}', '{"n": NaN}', "[" * 100_000])
def test_part_of_a_broken_answer_is_not_taken_for_the_answer(reply):
    assert "not valid JSON" in answers.find(reply, {"type": "object"}).mismatch


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("It starts as `items = []`.\n```json\n[1]\n```", None),
        ('```json\n["draft"]\n```\n```json\n["a",]\n```', None),
        ("I could not finish.\n- [ ] look at auth", None),
        ("Its type is string[]", None),
        ('Bugs: ["a"], as [1] says. The cause is `string[]`', ["a"]),
        ('```json\n["draft"]\n```\nThat was wrong. It is ["a"].', ["a"]),
        ("There are none: []", []),
    ],
)
def test_a_fragment_that_happens_to_fit_is_not_the_answer(reply, value):
    found = answers.find(reply, {"type": "array", "items": {"type": "string"}})
    assert (found.value if found and not found.mismatch else None) == value

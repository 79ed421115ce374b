"""Finding a typed answer in an agent's reply."""

import json
import time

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


@pytest.mark.parametrize(
    "wrapping",
    [
        "Here it is: ```json\n%s\n```",
        "```json\n%s```",
        "```json\n%s```. That is all.",
        "```json\n%s\n``` That is all.",
        "```json\n%s\n``` Done",
        "```json\r\n%s\r\n```\r\nDone.",
        "\xa0```json\xa0\n%s\n```\xa0",
        "1. First\n    ```json\n    %s\n    ```",
        "- ``` JSON\n  %s\n  ```",
        "````json\n%s\n```",
        "````md\n```js\nx\n```\n````\n```json\n%s\n```",
        "Use ``` to fence it.\n```\n%s\n```",
        "~~~~\n```json\n%s\n```\n~~~~",
    ],
)
@pytest.mark.parametrize(("value", "kind"), [(42, "integer"), ("yes", "string"), ([], "array"), ({"a": 1}, "object")])
def test_an_answer_is_found_however_loosely_it_is_fenced(wrapping, value, kind):
    assert answers.find(wrapping % json.dumps(value), {"type": kind}) == (value, None)


@pytest.mark.parametrize("wrapping", ["```json\n%s\nDone.", "```json %s```", "```%s\n```", "~~~json\n%s\n~~~"])
def test_an_object_is_found_in_what_is_no_proper_fence(wrapping):
    assert answers.find(wrapping % '{"a": 1}', {"type": "object"}) == ({"a": 1}, None)


@pytest.mark.parametrize("text", ["```js\nx\n```", "a[0]``` b"])
def test_a_fence_marker_in_an_answers_string_does_not_end_the_answer(text):
    assert answers.find(f"```json\n{json.dumps({'a': text})}\n```", {"type": "object"}) == ({"a": text}, None)


def test_an_object_in_a_sample_of_code_is_not_the_answer():
    reply = '{"n": 1}\n```python\nx = {"n": 2}\n```'
    assert answers.find(reply, {"required": ["n"]}) == ({"n": 1}, None)


@pytest.mark.parametrize("unit", ["words\n", "`", "```a\n", "```sh\nls\n```\n", "# a\n", "a ``` ", " "])
def test_a_huge_reply_is_read_in_linear_time(unit):
    reply = "x" + unit * (200_000 // len(unit)) + '\n```json\n{"n": 1}\n```'
    started = time.process_time()
    assert answers.find(reply, {"required": ["n"]}) == ({"n": 1}, None)
    assert time.process_time() - started < 5

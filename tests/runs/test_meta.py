"""The inputs that a workflow's `meta` declares."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.core.models import parse
from spwn.runs.inputs import Input
from spwn.runs.meta import Meta


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_given_as_text_is_that_number(number):
    assert Input(type="number").convert(repr(number)) == number


def filled(declared, **inputs):
    return parse(Meta, {"inputs": {"x": declared}}, "meta").fill_inputs(inputs)


@pytest.mark.parametrize(
    ("declared", "value", "converted"),
    [
        ({}, " 1 ", " 1 "),
        ({"default": 3}, " 1e3 ", 1000),
        ({"type": "number"}, "-.5", -0.5),
        ({"default": 3}, 0, 0),
        ({"default": True}, "OFF", False),
        ({"default": True}, False, False),
        ({"type": "boolean"}, "1", True),
        ({"default": 3}, "", 3),
        ({"type": "number", "default": "7"}, None, 7),
        ({"default": ["bug", "ci"], "label": "Labels"}, None, ["bug", "ci"]),
        ({"default": {"a": 1}}, '{"b": 2}', {"b": 2}),
        ({"type": "number", "default": "auto"}, None, "auto"),
        ({"type": "list"}, "a,b", ["a,b"]),
        ({"type": "list"}, ["a", "a"], ["a", "a"]),
        ({"type": "list", "default": "a"}, "", ["a"]),
        ({"type": "list", "default": ["a"]}, [], []),
        ({"choices": ["a", "b"], "default": ["a"]}, "b", ["b"]),
        ({"choices": [1, 2]}, "2", 2),
        ({"choices": ["caf\xe9"]}, "cafe\u0301", "caf\xe9"),
        ({"type": "number"}, ["3", "3"], 3),
    ],
)
def test_an_input_takes_its_declared_type_or_its_default(declared, value, converted):
    found = filled(declared, x=value)["x"]
    assert (found, type(found)) == (converted, type(converted))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("number", value) for value in ("nan", "1e999", "1_000", "0x10", "٣", True)),
        ("boolean", "maybe"),
        ("boolean", 1),
        ("string", 1),
    ],
)
def test_a_value_of_another_type_is_refused_by_name(kind, value):
    with pytest.raises(SpwnError, match="the input 'x' should be"):
        filled({"type": kind}, x=value)


def test_an_optional_input_with_no_value_is_left_out():
    assert filled({}) == {}


@pytest.mark.parametrize(
    ("declared", "inputs", "said"),
    [
        ({"required": True}, {"x": ""}, "is required"),
        ({}, {"X": "1"}, "did you mean 'x'"),
        ({"default": ["bug"]}, {"x": "ci"}, "should be JSON like its default"),
        ({}, {"x": ["a", "b"]}, "is given twice"),
        ({"type": "list"}, {"x": [1]}, "should be a list of texts"),
        ({"type": "list", "required": True}, {"x": []}, "is required"),
        ({"choices": ["a", "b"]}, {"x": "c"}, "should be one of a, b, not 'c'"),
        ({"type": "list", "choices": ["a"]}, {"x": ["a", "c"]}, "should be one of a, not 'c'"),
        ({"choices": ["a"], "default": "b"}, {}, "its default should be one of a"),
        ({"choices": ["a", 1]}, {}, "all texts or all numbers"),
        ({"choices": []}, {}, "choices"),
        ({"requried": True}, {}, "did you mean 'required'"),
    ],
)
def test_a_missing_or_unknown_input_or_key_is_named(declared, inputs, said):
    with pytest.raises(SpwnError, match=said):
        filled(declared, **inputs)


@pytest.mark.parametrize("key", ["author", "version", "tags", "status", "config", "title", "outputs", "timeout"])
def test_meta_may_have_keys_of_the_authors_own(key):
    assert parse(Meta, {key: "x", "name": "n"}, "meta").to_json() == {"name": "n"}


@pytest.mark.parametrize("key", ["keepalive", "keep-alive", "input", "permision", "budegt", "schedual", "Confine"])
def test_a_slip_for_one_of_our_keys_is_refused(key):
    with pytest.raises(SpwnError, match="did you mean"):
        parse(Meta, {key: True}, "meta")

"""YAML is read as people mean it."""

import pytest

from spwn.checks.yaml_text import documents


@pytest.mark.parametrize("text", ["off", "no", "yes", "010", "0x10", "1.10", "1e3", "12:30", "2027-01-02"])
def test_what_only_looks_like_another_type_stays_text(text):
    assert documents(f"a: {text}") == [{"a": text}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("true", True),
        ("FALSE", False),
        ("~", None),
        ("", None),
        ("-12", -12),
        ("0", 0),
        ("1.5", 1.5),
        ("!Ref x", "!Ref"),
    ],
)
def test_plain_values_have_their_types(text, value):
    found = documents(f"a: {text}")[0]["a"]
    assert (found, type(found)) == (value, type(value))


def test_documents_anchors_and_merges_are_read():
    assert documents("a: &x {n: 1, m: 1}\nb: {<<: *x, m: 2}\n---\n[1]") == [
        {"a": {"n": 1, "m": 1}, "b": {"n": 1, "m": 2}},
        [1],
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\na: 2", "line 11: 'a' is given twice"),
        ("a: 1\nb: c: d", "line 11: "),
        pytest.param("[" * 201 + "]" * 201, "nested too deeply", id="deep"),
        ("a: \x07", "control characters"),
        ("!!python/name:len ''", "constructor"),
    ],
)
def test_a_mistake_is_named_with_its_line_in_the_file(text, said):
    with pytest.raises(ValueError, match=said):
        documents(text, first_line=10)

"""The diff that a person is shown of an edit that an agent asks to make."""

import re

from hypothesis import given
from hypothesis import strategies as st

from spwn.agents.edits import diff_of
from spwn.agents.protocol import Request

LINES = st.lists(st.sampled_from(["a", "b", "", "-c", "+d", "@@", "diff --git a/x b/x", "e\r"]), max_size=30)


def edit(old, new):
    return [{"type": "diff", "path": "f", "oldText": old, "newText": new}]


def applied(diff, old):
    header, *lines = diff.removesuffix("\n").split("\n")[3:]
    start, length = map(int, header.split()[1][1:].split(","))
    assert [line[1:] for line in lines if line[0] != "+"] == old[start - 1 : start - 1 + length]
    return [*old[: start - 1], *(line[1:] for line in lines if line[0] != "-"), *old[start - 1 + length :]]


@given(LINES, LINES)
def test_the_diff_turns_the_old_text_into_the_new(old, new):
    texts = ["".join(f"{line}\n" for line in side) for side in (old, new)]
    assert applied(diff_of(edit(*texts)), old) == new


def test_a_small_edit_to_a_long_file_is_a_small_diff():
    old = [str(n) for n in range(100_000)]
    new = [*old[:500], "changed", *old[501:]]
    assert diff_of(edit("\n".join(old), "\n".join(new))).count("\n") == 12


def test_a_secret_of_several_lines_is_masked_in_it():
    request = Request(kind="permission", title="Edit", options=[], content=edit(None, "one\ntwo\nrest"))
    assert request.masked(lambda text: re.sub(r"one(\n|\\n)two", "***", text)).diff.endswith("\n+***\n+rest\n")

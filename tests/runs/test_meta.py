"""The inputs that a workflow's `meta` declares."""

from hypothesis import given
from hypothesis import strategies as st

from spwn.runs.meta import Input


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_given_as_text_is_that_number(number):
    assert Input(type="number").convert(repr(number)) == number

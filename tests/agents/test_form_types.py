"""A form's field can list several types, as JSON Schema allows."""

import asyncio

import pytest

from spwn.agents.requests import ask_form
from tests.agents.test_requests import answering, form


@pytest.mark.parametrize(
    ("types", "words", "value"),
    [(["null", "integer"], "12", 12), (["string", "null"], "12", "12"), (["boolean", "null"], "yes", True)],
)
def test_an_answer_takes_the_first_type_that_is_not_null(types, words, value):
    assert asyncio.run(ask_form(form(q={"type": types}), answering(words)[0]))["content"] == {"q": value}

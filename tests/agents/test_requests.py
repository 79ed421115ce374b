"""Reading a person's answer to an agent, and putting the agent's forms as questions."""

import asyncio

import pytest

from spwn.agents.protocol import Choice, Request
from spwn.agents.requests import ask_form, ask_permission, interpret
from spwn.core.errors import SpwnError

ALWAYS = Choice(id="a", label="Always", kind="allow_always")
ONCE = Choice(id="o", label="Just once", kind="allow_once")
REJECT = Choice(id="r", label="No", kind="reject_once")
RED = Choice(id="red", label="Crimson", kind="choice")


def request(kind, *options):
    return Request(kind=kind, title="Go?", options=list(options))


def answering(*replies):
    """An `ask` that gives these replies in turn, and the list of the titles that it is asked."""
    titles = []

    async def ask(asked):
        titles.append(asked.title)
        return interpret(asked, replies[len(titles) - 1])

    return ask, titles


def form(**fields):
    return {"message": "Tell me", "requestedSchema": {"properties": fields}}


@pytest.mark.parametrize(
    ("asked", "words", "answer"),
    [
        (request("permission", ALWAYS, ONCE, REJECT), "allow", ONCE),
        (request("permission", ALWAYS, REJECT), "allow", ALWAYS),
        (request("permission", ONCE, REJECT), "deny", REJECT),
        (request("permission", ONCE), "deny", None),
        (request("permission", ALWAYS, ONCE), "a", ALWAYS),
        (request("permission", ALWAYS, ONCE), "JUST ONCE", ONCE),
        (request("question", RED), "crimson", RED),
        (request("question", RED), "blue", "blue"),
        (request("question", RED), "deny", None),
    ],
)
def test_words_pick_a_choice_a_refusal_or_a_free_answer(asked, words, answer):
    assert interpret(asked, words) == answer


@pytest.mark.parametrize(
    ("asked", "words", "choices"),
    [
        (request("permission", ONCE), "sure", "allow, deny, o"),
        (request("question", RED), "allow", "deny, any text, red"),
    ],
)
def test_words_that_are_no_answer_are_refused_with_the_choices(asked, words, choices):
    with pytest.raises(SpwnError, match=f"choose from {choices}$"):
        interpret(asked, words)


@pytest.mark.parametrize(
    ("words", "outcome"), [("allow", {"outcome": "selected", "optionId": "o"}), ("deny", {"outcome": "cancelled"})]
)
def test_a_permission_is_selected_or_cancelled(words, outcome):
    ask, titles = answering(words)
    options = [{"optionId": "o", "name": "Once", "kind": "allow_once"}]
    assert asyncio.run(ask_permission(options, {"title": "Edit a.txt"}, ask)) == {"outcome": outcome}
    assert titles == ["Edit a.txt"]


@pytest.mark.parametrize(
    ("field", "words", "value"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "integer"}, "12", 12),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "integer"}, "many", "many"),
        ({"type": "boolean"}, "yes", True),
        ({"type": "boolean"}, "No", False),
        ({"type": "string", "oneOf": [{"const": "r", "title": "Red"}]}, "red", "r"),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, "B", ["b"]),
    ],
)
def test_an_answer_takes_the_type_of_its_field(field, words, value):
    assert asyncio.run(ask_form(form(q=field), answering(words)[0])) == {"action": "accept", "content": {"q": value}}


@pytest.mark.parametrize(("words", "content"), [("a", {"q": "a"}), ("neither", {"q_other": "neither"})])
def test_a_text_field_after_a_choice_takes_its_free_answer(words, content):
    ask, titles = answering(words)
    reply = asyncio.run(ask_form(form(q={"enum": ["a"]}, q_other={"type": "string"}), ask))
    assert (reply["content"], len(titles)) == (content, 1)


def test_each_field_is_asked_in_its_best_words_and_one_refusal_declines_the_form():
    ask, titles = answering("x", "x", "deny")
    fields = form(
        a={"title": "Why?", "description": "The whole reason"}, b={"title": "B"}, c={"description": "Name it"}, d={}
    )
    assert asyncio.run(ask_form(fields, ask)) == {"action": "decline"}
    assert titles == ["Why?", "Tell me", "Name it"]


def test_a_question_that_takes_several_choices_reads_a_list_or_commas():
    options = [Choice(id=name, label=name.title(), kind="choice") for name in ("red", "green, dark", "blue")]
    question = Request(kind="question", title="Which?", options=options, multiple=True)
    assert interpret(question, "Blue, 1") == [options[0], options[2]]
    assert interpret(question, '["green, dark", "red"]') == options[:2]
    assert interpret(question, "green, dark") == options[1]
    assert interpret(question, "red, but pale") == "red, but pale"
    assert interpret(question.model_copy(update={"multiple": None}), "red, blue") == "red, blue"

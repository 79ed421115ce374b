"""Turns an agent's permission requests and forms into single questions, and the answers into responses.

A workflow or a person then has only one simple shape to answer, whichever agent is asking.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from spwn.agents.edits import diff_of
from spwn.agents.protocol import Choice, Request
from spwn.core.errors import SpwnError

Answer = Choice | list[Choice] | str | None
"""An answer is one of the request's choices, several if it takes them, free text, or None to decline."""
Ask = Callable[[Request], Awaitable[Answer]]
FieldValue = str | bool | int | float | list[str]

_BY_WORD = {"allow": ("allow_once", "allow_always"), "deny": ("reject_once", "reject_always")}


class PermissionOutcome(TypedDict):
    outcome: Literal["selected", "cancelled"]
    optionId: NotRequired[str]


class PermissionResponse(TypedDict):
    outcome: PermissionOutcome


class FormResponse(TypedDict):
    action: Literal["accept", "decline"]
    content: NotRequired[dict[str, FieldValue]]


def interpret(request: Request, words: str) -> Answer:
    """Returns the answer that `words` mean: "allow", "deny", a choice's id or label, or free text for a question.

    "allow" and "deny" are matched by a choice's kind, because the ids differ between agents.
    """
    for kind in _BY_WORD.get(words, ()):
        if choice := next((option for option in request.options if option.kind == kind), None):
            return choice
    for option in request.options:
        if words == option.id or words.casefold() == option.label.casefold():
            return option
    if words == "deny":
        return None
    if several := _several(request, words):
        return several
    if request.kind == "question" and words != "allow":
        return words
    known = ", ".join(["allow", "deny"] if request.kind == "permission" else ["deny", "any text"])
    choices = "".join(f", {option.id}" for option in request.options)
    raise SpwnError("invalid", f"'{words}' does not answer \"{request.title}\": choose from {known}{choices}")


def typed_in(question: Request, text: str) -> Answer:
    """Returns the answer that typing `text` at a question gives: the choice with that number or label, or the text."""
    for option in question.options:
        if text.strip().casefold() == option.label.casefold():
            return option
    numbered = {str(number): option for number, option in enumerate(question.options, start=1)}
    return numbered.get(text.strip()) or _several(question, text) or text


def _several(question: Request, text: str) -> list[Choice] | None:
    """Reads a JSON list of choices, or choices with commas between: each by its id, its label or its number."""
    if not question.multiple:
        return None
    known = {str(number): option for number, option in enumerate(question.options, start=1)}
    known |= {name.casefold(): option for option in question.options for name in (option.label, option.id)}
    try:
        names = json.loads(text) if text.lstrip().startswith("[") else text.split(",")
    except ValueError:
        return None
    chosen = [known.get(str(name).strip().casefold()) for name in names]
    return [option for option in question.options if option in chosen] if all(chosen) else None


def refuses(answer: Answer) -> bool:
    return answer is None or (isinstance(answer, Choice) and answer.kind in _BY_WORD["deny"])


async def ask_permission(offered: list[dict[str, Any]], call: dict[str, Any], ask: Ask) -> PermissionResponse:
    """Puts the options and the tool call of a `session/request_permission` to `ask`, and returns the response."""
    options = [Choice(id=each["optionId"], label=each["name"], kind=each["kind"]) for each in offered]
    given = given if isinstance(given := call.get("rawInput"), dict) else {}
    command, plan = given.get("command"), given.get("plan") if call.get("kind") == "switch_mode" else None
    if isinstance(command, list):
        from spwn.agents.shell import as_script

        command = as_script(list(map(str, command)))
    command, plan = (each if isinstance(each, str) else None for each in (command, plan))
    content = call.get("content") or []
    places = [*(call.get("locations") or []), *content]
    paths = [each["path"] for each in places if isinstance(each, dict) and isinstance(each.get("path"), str)]
    request = Request(
        kind="permission",
        title=call.get("title") or "use a tool",
        options=options,
        command=command,
        plan=plan,
        diff=diff_of(content),
        content=content,
        tool_kind=call.get("kind") or "other",
        input=call.get("rawInput"),
        paths=list(dict.fromkeys(paths)),
    )
    answer = await ask(request)
    if isinstance(answer, Choice):
        return {"outcome": {"outcome": "selected", "optionId": answer.id}}
    return {"outcome": {"outcome": "cancelled"}}


async def ask_form(params: dict[str, Any], ask: Ask) -> FormResponse:
    """Puts each field of an agent's form to `ask` as a question, and returns the response for the agent.

    A plain text field that follows a choice, and is named after it, is not asked. It takes that question's free answer.
    """
    fields = list(params.get("requestedSchema", {}).get("properties", {}).items())
    content: dict[str, FieldValue] = {}
    while fields:
        name, schema = fields.pop(0)
        options = _choices(schema)
        other = fields.pop(0)[0] if options and fields and _is_free_text_for(name, *fields[0]) else None
        title, multiple = _question_text(schema, params["message"]), _main_type(schema.get("type")) == "array"
        answer = await ask(Request(kind="question", title=title, options=options, multiple=multiple or None))
        if answer is None:
            return {"action": "decline"}
        if isinstance(answer, list):
            content[name] = [choice.id for choice in answer]
        elif isinstance(answer, str) and other:
            content[other] = answer
        else:
            content[name] = _as_type(
                answer.id if isinstance(answer, Choice) else answer, _main_type(schema.get("type"))
            )
    return {"action": "accept", "content": content} if content else {"action": "decline"}


def _question_text(schema: dict[str, Any], message: str) -> str:
    """Returns the text that looks most like the question.

    Agents put the question in the field's title, in its description, or in the form's message.
    """
    texts: list[str] = [schema.get("title") or "", schema.get("description") or message]
    return max(texts, key=lambda text: (text.endswith("?"), len(text)))


def _choices(schema: dict[str, Any]) -> list[Choice]:
    if _main_type(schema.get("type")) == "boolean":
        return [Choice(id="true", label="Yes", kind="choice"), Choice(id="false", label="No", kind="choice")]
    schema = schema.get("items", schema)
    listed = schema.get("oneOf") or schema.get("anyOf") or [{"const": value} for value in schema.get("enum", [])]
    return [
        Choice(
            id=str(each["const"]),
            label=str(each.get("title") or each["const"]),
            kind="choice",
            description=each.get("description"),
        )
        for each in listed
    ]


def _is_free_text_for(question: str, name: str, schema: dict[str, Any]) -> bool:
    return name.startswith(question) and _main_type(schema.get("type")) == "string" and not _choices(schema)


def _main_type(kind: str | list[str] | None) -> str | None:
    """Returns a field's type, or from a list of types, the first that is not "null"."""
    return next((each for each in kind if each != "null"), None) if isinstance(kind, list) else kind


def _as_type(text: str, kind: str | None) -> FieldValue:
    """Converts an answer to the JSON Schema type `kind`. Text that should be a number, and is not, stays text."""
    if kind == "array":
        return [text]
    if kind == "boolean":
        return text == "true"
    converters: dict[str, Callable[[str], FieldValue]] = {"integer": int, "number": float}
    try:
        return converters.get(kind or "", str)(text)
    except ValueError:
        return text

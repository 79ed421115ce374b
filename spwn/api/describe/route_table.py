"""Writes the table of routes in `docs/http.md`, from the OpenAPI document."""

from spwn.api.describe import openapi
from spwn.api.describe.schemas import Schema
from spwn.api.operation import LINES_TYPE

_PLAIN = {"boolean": "true or false", "string": "text", "object": "an object", "null": "null"}


def table() -> str:
    rows = ["| Request | Does | Takes | Gives |", "|---|---|---|---|"]
    for path, methods in openapi.document()["paths"].items():
        for method, described in methods.items():
            cells = [f"`{method.upper()} {path}`", described["description"], _takes(described), _gives(described)]
            rows.append(f"| {' | '.join(cells)} |".replace("|  |", "| |"))
    return "\n".join(rows) + "\n"


def _takes(described: Schema) -> str:
    in_query = [each for each in described["parameters"] if each["in"] == "query" and each["name"] != "project"]
    required = {each["name"]: each["required"] for each in in_query}
    if "requestBody" in described:
        body = described["requestBody"]["content"][openapi.JSON_TYPE]["schema"]
        required |= {name: name in body["required"] for name in body["properties"]}
    in_order = sorted(required, key=lambda name: not required[name])
    return ", ".join(f"**`{name}`**" if required[name] else f"`{name}`" for name in in_order)


def _gives(described: Schema) -> str:
    answers = [
        f"lines of {_named(content['schema']['items']['anyOf'][0])}"
        if media_type == LINES_TYPE
        else _named(content["schema"])
        for media_type, content in described["responses"]["200"]["content"].items()
    ]
    return " or ".join(answers)


def _named(schema: Schema) -> str:
    if "$ref" in schema:
        return f"`{schema['$ref'].removeprefix(openapi.PREFIX)}`"
    if "anyOf" in schema:
        return " or ".join(map(_named, schema["anyOf"]))
    if schema.get("items") == {"type": "string"}:
        return "`string[]`"
    return f"{_named(schema['items'])[:-1]}[]`" if schema["type"] == "array" else _PLAIN[schema["type"]]

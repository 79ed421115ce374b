"""Writes the OpenAPI document of the routes that `spwn serve` offers."""

import functools
import inspect
import re
import types
from collections.abc import AsyncGenerator
from typing import Any, Union, get_args, get_origin

from typing_extensions import TypedDict

from spwn import __version__
from spwn.api.describe.schemas import Schema, Schemas
from spwn.api.operation import LINES_TYPE, Followed, Operation, operations_in
from spwn.api.operations import MODULES_WITH_ROUTES
from spwn.core.models import ErrorJson, InputModel, Json

JSON_TYPE = "application/json"
PREFIX = "#/components/schemas/"

_ABOUT = (
    "The API of `spwn serve`. Arguments go in the query or the body. An answer of type "
    f"`{LINES_TYPE}` has a JSON value on each line, and its schema describes those lines as an array."
)
_PROJECT = {
    "name": "project",
    "in": "query",
    "description": "A project's id. By default, the request is about the project that was served.",
    "schema": {"type": "string"},
}


class Failure(TypedDict):
    error: ErrorJson


@functools.cache
def document() -> dict[str, Json]:
    offered = [each for module in MODULES_WITH_ROUTES for each in operations_in(module) if "port" in each.channels]
    answers = [_answer_types(each.result) for each in offered]
    kinds = [
        Failure,
        *(each.params or InputModel for each in offered),
        *(kind for by_type in answers for kind in by_type.values()),
    ]
    schemas = Schemas(kinds, "port", PREFIX)
    failure, *rest = schemas.roots
    params, results = rest[: len(offered)], iter(rest[len(offered) :])
    paths: dict[str, dict[str, Json]] = {}
    for each, takes, by_type in zip(offered, params, answers, strict=True):
        assert each.route
        content = {media_type: {"schema": next(results)} for media_type in by_type}
        responses = {
            "200": {"description": "The answer.", "content": content},
            "default": {"description": "An error.", "content": {JSON_TYPE: {"schema": failure}}},
        }
        described = {**_heading(each), **_arguments(each, schemas.resolved(takes)), "responses": responses}
        paths.setdefault(each.route.path.replace(":path", ""), {})[each.route.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "spwn", "version": __version__, "description": _ABOUT},
        "servers": [{"url": "/api"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {name: schemas.definitions[name] for name in sorted(schemas.reached_from(paths))},
        },
    }


def _answer_types(result: Any) -> dict[str, Any]:
    """Gives the type of the answer for each media type that an operation can answer with."""
    by_type: dict[str, Any] = {}
    for kind in get_args(result) if get_origin(result) in (Union, types.UnionType) else [result]:
        if get_origin(kind) is Followed:
            by_type[LINES_TYPE] = list[get_args(kind)[1] | Failure]  # type: ignore[misc]
        elif get_origin(kind) is AsyncGenerator:
            by_type[LINES_TYPE] = list[get_args(get_args(kind)[0])[0] | Failure]  # type: ignore[misc]
        else:
            by_type[JSON_TYPE] = by_type[JSON_TYPE] | kind if JSON_TYPE in by_type else kind
    return by_type


def _heading(operation: Operation) -> dict[str, Json]:
    subject, name = operation.function.__module__.rpartition(".")[2], operation.function.__name__
    description = " ".join(str(inspect.getdoc(operation.function)).split())
    return {"operationId": f"{subject}_{name}", "tags": [subject], "description": description}


def _arguments(operation: Operation, params: Schema) -> dict[str, Json]:
    """Sorts an operation's parameters into those of the path, and those of the query or else the body."""
    assert operation.route
    properties, required = dict(params["properties"]), params.get("required", [])

    def parameter(name: str, where: str) -> Schema:
        schema = dict(properties.pop(name))
        about = {"description": schema.pop("description")} if "description" in schema else {}
        if "anyOf" in schema:  # a query has no way to say null
            schema = next(each for each in schema["anyOf"] if each != {"type": "null"})
        return {"name": name, "in": where, "required": name in required, **about, "schema": schema}

    parameters = [*(parameter(name, "path") for name in re.findall(r"{(\w+)", operation.route.path)), _PROJECT]
    if operation.route.method in ("GET", "DELETE") or not properties:
        return {"parameters": [*parameters, *(parameter(name, "query") for name in list(properties))]}
    needed = [name for name in required if name in properties]
    body = {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}
    return {
        "parameters": parameters,
        "requestBody": {"required": bool(needed), "content": {JSON_TYPE: {"schema": body}}},
    }

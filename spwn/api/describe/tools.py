"""Describes the tools of `spwn mcp`: the operations whose declaration gives them a name there."""

import functools
import inspect
import re

from typing_extensions import TypedDict

from spwn.api.describe.schemas import Schema, Schemas
from spwn.api.operation import Operation, operations_in
from spwn.api.operations import MODULES_WITH_ROUTES
from spwn.core.models import InputModel

_LINK = re.compile(r"\[(.*?)]\(.*?\)")


class ToolAnnotations(TypedDict):
    readOnlyHint: bool


class Tool(TypedDict):
    name: str
    description: str
    inputSchema: Schema
    annotations: ToolAnnotations


@functools.cache
def offered() -> dict[str, Operation]:
    return {each.mcp: each for module in MODULES_WITH_ROUTES for each in operations_in(module) if each.mcp}


@functools.cache
def described() -> list[Tool]:
    schemas = Schemas([each.params or InputModel for each in offered().values()], "mcp")
    return [
        {
            "name": name,
            "description": _LINK.sub(r"\1", " ".join(str(inspect.getdoc(each.function)).split())),
            "inputSchema": {key: value for key, value in schemas.resolved(takes).items() if key != "description"},
            "annotations": {"readOnlyHint": each.route is not None and each.route.method == "GET"},
        }
        for (name, each), takes in zip(offered().items(), schemas.roots, strict=True)
    ]

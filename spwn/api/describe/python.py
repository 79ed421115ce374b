"""Writes `spwn/client/results.py`: a dataclass for each answer that the Python client's sessions give."""

import json

from pydantic.alias_generators import to_snake

from spwn.api.describe.schemas import Schema, Schemas
from spwn.api.operations.commands import ExecResult
from spwn.sessions import views
from spwn.sessions.events import SessionStatus
from spwn.sessions.merge_status import SessionMergeStatus
from spwn.sessions.pushing import Pushed
from spwn.sessions.syncing import SyncOutcome
from spwn.sessions.transcript import TranscriptTurn
from spwn.sessions.verification_outcome import VerifyOutcome

_ANSWERS = (
    *(views.SessionFields, SessionStatus, views.TurnResult, TranscriptTurn, ExecResult),
    *(SessionMergeStatus, SyncOutcome, VerifyOutcome, Pushed),
)
_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_HEAD = '''"""The answers of the client's sessions. `make generate` writes this file from the declarations."""

# fmt: off
# ruff: noqa: E501
from dataclasses import dataclass
from typing import Any, Literal
'''


def module() -> str:
    schemas = Schemas(_ANSWERS, "socket")
    body = "\n\n".join(_definition(name, schemas.definitions[name]) for name in schemas.reached_from(schemas.roots))
    return _HEAD + ("\n\n" if body.startswith("@") else "\n") + body  # the blank lines that ruff wants


def _definition(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"{name} = {_type(schema)}\n"
    lines = [f'"""{schema["description"]}"""', ""] if "description" in schema else []
    for key, each in schema["properties"].items():
        kind = _type(each)
        if key not in schema.get("required", []):
            kind += " = None" if kind.endswith(("None", "Any")) else " | None = None"
        lines += [f"{to_snake(key)}: {kind}", *([f'"""{each["description"]}"""'] if "description" in each else [])]
    body = "".join(f"    {line}".rstrip() + "\n" for line in lines)
    return f"@dataclass(frozen=True, kw_only=True)\nclass {name}:\n{body}"


def _type(schema: Schema) -> str:
    match schema:
        case {"$ref": name}:
            return str(name)
        case {"anyOf": options}:
            return " | ".join(map(_type, options))
        case {"const": value}:
            return f"Literal[{json.dumps(value) if isinstance(value, str) else value}]"
        case {"enum": values}:
            return f"Literal[{', '.join(map(json.dumps, values))}]"
        case {"type": "array", "items": items}:
            return f"list[{_type(items)}]"
        case {"type": kind}:
            return _PLAIN[kind]
    return "Any"

"""Writes the data types of `spwn.d.ts`. The functions, and the types that hold functions, are written by hand."""

import json
import textwrap
from typing import Any

from spwn.agents.equipment import EquipOptions, McpServer
from spwn.api.describe.schemas import Schema, Schemas, ancestors, nested
from spwn.api.handlers import HookOptions
from spwn.api.operations import agents, commands, landing, sessions, turns
from spwn.checks import contract, recovery, results
from spwn.core.config import Confine
from spwn.core.models import ErrorCode
from spwn.github.checks import ChecksOutcome
from spwn.hooks.runner import HookQuestion
from spwn.runs import inputs, meta, permissions
from spwn.runs.events import Emitted
from spwn.sessions import events, views
from spwn.sessions.checks import Checks
from spwn.sessions.merge_status import SessionMergeStatus
from spwn.sessions.prompt_options import PromptOptions
from spwn.sessions.pushing import Pushed
from spwn.sessions.syncing import SyncOutcome
from spwn.sessions.transcript import TranscriptTurn
from spwn.sessions.verification_outcome import VerifyOutcome
from spwn.store.runs import RunStatus

_INPUTS: dict[str, Any] = {
    "WorkflowMeta": meta.Meta,
    "WorkflowInput": inputs.Input,
    "Permissions": permissions.Permissions,
    "ExecOptions": commands.ExecOptions,
    "HookOptions": HookOptions,
    "McpServer": McpServer,
    "EquipOptions": EquipOptions,
    "ForkOptions": sessions.ForkOptions,
    "Confine": Confine,
    "PromptOptions": PromptOptions,
    "SessionOptions": sessions.SessionOptions,
    "AgentRunOptions": agents.AgentRunOptions,
    "WaitOptions": turns.WaitOptions,
    "MergeOptions": landing.MergeOptions,
    "Checks": Checks,
    "Contract": contract.Contract,
    "CommandCheck": contract.Command,
    "Recovery": recovery.Recovery,
}
_RESULTS: dict[str, Any] = {
    kind.__name__.removesuffix("Json"): kind
    for kind in (
        *(ErrorCode, RunStatus, Emitted, commands.ExecResult, ChecksOutcome, agents.AgentInfo, agents.AgentRunResult),
        *(views.SessionFields, events.SessionStatus, events.SessionEvent, events.StatusEvent, events.RunEndedEvent),
        *(
            events.HostAllowedEvent,
            events.InboxItem,
            HookQuestion,
            views.TurnResult,
            views.FinishedTurn,
            views.BlockedTurn,
            views.AgentRequest,
            views.Usage,
        ),
        *(TranscriptTurn, SessionMergeStatus, SyncOutcome, VerifyOutcome, Pushed),
        *(results.Checked, results.ReportJson, results.ReportItem, results.AttemptJson),
    )
}
_EXPORTS = {**_INPUTS, **_RESULTS}
"""The types that have a name in TypeScript. Any other is written out where it is used."""

_PLAIN = {"integer": "number", **{name: name for name in ("string", "number", "boolean", "null", "object")}}
_WIDTH = 120


def declarations() -> str:
    writer = _Writer()
    return "\n".join(map(writer.declaration, _EXPORTS))


class _Writer:
    """Writes the declarations. In an input type, optional fields exclude null and arrays are `readonly`."""

    def __init__(self) -> None:
        self._schemas = Schemas(list(_EXPORTS.values()), "workflow")
        self._roots = dict(zip(_EXPORTS, self._schemas.roots, strict=True))
        self._exported_as = {self._schemas.name_of(root): name for name, root in self._roots.items()}
        self._is_input = False

    def declaration(self, name: str) -> str:
        schema, self._is_input = self._schemas.resolved(self._roots[name]), name in _INPUTS
        head = f"{name}<T = any>" if self._is_generic(name) else name
        if "properties" not in schema:
            return f"{_comment(schema)}export type {head} ={_wrapped(self._alternatives(schema), len(head))};\n"
        bases = _exported_bases(name)
        inherited = {member for base in bases for member in self._members(self._schemas.resolved(self._roots[base]))}
        own = [member for member in self._members(schema) if member not in inherited]
        extends = f" extends {', '.join(map(self._reference, bases))}" if bases else ""
        return f"{_comment(schema)}export interface {head}{extends} {_block(own)}\n"

    def _is_generic(self, name: str) -> bool:
        parts = [self._schemas.definitions[each] for each in self._schemas.reached_from(self._roots[name])]
        return any(schema.get("x-typescript") == "T" for schema in nested(parts))

    def _reference(self, name: str) -> str:
        return f"{name}<T>" if self._is_generic(name) else name

    def _members(self, schema: Schema) -> list[str]:
        return [
            f"{_comment(each)}{name}{'' if name in schema.get('required', []) else '?'}: {self._type(each)}"
            for name, each in schema["properties"].items()
        ]

    def _type(self, schema: Schema) -> str:
        return " | ".join(self._alternatives(schema))

    def _alternatives(self, schema: Schema) -> list[str]:
        match schema:
            case {"x-typescript": text}:
                return [text]
            case {"$ref": name} if name in self._exported_as:
                return [self._reference(self._exported_as[name])]
            case {"$ref": name}:
                return self._alternatives(self._schemas.definitions[name])
            case {"anyOf": [one, {"type": "array", "items": items}]} if one == items:
                return [f"Several<{self._type(one)}>"]
            case {"anyOf": options}:
                found = dict.fromkeys(text for option in options for text in self._alternatives(option))
                return [text for text in found if not (self._is_input and text == "null")]
            case {"const": value}:
                return [json.dumps(value)]
            case {"enum": values}:
                return list(map(json.dumps, values))
            case {"type": "array", "items": items}:
                inner = f"({self._type(items)})" if len(self._alternatives(items)) > 1 else self._type(items)
                return [f"{'readonly ' * self._is_input}{inner}[]"]
            case {"properties": _}:
                members = self._members(schema)
                line = f"{{ {'; '.join(members)} }}"
                return [_block(members) if "\n" in line or len(line) > _WIDTH - 30 else line]
            case {"type": "object", "additionalProperties": dict(values)}:
                return [f"Record<string, {self._type(values)}>"]
            case {"type": kind}:
                return [_PLAIN[kind]]
        return ["unknown" if self._is_input else "any"]


def _exported_bases(name: str) -> list[str]:
    """Gives the exported types that `name` inherits from, less those that another of them already brings."""

    def above(each: str) -> list[str]:
        return [other for kind in ancestors(_EXPORTS[each])[1:] for other in _EXPORTS if _EXPORTS[other] is kind]

    return [base for base in dict.fromkeys(above(name)) if not any(base in above(other) for other in above(name))]


def _comment(schema: Schema) -> str:
    if "description" not in schema:
        return ""
    lines = textwrap.wrap(" ".join(schema["description"].split()), _WIDTH - 4)
    return (
        f"/** {lines[0]} */\n" if len(lines) == 1 else "".join(["/**\n", *(f" * {line}\n" for line in lines), " */\n"])
    )


def _block(members: list[str]) -> str:
    return "{\n" + textwrap.indent("".join(f"{member};\n" for member in members), "  ") + "}"


def _wrapped(alternatives: list[str], taken: int) -> str:
    if taken + len(line := " | ".join(alternatives)) < _WIDTH:
        return f" {line}"
    lines = [""]
    for text in alternatives:
        if lines[-1] and (text.startswith("{") or len(lines[-1]) + len(text) > _WIDTH - 8):
            lines.append("")
        lines[-1] += f" | {text}"
    return "".join(f"\n {line}" for line in lines)

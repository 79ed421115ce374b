"""This module validates a workflow's `meta`, and the inputs that it declares."""

import contextlib
import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, StrictBool, model_validator

from spwn.core import limits
from spwn.core.config import ConfineOption
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import AlsoAccepts, InputModel, Json
from spwn.runs.permissions import Permissions
from spwn.runs.schedule import Schedule
from spwn.sessions.principal import Budget

_NUMBER = re.compile(r"[+-]?(\d++(\.\d*+)?|\.\d++)(e[+-]?\d++)?", re.ASCII | re.IGNORECASE)
_BOOLEANS = {**dict.fromkeys(("true", "yes", "on", "1"), True), **dict.fromkeys(("false", "no", "off", "0"), False)}
_WANTED = {"string": "text", "number": "a number", "boolean": "true or false"}


class _Extensible(InputModel):
    """An author may add keys of their own, which are left out. One within a slip or two of ours is refused."""

    @classmethod
    def is_a_foreign_key(cls, key: str, known: list[str]) -> bool:
        import regex

        plain = re.sub(r"[_-]", "", key[:100].casefold())
        slips = {name: (len(name) > 4) + (len(name) > 7) for name in map(str.casefold, known)}
        return not any(
            sorted(plain) == sorted(name) or regex.fullmatch(f"(?:{name}){{e<={most}}}", plain)
            for name, most in slips.items()
        )


class Input(_Extensible):
    type: Literal["string", "number", "boolean"] | None = None
    """When absent: the type of `default`, or else "string"."""
    default: Json = None
    """Taken when the input is missing or empty. If it is a list or an object, the input is given as JSON."""
    description: str | None = None
    required: StrictBool = False

    @property
    def kind(self) -> str:
        return self.type or _kind_of(self.default) or "string"

    def convert(self, value: object) -> object:
        """Returns `value` as this input's type, parsing it if it is text, or raises `ValueError`."""
        if _kind_of(value) == self.kind or (type(value), value) == (type(self.default), self.default):
            return value
        if self.kind not in _WANTED:
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                if _kind_of(parsed := json.loads(cast(str, value), parse_constant=str)) == self.kind:
                    return parsed
            raise ValueError(f"should be JSON like its default, {json.dumps(self.default)[:200]}, not {value!r}")
        text = value.strip().lower() if isinstance(value, str) else ""
        if self.kind == "boolean" and text in _BOOLEANS:
            return _BOOLEANS[text]
        if self.kind == "number" and _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
            return int(number) if number.is_integer() else number
        raise ValueError(f"should be {_WANTED[self.kind]}, not {value!r}")

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        """A default of another type is converted if it can be, and is otherwise given to `main` as it is."""
        if self.default is not None and self.type:
            with contextlib.suppress(ValueError):
                self.default = Input(type=self.type).convert(self.default)
        return self


class Meta(_Extensible):
    """A workflow's `export const meta`."""

    name: str | None = None
    description: str | None = None
    keep_alive: StrictBool = False
    """Restart `main` whenever it returns or throws, after 5, 10, 20 ... 300 seconds."""
    inputs: dict[str, Input] = Field(default_factory=dict)
    events: dict[str, dict[str, Any]] | None = None
    """From each event's name to the JSON Schema of its data. This makes an event workflow: it has many runs, which
    park while they wait, and its calls with effects must be in steps."""
    starts: list[str] = Field(default_factory=list)
    """The events that may create a run."""
    schedule: Annotated[Schedule, AlsoAccepts("string")] | None = None
    """A cron expression. On while the workflow's autostart is."""
    budget: Budget | None = None
    """Once it is spent, live turns are interrupted and new ones reject with `budget`. It survives restarts."""
    confine: ConfineOption | None = None
    """For each of its sessions that has no `confine` of its own."""
    permissions: Permissions | None = None
    """Absent, everything is allowed. Present, only what it lists: any other call rejects with `denied`."""
    expose: StrictBool = False
    """Offers the workflow to Agent Tool Protocol clients, as `api.workflows.NAME(inputs)`."""
    memory_mb: int = Field(limits.HEAP_MB, ge=8, le=16384)
    """The limit on the JavaScript heap. 256 by default."""

    @property
    def has_events(self) -> bool:
        return self.events is not None

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.keep_alive and self.has_events:
            raise ValueError("a workflow with events cannot also be keepAlive")
        if self.keep_alive and self.expose:
            raise ValueError("a keepAlive workflow never gives a result, so it cannot be exposed")
        for name in set(self.starts) - set(self.events or {}):
            raise ValueError(
                f"starts has '{name}', which is not in events: {did_you_mean(name, list(self.events or {}))}"
            )
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def fill_inputs(self, given: Mapping[str, object]) -> dict[str, object]:
        """Gives the inputs for `main`. An optional input with neither a value nor a default is left out."""
        for name in given.keys() - self.inputs.keys():
            hint = did_you_mean(name, list(self.inputs)) if self.inputs else "the workflow declares none in meta.inputs"
            raise SpwnError("invalid", f"unknown input '{name}': {hint}")
        filled: dict[str, object] = {}
        for name, declared in self.inputs.items():
            value = declared.default if given.get(name) in (None, "") else given[name]
            if value is not None:
                try:
                    filled[name] = declared.convert(value)
                except ValueError as error:
                    raise SpwnError("invalid", f"the input '{name}' {error}") from None
            elif declared.required:
                about = f" ({declared.description})" if declared.description else ""
                raise SpwnError(
                    "invalid", f"the input '{name}'{about} is required (on the command line, -i {name}=VALUE)"
                )
        return filled


def _kind_of(value: object) -> str | None:
    """Returns the input type that a value has, or None if it has none of them."""
    return {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}.get(
        type(value)
    )

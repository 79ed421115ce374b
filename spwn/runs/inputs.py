"""This module has the inputs that a workflow declares, and turns what a caller gives into what `main` gets."""

import contextlib
import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self, cast
from unicodedata import normalize

from pydantic import Field, StrictBool, model_validator

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import Json, TypeScript
from spwn.runs.extensible import Extensible

_NUMBER = re.compile(r"[+-]?(\d++(\.\d*+)?|\.\d++)(e[+-]?\d++)?", re.ASCII | re.IGNORECASE)
_BOOLEANS = {**dict.fromkeys(("true", "yes", "on", "1"), True), **dict.fromkeys(("false", "no", "off", "0"), False)}
_WANTED = {"string": "text", "number": "a number", "boolean": "true or false"}
_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


class Input(Extensible):
    type: Literal["string", "number", "boolean", "list"] | None = None
    """When absent: the type of `default` or of `choices`, or else "string". A "list" is of texts."""
    default: Json = None
    """Taken when the input is missing or empty. If it is a list or an object with no `type`, give the input as JSON."""
    choices: Annotated[list[Json], TypeScript("readonly (string | number)[]")] | None = Field(None, min_length=1)
    """The only values that it, or each item of a list, may have."""
    description: str | None = None
    required: StrictBool = False

    @property
    def kind(self) -> str:
        if self.type is None and self.choices:
            return "list" if isinstance(self.default, list) else _kind_of(self.choices[0]) or "string"
        return self.type or _kind_of(self.default) or "string"

    def convert(self, value: object) -> object:
        """Returns `value` as this input's type, parsing it if it is text, or raises `ValueError`."""
        if self.kind == "list":
            return self._as_list(value)
        return self._chosen(self._as_one_value(value))

    def json_schema(self) -> dict[str, Json]:
        one: dict[str, Json] = {"type": "string" if self.kind == "list" else self.kind}
        one |= {"enum": self.choices} if self.choices else {}
        about = self.model_dump(include={"description", "default"}, exclude_none=True)
        return {**({"type": "array", "items": one} if self.kind == "list" else one), **about}

    def _as_list(self, value: object) -> list[object]:
        items = [value] if isinstance(value, str) else value
        if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
            raise ValueError(f"should be a list of texts, not {value!r}")
        return list(map(self._chosen, items))

    def _as_one_value(self, value: object) -> object:
        if _kind_of(value) == self.kind or (type(value), value) == (type(self.default), self.default):
            return value
        if isinstance(value, list) and len(value) > 1:  # as `-i` gives when it is repeated
            if any(each != value[0] for each in value):
                raise ValueError('is given twice, and takes one value: only one with type "list" takes several')
            value = value[0]
        if self.kind not in _WANTED:
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                if _kind_of(parsed := json.loads(cast(str, value), parse_constant=str)) == self.kind:
                    return parsed
            raise ValueError(f"should be JSON like its default, {json.dumps(self.default)[:200]}, not {value!r}")
        return _parsed(value, self.kind)

    def _chosen(self, value: object) -> object:
        """Checks `value` against `choices`, and returns it in the workflow's own Unicode form."""
        if not self.choices or value in self.choices:
            return value
        for choice in self.choices:
            if normalize("NFC", str(choice)) == normalize("NFC", str(value)):
                return choice
        raise ValueError(f"should be one of {', '.join(map(str, self.choices))}, not {value!r}")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Checks `choices` and `default`.

        A default of another type is converted if it can be, or else kept as it is.
        """
        wanted = "string" if self.kind == "list" else self.kind
        if self.choices and (wanted not in ("string", "number") or {*map(_kind_of, self.choices)} != {wanted}):
            raise ValueError("choices should be all texts or all numbers, as the input's type is")
        if self.default is not None and self.type:
            with contextlib.suppress(ValueError):
                self.default = Input(type=self.type).convert(self.default)
        if self.default is not None and (self.choices or self.kind == "list"):
            try:
                self.convert(self.default)
            except ValueError as error:
                raise ValueError(f"its default {error}") from None
        return self


def fill(declared: Mapping[str, Input], given: Mapping[str, object]) -> dict[str, object]:
    """Gives the inputs for `main`. An optional input with neither a value nor a default is left out."""
    for name in given.keys() - declared.keys():
        hint = did_you_mean(name, list(declared)) if declared else "the workflow declares none in meta.inputs"
        raise SpwnError("invalid", f"unknown input '{name}': {hint}")
    filled: dict[str, object] = {}
    for name, each in declared.items():
        value = each.default if given.get(name) in (None, "") else given[name]
        if each.required and (value is None or (each.kind == "list" and value == [])):
            about = f" ({each.description})" if each.description else ""
            raise SpwnError("invalid", f"the input '{name}'{about} is required (on the command line, -i {name}=VALUE)")
        if value is not None:
            try:
                filled[name] = each.convert(value)
            except ValueError as error:
                raise SpwnError("invalid", f"the input '{name}' {error}") from None
    return filled


def _parsed(value: object, kind: str) -> object:
    text = value.strip().lower() if isinstance(value, str) else ""
    if _kind_of(value) == kind:
        return value
    if kind == "boolean" and text in _BOOLEANS:
        return _BOOLEANS[text]
    if kind == "number" and _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return int(number) if number.is_integer() else number
    raise ValueError(f"should be {_WANTED[kind]}, not {value!r}")


def _kind_of(value: object) -> str | None:
    """Returns the input type that a value has, or None if it has none of them."""
    return _KINDS.get(type(value))

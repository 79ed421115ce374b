"""This module has the bases of spwn's pydantic models and their shared types, and words their validation errors."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from typing_extensions import TypeAliasType, TypedDict

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import read_text_file

if TYPE_CHECKING:
    from pydantic_core import CoreSchema, ErrorDetails

Json = Any
"""This is a JSON value whose shape is the user's or another service's, and which spwn passes on as it is."""
JsonText = str
"""This is a JSON value that is serialized as text."""

ErrorCode = TypeAliasType(
    "ErrorCode",
    Literal[
        "stopped", "timeout", "too-large", "denied", "invalid", "not-found", "http", "git", "duplicate-key",
        "agent-missing", "agent-login", "agent-exited", "agent-silent", "agent-error", "usage-limit", "budget",
        "commit-failed", "conflict", "base-busy", "stale", "schema", "verify", "check-fault", "needs-step",
        "confine-unavailable", "machine", "store", "internal",
    ],
)  # fmt: skip


class ErrorJson(TypedDict):
    """An error may have more fields: those of `SpwnError` in `spwn.d.ts`, and the Python client's finer `reason`."""

    code: ErrorCode
    message: str


class DescribedAs:
    """In `Annotated`, this has the documents describe a value as `kind`, though it is validated as something looser."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind

    def __get_pydantic_json_schema__(self, _: "CoreSchema", handler: GetJsonSchemaHandler) -> dict[str, Any]:
        from pydantic import TypeAdapter

        # Inside a list, a model is described by a reference to its definition, and not written out again.
        described: dict[str, Any] = handler(TypeAdapter(list[self.kind]).core_schema)["items"]  # type: ignore[name-defined]
        return described


class AlsoAccepts:
    """In `Annotated`, this tells the documents of a shorter form that a validator takes, by its JSON type."""

    def __init__(self, json_type: str) -> None:
        self.json_type = json_type

    def __get_pydantic_json_schema__(self, core: "CoreSchema", handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [{"type": self.json_type}, handler(core)]}


class TypeScript:
    """In `Annotated`, this gives a value's type in `spwn.d.ts`, where JSON Schema has no way to say it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __get_pydantic_json_schema__(self, core: "CoreSchema", handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {**handler(core), "x-typescript": self.text}


class Model(BaseModel):
    """This is the base of spwn's models, whose fields are snake_case in Python and camelCase in JSON.

    A model is built on first use, to keep the server's start short.
    """

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class InputModel(Model):
    """An input model holds what a user wrote or sent. It refuses an unknown key, and takes null as left out."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known and key not in cls.model_fields and not cls.ignores_key(str(key), known):
                raise ValueError(f"unknown key '{key}': {did_you_mean(str(key), known)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def ignores_key(cls, key: str, known: list[str]) -> bool:
        """Tells whether to ignore an unknown key instead of refusing it. Subclasses override this."""
        return False


class TomlFile(InputModel):
    model_config = ConfigDict(alias_generator=None)


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], given: object, where: str) -> M:
    """Validates `given` as `model`, or raises an `invalid` error that starts with `where` and lists the problems."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise SpwnError("invalid", f"{where}: {'; '.join(map(_explain, error.errors()[:5]))}") from None


def parse_toml(model: type[M], path: Path) -> M:
    try:
        return parse(model, tomllib.loads(read_text_file(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise SpwnError("invalid", f"{path}: {error}") from None


def _explain(problem: "ErrorDetails") -> str:
    """Returns one of pydantic's validation errors in plain words."""
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{place} is required"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{place} should be an object".strip()
    message = problem["msg"].removeprefix("Value error, ")
    if message.startswith("Input should"):
        return f"{place}{message.removeprefix('Input')}, not {problem['input']!r:.60}".strip()
    return f"{place}: {message}" if place else message

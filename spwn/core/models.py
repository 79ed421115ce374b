"""The base of every pydantic model, and validation errors in words that a person can act on."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import read_text_file

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Model(BaseModel):
    """snake_case in Python and camelCase in JSON. Built on first use, which keeps the server's start short."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class InputModel(Model):
    """Something that a user wrote, where an unknown key is a mistake and null means left out."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known and key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}': {did_you_mean(str(key), known)}")
        return {key: value for key, value in given.items() if value is not None}


class TomlFile(InputModel):
    model_config = ConfigDict(alias_generator=None)


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], given: object, where: str) -> M:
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
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{place} is required"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{place} should be an object".strip()
    message = problem["msg"].removeprefix("Value error, ")
    if message.startswith("Input should"):
        return f"{place}{message.removeprefix('Input')}, not {problem['input']!r:.60}".strip()
    return f"{place}: {message}" if place else message

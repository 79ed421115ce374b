"""Turns declared types into JSON Schema, from which every other description is written."""

import ast
import functools
import inspect
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.alias_generators import to_snake
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from spwn.api.operation import Channel, withheld_from
from spwn.core.models import InputModel

Schema = dict[str, Any]


class Schemas:
    """The schemas of several types as callers on one channel see them, with the definitions that they share."""

    def __init__(self, kinds: Sequence[Any], channel: Channel, prefix: str = "") -> None:
        """`prefix` is what each `$ref` has before its definition's name."""
        generator = type("Generator", (_Generator,), {"channel": channel})
        adapters = [(number, "validation", TypeAdapter(kind)) for number, kind in enumerate(kinds)]
        roots, shared = TypeAdapter.json_schemas(adapters, ref_template=prefix + "{model}", schema_generator=generator)  # type: ignore[arg-type]
        self.definitions: dict[str, Schema] = shared.get("$defs", {})
        self.roots: list[Schema] = [roots[number, "validation"] for number in range(len(kinds))]
        """The schema of each of `kinds`, in order."""
        self._prefix = prefix

    def name_of(self, schema: Schema) -> str | None:
        """Gives the name of the definition that `schema` refers to, if it is a reference."""
        return schema["$ref"].removeprefix(self._prefix) if "$ref" in schema else None

    def resolved(self, schema: Schema) -> Schema:
        return self.definitions[name] if (name := self.name_of(schema)) else schema

    def reached_from(self, value: object) -> list[str]:
        """Gives the names of the definitions that `value` refers to, directly or not, each after those that it uses."""
        names: dict[str, None] = {}
        for schema in nested(value):
            if isinstance(schema.get("$ref"), str) and (name := self.name_of(schema)) and name not in names:
                names |= dict.fromkeys([*self.reached_from(self.definitions[name]), name])
        return list(names)


def nested(value: object) -> Iterator[Schema]:
    """Gives every object in a JSON value."""
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nested(inner)


def ancestors(kind: type) -> list[type]:
    """Gives a class and its bases, the nearest first. A `TypedDict` keeps its bases outside its MRO."""
    bases = [base for base in vars(kind).get("__orig_bases__", kind.__bases__) if isinstance(base, type)]
    return [kind, *(each for base in bases for each in ancestors(base))]


class _Generator(GenerateJsonSchema):
    channel: Channel

    def normalize_name(self, name: str) -> str:
        """Drops the `Json` suffix, which a `TypedDict` has only because a model has taken its natural name."""
        return super().normalize_name(name).removesuffix("Json")

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> Schema:
        described = super().typed_dict_schema(schema)
        return _finished(described, schema["cls"], {name: name for name in described["properties"]})

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        described, model = super().model_schema(schema), schema["cls"]
        keys = dict(zip(model.model_fields, described["properties"], strict=True))
        if issubclass(model, InputModel):
            described["additionalProperties"] = False
            for name in withheld_from(self.channel, model):
                del described["properties"][keys.pop(name)]
        _finished(described, model, keys)
        if getattr(model, "is_written_in_snake_case", False):
            described["properties"] = {to_snake(key): each for key, each in described["properties"].items()}
        return described


def _finished(described: Schema, kind: type, keys: dict[str, str]) -> Schema:
    """Gives each property its field's docstring. `keys` has each field's name in JSON."""
    described.pop("title", None)
    for base in reversed(ancestors(kind)):
        for name, text in _field_docstrings(base).items():
            if name in keys:
                described["properties"][keys[name]]["description"] = text
    return described


@functools.cache
def _field_docstrings(kind: type) -> dict[str, str]:
    """Reads a class's field docstrings from its source.

    Pydantic can too, but at import, which slows the server's start.
    """
    if not kind.__module__.startswith("spwn."):
        return {}
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for field, following in itertools.pairwise(definition.body):
        match field, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found

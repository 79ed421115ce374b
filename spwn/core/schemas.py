"""JSON Schemas that workflows declare. jsonschema is slow to import, so only those that have one pay for it."""

import functools
import json
from typing import Any

from spwn.core.errors import SpwnError


def check(schema: object, what: str) -> None:
    from jsonschema import SchemaError

    try:
        type(_validator(json.dumps(schema))).check_schema(schema)
    except SchemaError as error:
        raise SpwnError("invalid", f"{what} is not a JSON Schema: {error.message}") from None


def require_resolvable(schema: dict[str, Any], what: str) -> None:
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    unseen: list[tuple[Any, Any]] = [(Registry().resolver_with_root(root), root)]
    while unseen:
        resolver, part = unseen.pop()
        try:
            if isinstance(part.contents, dict) and "$ref" in part.contents:
                resolver.lookup(part.contents["$ref"])
        except Unresolvable:
            raise SpwnError("invalid", f"{what} refers to {part.contents['$ref']}, which is not in it") from None
        unseen += [(resolver.in_subresource(inner), inner) for inner in part.subresources()]


def mismatch(value: object, schema: object) -> str | None:
    """Why `value` does not fit, by field."""
    if not schema:
        return None
    from referencing.exceptions import Unresolvable

    try:
        errors = list(_validator(json.dumps(schema)).iter_errors(value))
    except Unresolvable as error:
        return f"the schema refers to {error.ref}, and no schema is fetched"
    errors.sort(key=lambda error: len(error.absolute_path))
    said = (
        f"{'.'.join(map(str, each.absolute_path))}: {each.message[:300]}".removeprefix(": ") for each in errors[:20]
    )
    return "; ".join(said) or None


@functools.lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(text)
    return validators.validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())

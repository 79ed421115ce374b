"""This module checks the JSON Schemas that workflows declare, and checks values against them.

jsonschema is slow to import, so only the workflows that have a schema pay for it.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from cachetools import LRUCache

from spwn.core.errors import SpwnError
from spwn.core.threads import in_thread

_SCHEMA_SECONDS = 0.75
_VALUE_SECONDS = 10
_ERRORS_LOOKED_AT = 1000
_ERRORS_SHOWN = 20
_SMALL = 1000
_MAY_BE_SLOW = re.compile(r"pattern|[rR]ef\"|Of\"|unevaluated|format")
_quick: LRUCache[str, None] = LRUCache(128)
"""The schemas that are cheap enough to check a small value against on the event loop."""


def check(schema: object, what: str) -> None:
    """Raises `invalid` unless `schema` is a JSON Schema that means what it seems to. It blocks, for under a second."""
    from spwn.core import validators

    try:
        with validators.time_limit(_SCHEMA_SECONDS):
            problem = _problem_with(json.dumps(schema))
    except ValueError as error:  # an `$id` or a `$schema` that is no URI
        problem = f"is not a JSON Schema: {error}"
    except (validators.TooSlowError, RecursionError):
        raise SpwnError("too-large", f"{what} is too large, or nested too deeply") from None
    if problem:
        raise SpwnError("invalid", f"{what} {problem}")


def require_resolvable(schema: dict[str, Any], what: str) -> None:
    from referencing.exceptions import Unresolvable

    for resolver, part in _parts(schema):
        try:
            if "$ref" in part:
                resolver.lookup(part["$ref"])
        except (Unresolvable, ValueError, TypeError):
            raise SpwnError("invalid", f"{what} refers to {part['$ref']}, which is not in it") from None


def mismatch(value: object, schema: object) -> str | None:
    """Returns why `value` does not match `schema`, field by field, or None if it does.

    This blocks. A value that cannot be checked within the time limit counts as a mismatch.
    """
    return _mismatch(value, json.dumps(schema)) if schema else None


async def mismatch_off_loop(value: object, schema: object) -> str | None:
    """Runs `mismatch` on a thread, unless the check is known to be cheap.

    Each schema has its own share of the threads, so a slow one does not delay checks against others.
    """
    if not schema:
        return None
    text = json.dumps(schema)
    if text in _quick and len(json.dumps(value, default=str)) < _SMALL:
        return _mismatch(value, text)
    # The first check also imports and builds the validator, which is too slow for the event loop.
    why = await in_thread(text, _mismatch, value, text)
    if len(text) < _SMALL and not _MAY_BE_SLOW.search(text):
        _quick[text] = None
    return why


def one_time_limit() -> AbstractContextManager[None]:
    """Makes all the calls of `mismatch` in the block share the time that one of them has."""
    from spwn.core import validators

    return validators.time_limit(_VALUE_SECONDS)


def _mismatch(value: object, schema_text: str) -> str | None:
    from referencing.exceptions import Unresolvable

    from spwn.core.validators import TooSlowError

    try:
        with one_time_limit():
            errors = itertools.islice(_validator(schema_text).iter_errors(value), _ERRORS_LOOKED_AT)
            found = [(error.absolute_path, error.message[:300]) for error in errors]
    except Unresolvable as error:
        return f"the schema refers to {error.ref}, and no schema is fetched"
    except RecursionError:
        return "it cannot be checked: it is nested too deeply, or the schema refers to itself without end"
    except (TooSlowError, ValueError, TypeError, AttributeError, OverflowError) as error:
        # Besides taking too long, a schema can have a reference that leads to what is not a schema.
        return f"it cannot be checked against the schema: {error}"
    found.sort(key=lambda each: len(each[0]))
    said = (f"{'.'.join(map(str, path))[:300]}: {why}".removeprefix(": ") for path, why in found[:_ERRORS_SHOWN])
    return "; ".join(said) or None


@functools.lru_cache(maxsize=64)
def _problem_with(schema_text: str) -> str | None:
    from spwn.core import schema_keywords, validators

    schema = json.loads(schema_text)
    from_a_library = "is an object from a library such as zod: give its JSON Schema, as from z.toJSONSchema(...)"
    if isinstance(schema, dict) and schema_keywords.is_library_object(schema):
        return from_a_library
    if why := validators.meta_schema_error(schema):
        return f"is not a JSON Schema: {why[:300]}"
    for _, part in _parts(schema):
        if schema_keywords.is_library_object(part):
            return f"has a part that {from_a_library}"
        for key in part:
            validators.check_deadline()
            if meant := schema_keywords.intended_keyword(key):
                return f"has the unknown keyword '{key}': did you mean '{meant}'? Start a key of your own with x-"
    return None


def _parts(schema: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yields `schema` and each schema inside it, with the resolver for its references."""
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    unseen: list[tuple[Any, Any]] = [(Registry().resolver_with_root(root), root)] if isinstance(schema, dict) else []
    while unseen:
        resolver, part = unseen.pop()
        yield resolver, part.contents
        inside = (inner for inner in part.subresources() if isinstance(inner.contents, dict))
        unseen += [(resolver.in_subresource(inner), inner) for inner in inside]


@functools.lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    from spwn.core.validators import validator_for

    return validator_for(json.loads(schema_text))

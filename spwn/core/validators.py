"""This module builds JSON Schema validators whose work is bounded, whatever the schema and the value.

As it comes, jsonschema matches patterns with `re`, which holds the GIL and cannot be timed out. It also compares every
pair of items for `uniqueItems`, keeps every error under an `anyOf`, and follows references for as long as they branch.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import attrs
from jsonschema import (
    Draft202012Validator,
    FormatChecker,
    ValidationError,
    _keywords,
    _legacy_keywords,
    _utils,
    validators,
)
from referencing import Registry

from spwn.core import patterns

_PATTERN_SECONDS = 2

_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


class TooSlowError(Exception):
    """Validation was abandoned for taking too long. The message says which limit was exceeded."""


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Gives all the validations in the block that much time on a processor. An outer limit still holds."""
    token = _deadline.set(min(_deadline.get(), time.thread_time() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def validator_for(schema: Any) -> Any:
    """Gives a validator in the dialect that `schema` names. It fetches no other schema."""
    return _bounded(_dialect_of(schema))(schema, registry=Registry())


def meta_schema_error(schema: Any) -> str | None:
    """Returns why `schema` is invalid under its dialect's meta-schema, or None if it is valid."""
    formats = FormatChecker(formats=())
    formats.checks("regex", raises=ValueError)(lambda given: not isinstance(given, str) or bool(_compiled(given)))
    dialect = _dialect_of(schema)
    error = next(_bounded(dialect)(dialect.META_SCHEMA, format_checker=formats).iter_errors(schema), None)
    return None if error is None else str(error.cause or error.message)


def _dialect_of(schema: Any) -> Any:
    names_one = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema if names_one else {}, default=Draft202012Validator)


@functools.cache
def _bounded(dialect: Any) -> Any:
    keywords = {name: check for name, check in (("anyOf", _any_of), ("oneOf", _one_of)) if name in dialect.VALIDATORS}
    bounded: Any = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    plain_evolve = bounded.evolve

    def evolve(validator: Any, **changes: Any) -> Any:
        """Makes the validator for a part of the schema, which every descent and every reference needs."""
        check_deadline()
        evolved = plain_evolve(validator, **changes)
        if type(evolved) is bounded:
            return evolved
        # The part has a `$schema`, for which jsonschema has gone back to a class of its own.
        fields = (field for field in attrs.fields(type(evolved)) if field.init)
        other: Any = type(evolved)
        return _bounded(other)(**{field.alias: getattr(evolved, field.name) for field in fields})

    bounded.evolve = evolve
    return bounded


def check_deadline() -> None:
    """Raises `TooSlowError` if the time limit has passed."""
    if time.thread_time() > _deadline.get():
        raise TooSlowError("it takes too long")


def _fits(validator: Any, value: object, schema: object) -> bool:
    return next(validator.descend(value, schema), None) is None


def _any_of(validator: Any, choices: list[object], value: object, _: object) -> Iterator[ValidationError]:
    if not any(_fits(validator, value, choice) for choice in choices):
        yield ValidationError(f"{_in_brief(value)} is not valid under any of the given schemas")


def _one_of(validator: Any, choices: list[object], value: object, _: object) -> Iterator[ValidationError]:
    if (count := sum(_fits(validator, value, choice) for choice in choices)) != 1:
        verdict = "is valid under more than one" if count else "is not valid under any"
        yield ValidationError(f"{_in_brief(value)} {verdict} of the given schemas")


def _in_brief(value: object) -> str:
    return shown if len(shown := repr(value)) <= 200 else f"{shown[:200]}..."


_compiled = functools.lru_cache(maxsize=256)(functools.partial(patterns.compiled, is_ecmascript=True))


def _search(pattern: str, text: str) -> object:
    check_deadline()
    try:
        return _compiled(pattern).search(text, concurrent=True, timeout=_PATTERN_SECONDS)
    except TimeoutError:
        raise TooSlowError(f"/{pattern[:100]}/ did not finish within {_PATTERN_SECONDS} s") from None


def _are_unique(items: list[object]) -> bool:
    check_deadline()
    return len(set(map(_hashable, items))) == len(items)


def _hashable(value: object) -> Hashable:
    """Gives a key that is equal for values that JSON Schema calls equal: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(inner)) for name, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    # Numbers are keyed by their text, since it is easy to write many that have one hash.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_set(find: Callable[..., Any]) -> Callable[..., set[object]]:
    return lambda *arguments: set(find(*arguments))


def _replace_helpers() -> None:
    """Replaces the helpers that several of jsonschema's keywords share, for which it has no public hook.

    The two that find what has been evaluated give lists, which are then searched once for each item or property.
    """
    for module in (_keywords, _legacy_keywords, _utils):
        vars(module)["re"] = SimpleNamespace(search=_search)
    vars(_keywords)["uniq"] = _are_unique
    for module in (_keywords, _legacy_keywords):
        for name in ("find_evaluated_item_indexes_by_schema", "find_evaluated_property_keys_by_schema"):
            vars(module)[name] = _as_set(vars(module)[name])


_replace_helpers()

"""Checking a JSON Schema, and saying why a value does not fit one."""

import asyncio
import time

import pytest

from spwn.core import schemas
from spwn.core.errors import SpwnError

ROWS = {"required": ["id"], "properties": {"rows": {"items": {"type": "integer"}}}}


@pytest.mark.parametrize(
    ("value", "schema", "said"),
    [
        ({"id": 1, "rows": [1]}, ROWS, None),
        ("anything", {}, None),
        ({"rows": [1, "a"]}, ROWS, "'id' is a required property; rows.1: 'a' is not of type 'integer'"),
        (
            [1],
            {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]},
            "0: 1 is not of type 'string'",
        ),
        (1, {"$ref": "other.json"}, "the schema refers to other.json, and no schema is fetched"),
    ],
)
def test_a_mismatch_is_given_by_field_with_the_outermost_first(value, schema, said):
    assert schemas.mismatch(value, schema) == said


def test_a_mismatch_is_short_however_much_is_wrong():
    parts = schemas.mismatch(["x" * 1000] * 100, {"items": {"type": "integer"}}).split("; ")
    assert len(parts) == 20 and max(map(len, parts)) < 310


@pytest.mark.parametrize(
    ("good", "bad"), [({"type": "string"}, {"type": "text"}), ({"required": ["a"]}, {"required": "a"})]
)
def test_what_is_no_schema_is_refused_by_name(good, bad):
    schemas.check(good, "mine")
    with pytest.raises(SpwnError, match="mine is not a JSON Schema"):
        schemas.check(bad, "mine")


@pytest.mark.parametrize("reference", ["#/$defs/missing", "other.json"])
def test_a_reference_must_lead_to_a_part_of_the_schema(reference):
    schemas.require_resolvable({"$defs": {"a": {}}, "items": {"$ref": "#/$defs/a"}}, "mine")
    with pytest.raises(SpwnError, match="which is not in it"):
        schemas.require_resolvable({"$defs": {"a": {}}, "items": {"$ref": reference}}, "mine")


BACKTRACKING, ALMOST = "^(a|aa)+$", "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"


def branching(keyword, leaf):
    """A schema of 40 parts, in which 2 ** 40 paths lead to `leaf`."""
    parts = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    return {"$defs": {**parts, "40": leaf}, "$ref": "#/$defs/0"}


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr("spwn.core.validators._PATTERN_SECONDS", 0.1)
    monkeypatch.setattr(schemas, "_VALUE_SECONDS", 0.2)


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (ALMOST, {"pattern": BACKTRACKING}),
        ({ALMOST: 1}, {"patternProperties": {BACKTRACKING: {}}}),
        ({ALMOST: 1}, {"additionalProperties": False, "patternProperties": {BACKTRACKING: {}}}),
        ({ALMOST: 1}, {"unevaluatedProperties": False, "patternProperties": {BACKTRACKING: {}}}),
        ({ALMOST: 1}, {"$schema": DRAFT_2019, "unevaluatedProperties": False, "patternProperties": {BACKTRACKING: {}}}),
        (1, branching("anyOf", {"type": "string"})),
        (1, branching("oneOf", {})),
        (1, branching("allOf", {})),
        (1, {"allOf": [{"$schema": DRAFT_2019, "$id": "urn:inner", **branching("allOf", {})}]}),
        (1, {"$ref": "#"}),
        (1, {"$ref": "#/required", "required": ["a"]}),
    ],
)
def test_a_value_that_cannot_be_checked_does_not_fit(little_time, value, schema):
    assert schemas.mismatch(value, schema).startswith("it cannot be checked")


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ([{"n": n} for n in range(20_000)], {"uniqueItems": True}),
        ([[n] for n in range(20_000)], {"$schema": DRAFT_7, "uniqueItems": True}),
        ([0] * 300_000, {"items": True, "unevaluatedItems": False}),
        ("é", {"pattern": r"^\p{L}$"}),
    ],
)
def test_a_large_value_is_checked_in_time(value, schema):
    schemas.check(schema, "mine")
    assert schemas.mismatch(value, schema) is None


@pytest.mark.parametrize(
    ("items", "are_unique"),
    [
        ([1, 1.0], False),
        ([{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}], False),
        ([1, True, "1", "True", None, "None", 0, False, [], {}, [1], [True], 1.5], True),
    ],
)
def test_items_are_unique_by_the_equality_of_json(items, are_unique):
    assert (schemas.mismatch(items, {"uniqueItems": True}) is None) == are_unique


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"items": {"type": "string"}}, "0: 0 is not of type 'string'"),
        ({"anyOf": [{"items": {"type": "string"}}]}, "is not valid under any"),
        ({"oneOf": [{"items": {"type": "string"}}]}, "is not valid under any"),
        ({"oneOf": [{}, {}]}, "is valid under more than one"),
    ],
)
def test_a_million_errors_are_not_all_looked_for(schema, said):
    started = time.thread_time()
    assert said in schemas.mismatch([0] * 1_000_000, schema)
    assert time.thread_time() - started < 2


def test_a_slow_schema_holds_up_neither_the_loop_nor_another_schema():
    async def race():
        slow = [asyncio.create_task(schemas.mismatch_off_loop(ALMOST, {"pattern": BACKTRACKING})) for _ in range(100)]
        await asyncio.sleep(0)
        said = await schemas.mismatch_off_loop(1, {"type": "string"}), await schemas.mismatch_off_loop(1, {})
        return said, sum(task.done() for task in slow)

    said, finished = asyncio.run(race())
    assert said == ("1 is not of type 'string'", None) and finished < 10


@pytest.mark.parametrize(
    ("schema", "code"),
    [
        ({"properties": {str(n): {"type": "string"} for n in range(100_000)}}, "too-large"),
        ({"pattern": "(a{1000}){1000}"}, "invalid"),
        ({"patternProperties": {"(" * 18 + "a" + ")+" * 18: {}}}, "invalid"),
        ({"pattern": r"\S" * 9000}, "invalid"),
        ({"pattern": "("}, "invalid"),
        ({"$schema": []}, "invalid"),
        (7, "invalid"),
    ],
)
def test_a_schema_that_cannot_be_read_is_refused_with_a_code(schema, code):
    with pytest.raises(SpwnError) as refusal:
        schemas.check(schema, "mine")
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("schema", "meant"),
    [
        ({"requried": ["n"]}, "required"),
        ({"properties": {"a": {"items": {"tpye": "string"}}}}, "type"),
        ({"$defs": {"a": {"anyOf": [{"min_length": 1}]}}}, "minLength"),
        ({"$schema": DRAFT_7, "items": [{"additionalProperty": False}]}, "additionalProperties"),
        ({"items": {"ref": "#"}}, r"\$ref"),
    ],
)
def test_a_misspelt_keyword_is_refused_at_any_depth(schema, meant):
    with pytest.raises(SpwnError, match=f"did you mean '{meant}'"):
        schemas.check(schema, "mine")


@pytest.mark.parametrize(
    "schema",
    [
        {"x-required": True, "nullable": True, "example": 1, "markdownDescription": "", "propertyOrdering": []},
        {"properties": {"requried": {}, "_def": {}, "def": {"type": "string"}}, "default": {"tpye": 1}},
        {"enum": [{"requried": 1}], "$defs": {"itmes": True}, "discriminator": {"propertyName": "a"}},
        {"$schema": "http://json-schema.org/draft-04/schema#", "id": "urn:a", "additionalProperties": False},
        True,
    ],
)
def test_annotations_names_and_data_are_not_taken_for_keywords(schema):
    assert schemas.check(schema, "mine") is None


@pytest.mark.parametrize(
    "schema",
    [
        {"_def": {"typeName": "ZodObject"}, "_cached": None},
        {"def": {"type": "object", "shape": {}}, "type": "object"},
        {"kind": "schema", "type": "picklist", "~standard": {"version": 1, "vendor": "valibot"}},
        {"properties": {"n": {"def": {"type": "number"}, "type": "number"}}},
    ],
)
def test_a_library_object_is_not_taken_for_a_schema_that_allows_everything(schema):
    with pytest.raises(SpwnError, match="a library such as zod"):
        schemas.check(schema, "mine")

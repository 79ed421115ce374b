"""Checking a JSON Schema, and saying why a value does not fit one."""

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

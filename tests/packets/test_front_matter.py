"""These tests read and edit the front matter of a Markdown file."""

import pytest

from spwn.core.errors import SpwnError
from spwn.packets import front_matter


@pytest.fixture
def page(tmp_path):
    def write(text):
        (tmp_path / "page.md").write_bytes(text.encode())
        return tmp_path / "page.md"

    return write


@pytest.mark.parametrize(
    ("text", "fields", "body"),
    [
        ("Body", {}, "Body"),
        ("---\n---\nBody", {}, "Body"),
        ("---\na: 1\nb:\n---", {"a": 1}, ""),
        ("\ufeff\r\n--- \r\n1: x\r\n---\r\nBody\r\n---\r\n", {"1": "x"}, "Body\n---\n"),
        ("```yaml\nprovider: x\n```", {}, "```yaml\nprovider: x\n```"),
        ("---\n---\n~~~\nverify:\n  files_exist: a\n~~~", {}, "~~~\nverify:\n  files_exist: a\n~~~"),
        ("````\n```\nverify: x\n```\n````", {}, "````\n```\nverify: x\n```\n````"),
    ],
)
def test_a_file_is_split_into_fields_and_a_body(page, text, fields, body):
    assert front_matter.read(page(text)) == (fields, body)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("---\na: 1\n", "never closed"),
        ("---\n- a\n---\n", "should be a mapping"),
        ("\n---\na: 1\na: 2\n---\n", "line 4: 'a' is given twice"),
        ("Title\n---\nprovider: x\n---\n", "`provider:` belongs in front matter"),
        ("```\nnever closed\nprovider: x\n", "`provider:` belongs in front matter"),
        ("---\n---\n```\nx\n```\nverify:\n  files_exist: a\n", "comes after the line"),
    ],
)
def test_front_matter_that_would_be_lost_is_refused(page, text, said):
    with pytest.raises(SpwnError, match=said):
        front_matter.read(page(text))


@pytest.mark.parametrize(("key", "meant"), [("Provider", "provider"), ("depends-on", "depends_on")])
def test_a_key_that_is_nearly_right_is_refused_unless_the_right_one_is_there(tmp_path, key, meant):
    steering = ("provider", "depends_on")
    front_matter.refuse_near_misses({key: 1, meant: 1, "notes": 1}, steering, tmp_path)
    with pytest.raises(SpwnError, match=f"did you mean '{meant}'"):
        front_matter.refuse_near_misses({key: 1}, steering, tmp_path)


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        ("Body", "---\nk: new\n---\nBody"),
        ("---\na: 1 # why\n---\nBody", "---\na: 1 # why\nk: new\n---\nBody"),
        ("---\n# above\nk:\n  x:\n    - 1\n# below\nb: 2\n---\n", "---\n# above\nk: new\n# below\nb: 2\n---\n"),
    ],
)
def test_setting_a_field_keeps_the_rest_of_the_file(page, text, edited):
    assert front_matter.with_field(page(text), "k", "new") == edited

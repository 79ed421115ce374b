"""Finding fences, headings and bullets in Markdown."""

import pytest

from spwn.checks.markdown import Document


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Intro\n# One\n# Two", "One"),
        ("## Section\r\n# Learn C#\r\n", "Learn C#"),
        ("#\xa0Pasted", "Pasted"),
        ("#\n#tag\n    # indented code", None),
        ("Underlined\n===", None),
        ("```sh\n# comment\n```\n# Real", "Real"),
        ("~~~\n```\n# comment\n~~~\n# Real", "Real"),
        ("````md\n```\n# sample\n```\n````\n# Real", "Real"),
        ("```py\n    ```\n# comment\n```\n# Real", "Real"),
        ("- ```sh\n  ls\n  ```\n# Real\n```\nx\n```", "Real"),
        ("1. Run\n    ```sh\n    ls\n    ```\n# Real", "Real"),
        ("```sh\nnever closed\n# Real", "Real"),
        ("~~~\nnever closed\n```\n# comment\n```\n# Real", "Real"),
    ],
)
def test_the_title_is_the_first_top_heading_outside_a_fence(text, title):
    assert Document(text).title == title


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("## Mission\n\n  a  \nb\n## Next\nc", ["a", "b"]),
        ("##\xa0MISSION \na\n# Next\nb", ["a"]),
        ("## Mission\n### Part\na", ["### Part", "a"]),
        ("## Mission\n```\n# comment\n```\na", ["```", "# comment", "```", "a"]),
        ("```\n## Mission\nsample\n```\n## Mission\na", ["a"]),
        ("# Mission\na\n### Mission\nb\n## Missions\nc", []),
    ],
)
def test_a_section_runs_to_the_next_heading_of_its_level_or_above(text, lines):
    assert Document(text).section("Mission") == lines


@pytest.mark.parametrize(
    ("text", "bullets"),
    [
        ("- a\n* `b`\n-\xa0c", ["a", "`b`", "c"]),
        ("Run these:\n- a\n  more\n        - nested", ["a", "nested"]),
        ("**Bold**\n-x\n- a\n* * *\n---\n-\n+ b\n1. c", ["a"]),
        ("```sh\n# comment\n```\n- a\n## Next\n- b", ["a"]),
    ],
)
def test_bullets_are_the_first_lines_of_a_sections_items(text, bullets):
    assert Document(f"## Commands\n{text}").bullets("Commands") == bullets


def test_fences_have_their_info_and_code_and_can_be_left_out():
    document = Document("a\r\n``` sh -e\r\nls\r\n\r\n  pwd\r\n```\r\nb\r\n```\r\nnever closed")
    assert [(fence.info, document.code(fence)) for fence in document.fences] == [("sh -e", "ls\n\n  pwd")]
    assert document.without_fences().split() == ["a", "b", "```", "never", "closed"]

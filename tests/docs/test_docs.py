"""The manual's links lead somewhere, and each sample has a test. `tests/stubs` type-checks those in TypeScript."""

import collections
import re

from tests.docs import test_operation_samples, test_session_samples
from tests.support.docs import PAGES


def test_no_sample_is_without_a_test():
    found = collections.Counter(
        f"{page.stem} {language}"
        for page in PAGES
        for language in re.findall(r"^```(\w+)", page.read_text(), re.MULTILINE)
        if language not in ("ts", "mermaid", "text")
    )
    assert found == test_session_samples.COVERED | test_operation_samples.COVERED


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), f"{path}#{anchor}"

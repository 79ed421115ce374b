"""Keeping a path inside the project."""

from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.core.files import resolve_within

PATHS = st.lists(st.sampled_from(["..", ".", "", "lib", "a.js", "project", "in", "out"]), max_size=7).map("/".join)


@pytest.fixture(scope="module")
def linked_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("confined").resolve() / "project"
    (root / "lib").mkdir(parents=True)
    (root / "in").symlink_to("lib")
    (root / "lib" / "out").symlink_to("../..")
    return root


def destination(root, path):
    """Where `path` leads in `linked_project`, worked out without asking the file system."""
    links = {root / "in": root / "lib", root / "lib" / "out": root.parent}
    place = Path("/") if path.startswith("/") else root
    for segment in path.split("/"):
        place = place.parent if segment == ".." else links.get(place / segment, place / segment)
    return place


@given(PATHS)
@example("in/a.js")
@example("in/out/project/a.js")
@example("in/out/a.js")
@example("lib/out/../lib")
def test_a_confined_path_is_inside_the_project_and_has_no_link_in_it(linked_project, path):
    leads_to = destination(linked_project, path)
    try:
        real = resolve_within(linked_project, path)
    except SpwnError as error:
        assert error.code == "denied" and not leads_to.is_relative_to(linked_project)
    else:
        assert real == leads_to and real.is_relative_to(linked_project) and ".." not in real.parts
        assert not any(part.is_symlink() for part in (real, *real.parents))

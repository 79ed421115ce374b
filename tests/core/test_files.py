"""Keeping a path inside the project."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.core.files import confined

PATHS = st.lists(
    st.sampled_from(["..", ".", "", "lib", "a", "a.js", "workflows", ".spwn", "in", "out"]), max_size=7
).map("/".join)


@pytest.fixture(scope="module")
def linked_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("confined").resolve() / "project"
    (root / "lib").mkdir(parents=True)
    (root / "in").symlink_to("lib")
    (root / "lib" / "out").symlink_to("../..")
    return root


@given(PATHS)
def test_a_confined_path_is_inside_the_project_and_has_no_link_in_it(linked_project, path):
    try:
        real = confined(linked_project, path)
    except SpwnError as error:
        assert error.code == "denied"
    else:
        assert real.is_relative_to(linked_project) and ".." not in real.parts
        assert not any(part.is_symlink() for part in (real, *real.parents))

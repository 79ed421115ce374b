"""A glob is matched, or refused with a code, in bounded time."""

import pytest

from spwn.core import globs
from spwn.core.errors import SpwnError


def test_many_stars_do_not_backtrack(tmp_path):
    for name in ("a" * 60, "a" * 60 + "b"):
        (tmp_path / name).touch()
    assert globs.matching("*a" * 12 + "*{b,c}", tmp_path, folders=False) == ["a" * 60 + "b"]


@pytest.mark.parametrize("pattern", ["{a,b}" * 25, "{1..99999999999}", "{a,b}" * 9 + "*a" * 500, "*a" * 20_000])
def test_a_glob_that_expands_too_far_is_refused(tmp_path, pattern):
    with pytest.raises(SpwnError, match="too large with its braces expanded"):
        globs.matching(pattern, tmp_path, folders=False)


def test_a_search_through_a_loop_of_links_is_timed_out(tmp_path, monkeypatch):
    monkeypatch.setattr(globs, "_SEARCH_SECONDS", 0.1)
    for name in "abc":
        (tmp_path / name).symlink_to(".")
    with pytest.raises(SpwnError, match="did not finish"):
        globs.matching("*/" * 30 + "x", tmp_path, folders=False)

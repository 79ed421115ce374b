"""`paginate` gives every item of a listing, or says that GitHub will not."""

import pytest

from tests.support.loopback import Reply
from tests.support.mock_github import in_turn

pytestmark = pytest.mark.shared_server


def listed(spwn, path, options="{}"):
    return spwn.result(f"return spwn.github.paginate('{path}', {options}).catch((e) => `${{e.code}}: ${{e.message}}`)")


@pytest.mark.own_server
def test_a_search_past_a_thousand_is_refused_at_once_unless_it_has_a_limit(spwn, github):
    found = list(range(1001))
    github.routes["GET /search/issues"] = github.paged(found, "items", most=1000, incomplete_results=False)
    assert listed(spwn, "/search/issues?q=a").startswith("too-large: /search/issues has 1001 items")
    assert listed(spwn, "/search/issues?q=a", "{ limit: 150 }") == found[:150]
    assert len(github.requests) == 1 + 2
    assert listed(spwn, "/search/issues?q=a", "{ limit: 1000 }") == found[:1000]
    found.pop()
    assert listed(spwn, "/search/issues?q=a") == found


def test_workflow_runs_are_refused_only_when_github_cuts_them_short(spwn, github):
    runs = list(range(1200))
    github.routes["GET /filtered"] = github.paged(runs, "workflow_runs", most=1000)
    github.routes["GET /all"] = github.paged(runs, "workflow_runs")
    assert listed(spwn, "/filtered").startswith("too-large")
    assert listed(spwn, "/all") == runs


@pytest.mark.parametrize(("part", "field", "most"), [("commits", "commits", 250), ("files", "changed_files", 3000)])
def test_a_pull_request_that_is_too_large_to_list_is_refused(spwn, github, part, field, most):
    github.routes[f"GET /repos/o/r/pulls/1/{part}"] = github.paged(list(range(most)))
    github.routes["GET /repos/o/r/pulls/1"] = in_turn(Reply(200, {field: most}), Reply(200, {field: most + 1}))
    assert len(listed(spwn, f"/repos/o/r/pulls/1/{part}")) == most
    assert listed(spwn, f"/repos/o/r/pulls/1/{part}").startswith("too-large")


def test_an_incomplete_search_is_asked_again_and_then_is_an_error(spwn, github):
    part = Reply(200, {"total_count": 1, "incomplete_results": True, "items": [1]})
    whole = Reply(200, {"total_count": 2, "incomplete_results": False, "items": [1, 2]})
    github.routes["GET /search/code"] = in_turn(part, whole, part)
    assert listed(spwn, "/search/code?q=a") == [1, 2]
    assert "its results are incomplete" in listed(spwn, "/search/code?q=a")
    assert spwn.result("return spwn.github.rest('GET', '/search/code?q=a')") == part.body
    assert "incomplete_results" in spwn.log()[0]


def test_a_list_is_found_in_each_kind_of_wrapper(spwn, github):
    bodies = [
        {"total_count": 1, "incomplete_results": False, "lexical_fallback_reason": ["x"], "items": [1]},
        {"total_seats": 1, "seats": [1]},
        {"names": [1]},
        {"status": "ahead", "total_commits": 1, "files": ["x"], "commits": [1]},
        {"id": 1, "name": "a repository", "topics": ["x"]},
    ]
    github.routes |= {f"GET /{number}": Reply(200, body) for number, body in enumerate(bodies)}
    each = "(n) => spwn.github.paginate(`/${n}`).catch((error) => error.code)"
    assert spwn.result(f"return spwn.map([0, 1, 2, 3, 4], {each})") == [[1], [1], [1], [1], "invalid"]


def test_a_new_page_is_seen_behind_a_full_one_when_more_than_a_hundred_were_asked_for(spwn, github):
    items = list(range(100))
    github.routes["GET /issues"] = github.paged(items)
    assert listed(spwn, "/issues?per_page=500") == items
    items.append(100)
    assert listed(spwn, "/issues?per_page=500") == items

"""Paging, rate limits, failures and checks; and the client against traffic recorded from the real GitHub."""

import json
import time

import pytest

from spwn.github.graphql import is_mutation
from tests.support.loopback import Reply
from tests.support.mock_github import in_turn
from tests.support.project import NODE_PROGRAMS, wait_until

SHA = "a" * 40
COMMIT = f"GET /repos/o/r/commits/{SHA}"
OK = Reply(200, {"data": "ok"})


def test_paginate_gives_everything_and_a_plain_call_warns_once(spwn, github):
    github.routes["GET /issues"] = github.paged(list(range(250)))
    github.routes["GET /search"] = github.paged(list(range(101)), "items")
    every, found, first = spwn.result("""
        await spwn.github.rest("GET", "/issues?page=2");
        await spwn.github.rest("GET", "/issues");
        return [await spwn.github.paginate("/issues"), await spwn.github.paginate("/search?q=a b"), await spwn.github.rest("GET", "/issues")];
    """)
    assert (every, found, len(first)) == (list(range(250)), list(range(101)), 30)
    (warning,) = spwn.log()
    assert "more pages for /issues" in warning


def test_polling_what_has_not_changed_is_free_and_a_change_is_seen(spwn, github):
    items = list(range(150))
    github.routes["GET /issues"] = github.paged(items)
    body = "return (await spwn.github.paginate('/issues')).length"
    assert [spwn.result(body, name=name) for name in ("a", "b", "c")] == [150] * 3 and github.charged == 2
    items += range(50)
    assert spwn.result(body) == 200
    items.append("on a new page, behind one that is unchanged")
    assert spwn.result(body) == 201


@pytest.mark.parametrize(
    "refusal",
    [
        lambda: Reply(403, {"message": "You have exceeded a secondary rate limit"}, {"retry-after": 2}),
        lambda: Reply(429, {"message": "Slow down"}, {"retry-after": 2}),
        lambda: Reply(
            403,
            {"message": "API rate limit exceeded"},
            {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3},
        ),
        lambda: Reply(
            200,
            {"errors": [{"type": "RATE_LIMITED"}]},
            {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3},
        ),
    ],
)
def test_a_rate_limit_is_one_pause_for_all_runs(spwn, github, refusal):
    times = []
    github.routes["POST /graphql"] = lambda _: times.append(time.monotonic()) or (refusal() if len(times) == 1 else OK)
    body = "return spwn.github.graphql('mutation { a }')"
    spwn.start(body, name="a", until="rate limit")
    for name in "bc":
        spwn.start(body, name=name)
    assert [spwn.wait_for_end(name)["result"] for name in "abc"] == ["ok"] * 3
    assert len(times) == 4 and times[1] - times[0] >= 1.9


@pytest.mark.parametrize(
    ("resource", "spends"),
    [
        ("search", "rest('GET', '/search/issues?q=a')"),
        ("code_search", "rest('GET', '/search/code?q=a')"),
        ("graphql", "graphql('{ a }')"),
        ("core", "rest('GET', '/user')"),
        ("dependency_sbom", "rest('GET', '/repos/o/r/dependency-graph/sbom')"),
    ],
)
def test_a_primary_limit_pauses_only_its_own_resource(spwn, github, resource, spends):
    paths = {
        "search": "GET /search/users",
        "code_search": "GET /search/code",
        "graphql": "POST /graphql",
        "core": "GET /user",
        "dependency_sbom": "GET /repos/o/r/dependency-graph/sbom",
    }
    reset = int(time.time()) + 3600
    used_up = {"x-ratelimit-resource": resource, "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
    github.routes |= dict.fromkeys([*paths.values(), "GET /rate_limit"], OK)
    github.routes["GET /search/issues" if resource == "search" else paths[resource]] = Reply(200, OK.body, used_up)
    # Until GitHub has named a path's resource, it is taken to be core.
    paused = {resource, "dependency_sbom"} if resource == "core" else {resource}
    others = [route.split() for name, route in paths.items() if name not in paused] + [["GET", "/rate_limit"]]
    body = f"""
        await spwn.github.{spends};
        for (let n = 0; n < 8; n++) spwn.github.{spends};
        for (const call of {json.dumps(others)}) await spwn.github.rest(...call);
        spwn.log("the others were answered");
        await spwn.untilStopped();
    """
    spwn.start(body, until="the others were answered")
    assert len(github.requests) == 1 + len(others) and f"its {resource} resource" in spwn.log()[0]


def test_a_secondary_limit_on_a_search_pauses_everything(spwn, github):
    headers = {"x-ratelimit-resource": "search", "x-ratelimit-remaining": 20, "retry-after": 3600}
    github.routes["GET /search/issues"] = Reply(403, {"message": "You have exceeded a secondary rate limit."}, headers)
    spwn.start("await spwn.github.rest('GET', '/search/issues?q=a')", name="a", until="requests wait until")
    spwn.start("await spwn.github.rest('GET', '/user')", name="b", until="requests wait until")
    assert len(github.requests) == 1


def test_a_graphql_limit_beside_null_data_is_waited_out(spwn, github):
    refusal = {"data": {"a": None}, "errors": [{"type": "RATE_LIMITED", "path": ["a"], "message": "Too many"}]}
    github.routes["POST /graphql"] = in_turn(Reply(200, refusal, {"retry-after": 1}), OK)
    assert spwn.result("return spwn.github.graphql('mutation { a }')") == "ok"


def test_stop_ends_the_wait_for_a_limit_and_a_plain_403_is_no_limit(spwn, github):
    github.routes["GET /private"] = Reply(403, {"message": "Resource not accessible"})
    github.routes["GET /a"] = Reply(403, {"message": "You have exceeded a secondary rate limit"})
    spwn.start(
        "await failure(() => spwn.github.rest('GET', '/private')); await spwn.github.rest('GET', '/a')",
        until="wait until",
    )
    assert spwn.json("stop", "w")["status"] == "stopped" and len(github.requests) == 2


@pytest.mark.parametrize("trouble", [Reply(502, b"<html>Bad Gateway"), Reply(None)])
def test_a_read_is_tried_again_and_a_write_never_is(spwn, github, trouble):
    github.routes |= {
        "GET /a": in_turn(trouble, OK),
        "POST /a": in_turn(trouble, OK),
        "POST /graphql": in_turn(trouble, OK, trouble, OK),
    }
    read, query, *writes = spwn.result("""return [
        await spwn.github.rest("GET", "/a"), await spwn.github.graphql("{ mutation }"),
        await failure(() => spwn.github.rest("POST", "/a")), await failure(() => spwn.github.graphql("mutation { a }")),
    ]""")
    assert (read, query) == ({"data": "ok"}, "ok") and len(github.requests) == 6
    assert all(
        each["code"] == "http" and each["status"] == trouble.status and "not sent again" in each["message"]
        for each in writes
    )


@pytest.mark.parametrize(
    ("document", "writes"),
    [
        ("# a comment\nmutation M { a }", True),
        ("fragment F on A { b }\nmutation { a { ...F } }", True),
        ('query { a(text: "} mutation") } # } mutation', False),
        ('{ a(text: """ \\""" } mutation """) }', False),
    ],
)
def test_a_mutation_is_told_from_a_query(document, writes):
    assert is_mutation(document) == writes


def test_a_write_to_a_renamed_repository_is_still_a_write(spwn, github):
    github.routes["POST /repos/o/old/issues"] = Reply(301, headers={"location": f"{github.url}/repositories/1/issues"})
    github.routes["POST /repositories/1/issues"] = lambda request: Reply(201, request.json)
    assert spwn.result("return spwn.github.rest('POST', '/repos/o/old/issues', { title: 'é' })") == {"title": "é"}


def check_run(name, conclusion=None, sha=SHA):
    status = "completed" if conclusion else "in_progress"
    return {
        "name": name,
        "head_sha": sha,
        "status": status,
        "conclusion": conclusion,
        "html_url": "u",
        "output": {"summary": "s"},
    }


@pytest.fixture
def checks(github):
    found = {"check-runs": [], "status": [], "check-suites": []}
    for path, wrapper in zip(found, ("check_runs", "statuses", "check_suites"), strict=True):
        github.routes[f"{COMMIT}/{path}"] = github.paged(found[path], wrapper)
    return found


@pytest.mark.parametrize(
    ("shown", "words"),
    [
        ({}, "none has started"),
        ({"check-runs": [check_run("old", "success", "b" * 40)]}, "none has started"),
        ({"check-runs": [*(check_run(f"n{n}", "success") for n in range(100)), check_run("slow")]}, "pending: slow"),
        ({"check-runs": [check_run("a", "success")], "status": [{"context": "ci", "state": "pending"}]}, "pending: ci"),
        (
            {
                "check-runs": [check_run("a", "success")],
                "check-suites": [{"status": "queued", "app": {"slug": "github-actions"}}],
            },
            "pending: a GitHub",
        ),
    ],
)
def test_none_yet_pending_and_green_for_another_commit_are_no_pass(spwn, checks, shown, words):
    for path, items in shown.items():
        checks[path] += items
    error = spwn.result(f"return failure(() => spwn.github.waitForChecks('o/r', '{SHA}', {{ timeoutMs: 2000 }}))")
    assert error["code"] == "timeout" and words in error["message"]


def test_the_verdict_covers_check_runs_and_statuses_of_one_commit(spwn, github, checks):
    github.routes["GET /repos/o/r/commits/topic"] = in_turn(Reply(200, {"sha": SHA}), Reply(200, {"sha": "b" * 40}))
    checks["check-runs"] += [check_run("quick", "success"), check_run("optional", "skipped")]
    checks["check-suites"].append({"status": "queued", "app": {"slug": "an-app-that-never-runs"}})
    assert spwn.result(f"return spwn.github.waitForChecks('o/r', '{SHA}')") == {"ok": True, "failed": []}

    github.requests.clear()
    spwn.start("return spwn.github.waitForChecks('o/r', 'topic')")
    wait_until(lambda: any(request.path.endswith("check-suites") for request in github.requests))
    checks["check-runs"].append(check_run("late", "timed_out"))
    checks["status"].append({"context": "ci", "state": "error", "target_url": "t", "description": "d"})
    failed = [
        {"name": "ci", "url": "t", "summary": "d", "log": None},
        {"name": "late", "url": "u", "summary": "s", "log": None},
    ]
    assert spwn.wait_for_end()["result"] == {"ok": False, "failed": failed}


def replay(github, scenario):
    """Answers with one scenario of `@octokit/fixtures`, each request being the one that was recorded next."""
    path = NODE_PROGRAMS.parent / "@octokit/fixtures/scenarios/api.github.com" / scenario / "normalized-fixture.json"
    recorded = json.loads(path.read_text().replace("https://api.github.com/", f"{github.url}/"))
    left = list(recorded)

    def answer(request):
        asked = request.path + "".join(
            f"{'&' if n else '?'}{key}={value}" for n, (key, value) in enumerate(request.query.items())
        )
        if (request.method.lower(), asked, request.json if request.body else "") != (
            left[0]["method"],
            left[0]["path"],
            left[0]["body"],
        ):
            return Reply(400, {"message": f"{request} was not recorded"})
        exchange = left.pop(0)
        dropped = ("content-length", "transfer-encoding", "content-encoding", "connection", "date")
        headers = {name: value for name, value in exchange["headers"].items() if name not in dropped}
        body = exchange["response"]
        return Reply(exchange["status"], body.encode() if isinstance(body, str) else body, headers)

    github.answer = answer
    return recorded, left


@pytest.mark.parametrize(
    "scenario", ["labels", "lock-issue", "create-status", "create-file", "git-refs", "errors", "rename-repository"]
)
def test_recorded_traffic(spwn, github, scenario):
    recorded, left = replay(github, scenario)
    redirected = [exchange["status"] in (301, 307) for exchange in recorded]
    calls = [
        [each["method"], each["path"], each["body"] or None]
        for each, skip in zip(recorded, [False, *redirected], strict=False)
        if not skip
    ]
    results = spwn.result(
        f"return spwn.map({json.dumps(calls)}, (call) => spwn.github.rest(...call).catch((error) => error.body), {{ concurrency: 1 }})"
    )
    assert results == [
        each["response"] if each["response"] != "" else None for each in recorded if each["status"] not in (301, 307)
    ]
    assert left == []


def test_recorded_pages(spwn, github):
    recorded, _ = replay(github, "paginate-issues")
    assert spwn.result(f"return spwn.github.paginate('{recorded[0]['path']}')") == [
        issue for page in recorded for issue in page["response"]
    ]

"""`spwn.github`, and the token."""

import json

import pytest

from spwn.core.environment import Environment
from spwn.github.account import Server
from tests.support.loopback import Loopback, Reply
from tests.support.mock_github import in_turn

pytestmark = pytest.mark.shared_server

WHO = "return spwn.github.rest('GET', '/user')"


def test_rest_gives_the_parsed_body(spwn, github):
    github.routes |= {"POST /repos/o/r/issues": lambda request: Reply(201, request.json), "DELETE /a": Reply(204)}
    assert spwn.result("""
        const made = await spwn.github.rest("post", "/repos/o/r/issues", { title: "é", milestone: null });
        return [made, await spwn.github.rest("DELETE", "/a")];
    """) == [{"title": "é", "milestone": None}, None]


def test_a_refusal_has_its_status_and_githubs_words(spwn, github):
    github.routes["POST /a"] = Reply(422, {"message": "Validation Failed", "errors": [{"message": "No commits"}]})
    error = spwn.result("return failure(() => spwn.github.rest('POST', '/a', {}))")
    assert (error["code"], error["status"]) == ("http", 422)
    assert error["message"] == "GitHub 422: Validation Failed; No commits (POST /a)"


def test_a_querys_errors_reject_only_without_data(spwn, github):
    github.routes["POST /graphql"] = lambda request: Reply(
        200, {"data": request.json["variables"].get("data"), "errors": [{"message": "partly"}]}
    )
    data, error = spwn.result(
        "return [await spwn.github.graphql('{a}', { data: { a: 1 } }), await failure(() => spwn.github.graphql('{a}'))]"
    )
    assert data == {"a": 1} and spwn.log() == ["GitHub GraphQL: partly"]
    assert error["code"] == "http" and "partly" in error["message"]


def test_a_refused_mutation_rejects_and_one_that_was_carried_out_does_not(spwn, github):
    github.routes["POST /graphql"] = lambda request: Reply(200, request.json["variables"])
    cases = [
        ("mutation", {"a": None}, {"type": "FORBIDDEN", "path": ["a"]}, "http"),
        ("mutation", {"a": {"issue": None}}, {"type": "UNPROCESSABLE", "path": ["a"]}, "http"),
        ("mutation", {"a": {"id": 1}, "b": None}, {"type": "RATE_LIMITED", "path": ["b"]}, "http"),
        ("mutation", {"a": None}, {}, "http"),
        ("mutation", {"a": {"id": 1, "team": None}}, {"type": "FORBIDDEN", "path": ["a", "team"]}, "resolved"),
        ("query", {"a": None}, {"type": "NOT_FOUND", "path": ["a"]}, "resolved"),
        ("query", {"a": [1, None]}, {"type": "RESOURCE_LIMITS_EXCEEDED", "path": ["a", 1]}, "http"),
        ("query", None, {"type": "NOT_FOUND"}, "http"),
    ]
    message = "Could not resolve to a Repository with the name 'o/rate-limiter'."
    answers = [{"data": data, "errors": [{**error, "message": message}]} for _, data, error, _ in cases]
    calls = [[f"{case[0]} {{ a }}", answer] for case, answer in zip(cases, answers, strict=True)]
    results = spwn.result(
        f"return spwn.map({json.dumps(calls)}, (call) => failure(() => spwn.github.graphql(...call)))"
    )
    assert [each.get("code", "resolved") for each in results] == [case[-1] for case in cases]
    assert results[2]["body"] == answers[2] and message in results[0]["message"]
    assert len(github.requests) == len(cases)


@pytest.mark.own_server
def test_headers_choose_the_form_of_a_body_and_each_form_is_cached_apart(spwn, github):
    def contents(request):
        if (accept := request.headers["accept"]) == "application/vnd.github+json":
            return Reply(200, {"size": 8})
        return Reply(200, b'{"a": 1}', {"content-type": f"{accept}; charset=utf-8"})

    github.routes["GET /a"] = contents
    forms = """
        const as = (form) => spwn.github.rest("GET", "/a", null, form && { headers: { Accept: `application/vnd.github.${form}` } });
        return [await as(), await as("diff"), await as("raw+json"), await as("object+json")];
    """
    assert spwn.result(forms) == spwn.result(forms) == [{"size": 8}, '{"a": 1}', '{"a": 1}', {"a": 1}]
    assert github.charged == 4


@pytest.mark.parametrize(
    "options", ["{ headers: { Host: 'a' } }", "{ headers: { authorization: 'a' } }", "{ accept: 'a' }"]
)
def test_an_option_that_cannot_be_honoured_is_refused(spwn, github, options):
    assert spwn.result(f"return failure(() => spwn.github.rest('GET', '/a', null, {options}))")["code"] == "invalid"
    assert github.requests == []


def test_a_binary_body_is_an_error_and_a_log_with_a_stray_byte_is_a_warning(spwn, github):
    github.routes["GET /zipball"] = Reply(200, b"PK\x03\x04\xff", {"content-type": "application/zip"})
    github.routes["GET /logs"] = Reply(200, b"caf\xe9", {"content-type": "text/plain"})
    error, log = spwn.result(
        "return [await failure(() => spwn.github.rest('GET', '/zipball')), await spwn.github.rest('GET', '/logs')]"
    )
    assert error["code"] == "invalid" and "is not text" in error["message"]
    assert log == "caf\ufffd" and "/logs has bytes that are not UTF-8" in spwn.log()[0]


def test_a_read_waits_while_github_computes_and_an_accepted_write_does_not(spwn, github):
    github.routes["GET /stats/contributors"] = in_turn(Reply(202, {}), Reply(200, [1]))
    github.routes["GET /stats/code_frequency"] = in_turn(Reply(202, {}), Reply(204))
    github.routes["POST /forks"] = in_turn(Reply(202, {"id": 1}), Reply(202, {"id": 2}))
    assert spwn.result("""return Promise.all([
        spwn.github.rest("GET", "/stats/contributors"), spwn.github.paginate("/stats/code_frequency"), spwn.github.rest("POST", "/forks"),
    ])""") == [[1], [], {"id": 1}]


@pytest.mark.parametrize(
    ("api", "host"),
    [
        ("https://api.github.com", "github.com"),
        ("https://api.acme.ghe.com", "acme.ghe.com"),
        ("https://api.acme.example/api/v3", "api.acme.example"),
    ],
)
def test_the_host_of_the_repositories_follows_from_the_apis_address(api, host):
    assert Server.of(Environment({"GITHUB_API_URL": api})).host == host


@pytest.mark.own_server
def test_an_enterprise_server_has_graphql_beside_v3(spwn, github):
    github.routes |= {"GET /api/v3/user": Reply(200, [1]), "POST /api/graphql": Reply(200, {"data": 2})}
    body = "return [await spwn.github.rest('GET', '/user'), await spwn.github.graphql('{a}')]"
    assert spwn.result(body, env={"GITHUB_API_URL": f"{github.url}/api/v3/"}) == [[1], 2]


def test_the_token_goes_to_no_other_address(spwn, github):
    with Loopback({"GET /x": Reply(200, [1])}) as other:
        github.routes["GET /away"] = Reply(302, headers={"location": f"{other.url}/x"})
        error, _ = spwn.result(
            f"return [await failure(() => spwn.github.rest('GET', '{other.url}/x')), await spwn.github.rest('GET', '/away')]"
        )
    assert error["code"] == "invalid"
    assert ["authorization" in request.headers for request in other.requests] == [False]


@pytest.mark.own_server
def test_the_token_is_a_variable_or_the_saved_one_or_ghs(spwn, github):
    github.routes["GET /user"] = Reply(200, {"login": "me"})
    del spwn.env["GITHUB_TOKEN"]
    spwn.main(WHO)
    assert "spwn token set" in spwn("run", "w", "--allow", code=1).stderr
    assert spwn.result(WHO, env={"GH_TOKEN": github.token}) == {"login": "me"}

    spwn("token", "set", input=f"\ufeff{github.token}\r\n")
    assert (spwn.home / "github-token").stat().st_mode & 0o777 == 0o600
    assert spwn.result(WHO) == {"login": "me"}
    assert "came from GITHUB_TOKEN" in spwn("run", "w", env={"GITHUB_TOKEN": "stale"}, code=1).stderr

    spwn("token", "clear")
    spwn("run", "w", code=1)
    spwn("token", "set", input="\n", code=2)
    spwn.add_program("gh", f"echo {github.token}")
    assert spwn.result(WHO) == {"login": "me"}

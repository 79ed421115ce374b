"""`spwn.github`, and the token."""

from tests.support.loopback import Loopback, Reply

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


def test_graphql_errors_reject_only_without_data(spwn, github):
    github.routes["POST /graphql"] = lambda request: Reply(
        200, {"data": request.json["variables"].get("data"), "errors": [{"message": "partly"}]}
    )
    data, error = spwn.result(
        "return [await spwn.github.graphql('{a}', { data: { a: 1 } }), await failure(() => spwn.github.graphql('{a}'))]"
    )
    assert data == {"a": 1} and spwn.log() == ["GitHub GraphQL: partly"]
    assert error["code"] == "http" and "partly" in error["message"]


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

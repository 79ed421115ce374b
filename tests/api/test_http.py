"""`spwn.fetch`."""

import itertools

from tests.support.loopback import Loopback, Reply
from tests.support.project import wait_until


def test_fetch_resolves_for_any_status(spwn):
    routes = {
        "POST /tea": Reply(418, {"é": 1}, {"X-Kind": "pot", "Set-Cookie": "a=b"}),
        "GET /old": Reply(302, headers={"location": "/new"}),
        "GET /new": Reply(200, b"here"),
    }
    with Loopback(routes) as server:
        result = spwn.result(f"""
            const tea = await spwn.fetch(new URL("{server.url}/tea"), {{ method: "post", json: {{ a: null }}, headers: {{ "X-N": 1 }} }});
            const moved = await spwn.fetch("{server.url}/old");
            return [tea.status, tea.ok, tea.headers["x-kind"], tea.json(), moved.ok, moved.text()];
        """, env={"GITHUB_TOKEN": "ghp_not_for_this_server"})  # fmt: skip
    assert result == [418, False, "pot", {"é": 1}, True, "here"]
    first, second, _ = server.requests
    assert (first.json, first.headers["content-type"], first.headers["x-n"]) == ({"a": None}, "application/json", "1")
    assert not {"cookie", "authorization"} & second.headers.keys()


def test_one_runs_hanging_requests_do_not_hold_up_anothers(spwn):
    with Loopback({"GET /quick": Reply(200, b"<html>")}) as server:
        server.routes["GET /hang"] = lambda _: server.closing.wait() and Reply()
        spwn.start(f"await Promise.all(Array.from({{ length: 200 }}, () => spwn.fetch('{server.url}/hang')))", name="a")
        wait_until(lambda: len(server.requests) == 100)
        error = spwn.result(f"return failure(async () => (await spwn.fetch('{server.url}/quick')).json())")
    assert (error["code"], error["status"]) == ("http", 200) and "is not JSON" in error["message"]


def test_fetch_fails_with_a_code(spwn):
    routes = {
        "GET /endless": lambda _: Reply(200, itertools.repeat(b"x" * 65536)),
        "GET /circle": Reply(302, headers={"location": "/circle"}),
        "GET /hang-up": Reply(None),
    }
    with Loopback(routes) as server:
        routes["GET /slow"] = lambda _: server.closing.wait() and Reply()
        codes = spwn.result(f"""
            const code = async (path, timeoutMs) => (await failure(() => spwn.fetch("{server.url}" + path, {{ timeoutMs }}))).code;
            return Promise.all([code("/endless"), code("/circle"), code("/hang-up"), code("/slow", 100)]);
        """)
    assert codes == ["too-large", "http", "http", "timeout"]

"""Input that cannot be used is refused with a code and a reason, and is never `internal`."""

import json

import pytest

from tests.support.loopback import Loopback, Reply


def test_a_name_that_is_too_long_for_a_file_is_invalid(spwn, served):
    spwn("new", "a" * 200)
    assert "too long" in spwn("new", "a" * 300, code=2).stderr
    status, answer = served.request("POST", "/api/workflows", {"name": "é" * 150})
    assert (status, answer["error"]["code"]) == (400, "invalid")


@pytest.mark.shared_server
@pytest.mark.parametrize(
    ("permissions", "said"),
    [({"fs": {"read": ["{a,b}" * 25]}}, "braces"), ({"fetch": ["localhost:99999"]}, "is not a host")],
)
def test_a_permission_that_cannot_be_used_is_refused_at_load(spwn, permissions, said):
    spwn.main("", meta={"permissions": permissions})
    error = spwn.json("run", "w", "--allow", code=2)["error"]
    assert error["code"] == "invalid" and said in error["message"]


@pytest.mark.shared_server
def test_checks_that_anything_would_pass_are_invalid(spwn):
    errors = spwn.result("""
        const session = await spwn.sessions.create();
        return Promise.all([
          () => spwn.verify({}),
          () => spwn.verify({ commands: [] }),
          () => session.prompt("say Hi", { verify: {} }),
          () => spwn.agents.run("say Hi", { verify: {} }),
          () => session.prompt("say {}", { schema: { requried: ["n"] } }),
        ].map(failure));
    """)
    assert [error.get("code") for error in errors] == ["invalid"] * 5
    assert "empty" in errors[0]["message"] and "did you mean 'required'" in errors[-1]["message"]


@pytest.mark.shared_server
def test_odd_arguments_are_never_internal(spwn):
    calls = [
        "spwn.fs.glob('a\\0/*')",
        "spwn.fs.glob('x'.repeat(300) + '/*')",
        "spwn.fs.glob('{'.repeat(9000) + 'a,b' + '}'.repeat(9000))",
        "spwn.fs.exists('x'.repeat(300))",
        "spwn.fs.remove('x'.repeat(300))",
        "spwn.exec('true', [], { cwd: 'x'.repeat(300) })",
        "spwn.exec('true', [], { cwd: 'a\\0' })",
        "spwn.exec('true', ['x'.repeat(1 << 20)])",
        "spwn.exec('true', [], { env: { 'a=b': 'c' } })",
        "spwn.verify({ files_exist: 'a' }, { cwd: 'x'.repeat(300) })",
        "spwn.verify({ commands: { exec: 'true', cwd: 'x'.repeat(300) } })",
        "spwn.verify({ matches: { path: 'README.md', pattern: '(a{1000}){1000}' } })",
        "spwn.fetch('http://127.0.0.1:99999/')",
        "spwn.fetch(url)",
    ]
    with Loopback({"GET /": Reply(200, b"text", {"content-type": "text/plain; charset=hex"})}) as site:
        listed = ", ".join(f"() => {call}" for call in calls)
        body = f"const url = {json.dumps(site.url)}; return Promise.all([{listed}].map(failure))"
        narrow = {"exec": ["true", "./a"], "fetch": True, "fs": True}
        for meta in ({}, {"permissions": narrow}):
            outcomes = zip(calls, spwn.result(body, meta=meta), strict=True)
            assert [(call, each) for call, each in outcomes if each.get("code") == "internal"] == []


def test_a_listing_served_outside_a_project_asks_which_one_is_meant(spwn, serve, monkeypatch):
    monkeypatch.setattr(spwn, "dir", spwn.scratch)
    outside_a_project = serve()
    for path in ("/api/usage", "/api/inbox"):
        assert "does not say which project" in outside_a_project.request("GET", path)[1]["error"]["message"]
        assert outside_a_project.request("GET", f"{path}?all=true") == (200, [])


def test_a_listing_names_a_project_or_a_status_that_does_not_exist(served):
    for path in ("/api/usage?project=misspelt", "/api/inbox?project=misspelt", "/api/runs?status=failed,,misspelt"):
        assert "misspelt" in served.request("GET", path)[1]["error"]["message"]
    assert served.request("GET", "/api/runs?status=failed,") == (200, [])

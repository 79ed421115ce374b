"""`meta.permissions`."""

import json

import pytest

from tests.support.loopback import Loopback, Reply

pytestmark = pytest.mark.shared_server


def outcomes(spwn, permissions, *calls, before=""):
    """For each call, "ok" or the message that it was denied with."""
    listed = ", ".join(f"() => {call}" for call in calls)
    body = f"{before} const found = []; for (const call of [{listed}]) found.push(await failure(call)); return found;"
    found = spwn.result(body, meta={"permissions": permissions})
    assert {each.get("code") for each in found} <= {None, "denied"}, found
    return [each.get("message", "ok") for each in found]


def allowed(spwn, permissions, *calls, **more):
    return [
        call
        for call, outcome in zip(calls, outcomes(spwn, permissions, *calls, **more), strict=True)
        if outcome == "ok"
    ]


def test_a_denial_names_the_permission_to_add(spwn):
    additions = {
        'spwn.exec("git")': '"git" to exec',
        'spwn.sh("true")': '"sh" to exec',
        'spwn.fetch("http://127.0.0.1:1/")': '"127.0.0.1:1" to fetch',
        'spwn.fs.read("README.md")': '"README.md" to fs.read',
        'spwn.fs.write("a", "")': '"a" to fs.write',
        'spwn.fs.glob("*")': "a pattern to fs.read",
        'spwn.github.paginate("/a")': 'github: "read"',
        'spwn.agents.run("a")': "sessions: true",
        "spwn.sessions.list()": "sessions: true",
    }
    said = outcomes(spwn, {}, *additions, 'spwn.step("a", () => spwn.state.set("a", 1))')
    assert [each.partition(": add ")[2] for each in said[:-1]] == [
        f"{each} in meta.permissions" for each in additions.values()
    ]
    assert said[-1] == "ok"


def test_a_list_of_programs_is_not_got_round(spwn):
    spwn.write("mine/echo", "#!/bin/sh\n", executable=True)
    spwn.write("tool", "#!/bin/sh\n", executable=True), spwn.write("mine/tool", "#!/bin/sh\n", executable=True)
    spwn.env["PATH"] = f".:{spwn.env['PATH']}"
    fine = [
        'spwn.exec("echo", [], { env: { A: "b" } })',
        'spwn.exec("./tool")',
        'session.exec("echo")',
        'spwn.verify({ commands: { exec: "echo" } })',
    ]
    ways_round = [
        'spwn.sh("echo")',
        'spwn.exec("sh", ["-c", "echo"])',
        'spwn.exec("mine/echo")',
        'spwn.exec("echo", [], { env: { PATH: "mine" } })',
        'spwn.exec("echo", [], { env: { LD_PRELOAD: "x" } })',
        'spwn.exec("echo", [], { cwd: "mine" })',
        'spwn.exec("./tool", [], { cwd: "mine" })',
        'session.exec("true")',
        'session.sh("echo")',
        'spwn.verify({ commands: "echo" })',
        'session.prompt("a", { verify: { commands: { exec: "true" } } })',
        'spwn.agents.run("a", { verify: { commands: "echo" } })',
        "session.push()",
    ]
    before = "const session = await spwn.sessions.create();"
    assert allowed(spwn, {"exec": ["echo", "./tool"], "sessions": True}, *fine, *ways_round, before=before) == fine


def test_a_list_of_hosts_is_not_got_round_by_a_redirect(spwn):
    with Loopback({"GET /": Reply()}) as other, Loopback() as listed:
        listed.routes |= {
            "GET /": Reply(),
            "GET /here": Reply(302, b"", {"location": "/"}),
            "GET /away": Reply(302, b"", {"location": other.url}),
        }
        host = listed.url.removeprefix("http://")
        urls = [
            listed.url,
            f"{listed.url}/here",
            f"{listed.url}/away",
            other.url,
            other.url.replace("//", f"//{host}@"),
        ]
        calls = [f"spwn.fetch({json.dumps(url)})" for url in urls]
        assert allowed(spwn, {"fetch": [host]}, *calls) == calls[:2] and other.requests == []


@pytest.mark.own_server
def test_a_list_of_paths_is_not_got_round_by_links_or_dots(spwn):
    (
        spwn.write("docs/a.md", "a"),
        spwn.write("docs/private", "p"),
        spwn.write("secret", "s"),
        spwn.write("out/old/a", "a"),
    )
    for link in ("docs/link", "out/link"):
        (spwn.dir / link).symlink_to("../secret")
    fine = [
        'spwn.fs.read("docs/a.md")',
        'spwn.fs.write("out/new/.a", "")',
        'spwn.fs.exists("out/new")',
        'spwn.fs.remove("out/old")',
        'spwn.verify({ source_absent: { path: "docs", patterns: "s", extensions: ".md" }, glob: { path: "docs/*.md" } }).then((report) => report.ok || null.x)',
        'spwn.verify({ glob: { path: "docs/{.,x}{.,x}/*", min_matches: 0, max_matches: 0 } }).then((report) => report.ok || null.x)',
        'spwn.verify({ source_absent: { path: "docs", patterns: "p" } }).then((report) => report.faults[0].details)',
        'spwn.fs.glob("**").then((found) => String(found) === "docs/a.md" || null.x)',
    ]
    ways_round = [
        'spwn.fs.read("docs/../secret")',
        'spwn.fs.read("docs/link")',
        'spwn.fs.exists("secret")',
        'spwn.fs.write("out/link", "")',
        'spwn.fs.write("docs/a.md", "")',
        'spwn.fs.remove("out/../secret")',
        'spwn.verify({ contains: { path: "secret", text: "s" } })',
        'spwn.verify({ source_absent: { path: ".", patterns: "s" } })',
        "spwn.verify({ changed_paths_only: [] })",
        'spwn.fs.read("docs/private")',
        'spwn.verify({ files_exist: "secret" }, { cwd: ".." })',
    ]
    assert allowed(spwn, {"fs": {"read": ["docs/**", "!docs/private"], "write": ["out/"]}}, *fine, *ways_round) == fine


def test_spwns_and_gits_own_folders_cannot_be_rewritten(spwn):
    spwn.write("scripts/session-turn.sh", ""), spwn.write("vendor/lib/.git/config", ""), spwn.write(".spwn/a", "")
    (spwn.dir / ".spwn/hooks").symlink_to("../scripts")
    (spwn.dir / "alias").symlink_to(".git")
    paths = [
        ".spwn/workflows/w.js",
        ".git/hooks/pre-commit",
        ".GIT/config",
        "alias/config",
        "scripts/session-turn.sh",
        "sub/.git",
    ]
    calls = [
        *(f'spwn.fs.write("{path}", "")' for path in paths),
        *(f'spwn.fs.remove("{path}")' for path in (".spwn", "vendor", "scripts")),
    ]
    assert allowed(spwn, {"fs": True}, 'spwn.fs.write(".github/a", "")', *calls) == ['spwn.fs.write(".github/a", "")']


def test_reading_github_does_not_let_it_write(spwn, github):
    github.routes |= {"GET /a": Reply(200, {}), "POST /graphql": Reply(200, {"data": {}})}
    fine = ['spwn.github.rest("get", "/a")', 'spwn.github.graphql("{ a(text: \\"} mutation\\") }")']
    writes = [
        'spwn.github.rest("POST", "/graphql", {})',
        'spwn.github.graphql("mutation { a }")',
        'spwn.github.graphql("#\\r\\ufeffmutation { a }")',
    ]
    assert allowed(spwn, {"github": "read"}, *fine, *writes) == fine and len(github.requests) == 2


def test_permissions_are_shown_before_and_as_they_are_allowed(spwn):
    spwn.main("", name="narrow", meta={"permissions": {"exec": ["git"], "github": "read"}})
    spwn.main("", name="wide")
    spwn.main("", name="wrong", meta={"permissions": {"fetch": ["https://example.com/a"]}})
    for output in (spwn("list").stdout, spwn("allow").stdout):
        assert "runs git; reads GitHub" in output and "everything" in output
    assert "a program that it starts is not" in output and "is not a host" in spwn("list").stdout


def test_what_a_pattern_takes_away_is_taken_away_in_any_spelling(spwn):
    """A file system that ignores letter case, or the form of an accent, opens the same file for each."""
    names = ["Secrets/key", "SECRETS/key", "cle\u0301s/key", "other/key"]
    for name in names:
        spwn.write(name, "")
    calls = [f"spwn.fs.read({json.dumps(name)})" for name in names]
    assert allowed(spwn, {"fs": {"read": ["**", "!secrets/**", "!cl\u00e9s/**"]}}, *calls) == calls[-1:]

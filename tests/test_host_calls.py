"""exec, fs, fetch and state."""

import itertools
import json

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import alive, wait_until

# Children that a plain kill of the process group misses: one ignores TERM, one is a daemon, one has no variables.
STUBBORN = """
    (trap '' TERM; exec sleep 1000) & echo $! > ../stubborn
    (setsid sleep 1000 & echo $! > ../daemon)
    env -i setsid /bin/sleep 1000 & echo $! > ../bare
    wait
"""


def stubborn_pids(spwn):
    return [spwn.pid_from(name) for name in ("stubborn", "daemon", "bare")]


def test_exec_gives_the_code_and_both_streams(spwn):
    spwn.write("sub/file", "")
    results = spwn.result("""return Promise.all([
        spwn.exec("printf", ["%s|", "a b", "$HOME", "; é"]),
        spwn.sh("cat; ls; echo $MINE $THEIRS >&2; exit 3", { input: "in\\n", cwd: "sub", env: { MINE: "m" } }),
        spwn.sh("kill -9 $$"),
        spwn.sh("cat; printf '\\\\377'"),
        spwn.exec("true", [], { input: "x".repeat(1 << 20) }),
    ])""", env={"THEIRS": "t"})  # fmt: skip
    assert results == [
        {"code": 0, "ok": True, "stdout": "a b|$HOME|; é|", "stderr": ""},
        {"code": 3, "ok": False, "stdout": "in\nfile\n", "stderr": "m t\n"},
        {"code": None, "ok": False, "stdout": "", "stderr": ""},
        {"code": 0, "ok": True, "stdout": "\ufffd", "stderr": ""},
        {"code": 0, "ok": True, "stdout": "", "stderr": ""},
    ]


def test_a_background_process_lives_as_long_as_the_run(spwn):
    assert spwn.result("""
        const pid = (await spwn.sh("while :; do echo tick >&2; sleep 0.01; done & echo $!")).stdout.trim();
        await spwn.sleep(100);
        return (await spwn.exec("kill", ["-0", pid])).ok;
    """)


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        ("spwn.exec('no-such-program')", "not-found", "'no-such-program': it is not on the PATH"),
        ("spwn.exec('ls', [], { cwd: 'absent' })", "not-found", "there is no folder"),
        ("spwn.exec('./README.md')", "invalid", "Permission denied"),
        ("spwn.exec('ls', ['a\\0'])", "invalid", "null byte"),
        ("spwn.exec('ls', '-l')", "invalid", "spwn.exec: args should be a valid list"),
        ("spwn.sh('ls', { timeout: 5 })", "invalid", "did you mean 'timeoutMs'?"),
        ("spwn.exec('yes')", "too-large", "32 MB"),
        ("spwn.fs.read('absent')", "not-found", "absent"),
        ("spwn.fs.read('.git')", "invalid", "not a file"),
        ("spwn.fs.read('.git/index')", "invalid", "not UTF-8"),
        ("spwn.fs.write('a', { b: 1 })", "invalid", "text should be a valid string"),
        ("spwn.fs.write('README.md/a', '')", "invalid", "cannot write README.md/a"),
        ("spwn.sh('truncate -s 33M big').then(() => spwn.fs.read('big'))", "too-large", "32 MB"),
        ("spwn.fetch('file:///nothing')", "invalid", "protocol"),
        ("spwn.state.set('k', 'x'.repeat(8 << 20))", "too-large", "8 MB"),
        ("spwn.state.set('k', 1n)", "invalid", "not JSON"),
        ("spwn.state.set('k', () => {})", "invalid", "not JSON"),
        ("spwn.state.set('k', { seen: new Set([1]) })", "invalid", "a Set"),
        ("spwn.state.set('k', NaN)", "invalid", "NaN"),
        ("spwn.exec('git status')", "not-found", "as a list"),
        ("spwn.fs.write('new/', '')", "invalid", "a folder"),
        ("spwn.sleep('soon')", "invalid", "ms should be a valid number"),
    ],
)
def test_a_call_that_fails_has_a_code_and_says_why(spwn, call, code, words):
    error = spwn.result(f"return failure(() => {call})")
    assert error["code"] == code and words in error["message"]


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(spwn):
    script = json.dumps(f"echo so far; {STUBBORN}")
    spwn.start(
        f"spwn.log(await failure(() => spwn.sh({script}, {{ timeoutMs: 1000 }}))); await spwn.untilStopped();",
        until="timeout",
    )
    assert not any(map(alive, stubborn_pids(spwn)))
    assert json.loads(spwn.log()[0])["stdout"] == "so far\n"


@pytest.mark.parametrize("ending", ["stop", "shutdown", "crash"])
def test_no_command_outlives_its_run(spwn, ending):
    spwn.start(f"await spwn.sh({json.dumps(STUBBORN)})")
    pids = stubborn_pids(spwn)
    if ending == "crash":
        spwn.kill_server()
    spwn(*{"stop": ["stop", "w"], "shutdown": ["shutdown"], "crash": ["runs"]}[ending])
    assert not any(map(alive, pids))


def test_many_commands_at_once_each_get_their_own_output(spwn):
    body = "return Promise.all(Array.from({ length: 200 }, async (_, n) => +(await spwn.exec('echo', [n])).stdout))"
    assert spwn.result(body) == list(range(200))


def test_files_are_written_whole_and_keep_their_mode(spwn):
    script = spwn.write("run.sh", "old", executable=True)
    spwn.write("bom.json", '{"a": 1}\r\n'.encode("utf-8-sig"))
    assert spwn.result("""
        await spwn.fs.write("new dir/é.txt", "one\\r\\ntwo");
        await spwn.fs.write(`${spwn.project.dir}/run.sh`, "new");
        const json = JSON.parse(await spwn.fs.read("bom.json"));
        return [await spwn.fs.read("new dir/../new dir/é.txt"), await spwn.fs.exists("new dir"), await spwn.fs.exists("no"), json];
    """) == ["one\r\ntwo", True, False, {"a": 1}]
    assert script.read_text() == "new" and script.stat().st_mode & 0o777 == 0o755


def test_no_path_or_link_leads_out_of_the_project(spwn):
    secret = spwn.write(spwn.scratch / "my répo-2" / "secret", "secret")
    (spwn.dir / "file").symlink_to(secret)
    (spwn.dir / "folder").symlink_to(secret.parent)
    (spwn.dir / "dangling").symlink_to(secret.with_name("new"))
    paths = ["../my répo-2/secret", str(secret), "file", "folder/secret", "folder/a/b", "dangling", "no/../../x"]
    codes = spwn.result(f"""
        const calls = {json.dumps(paths)}.flatMap((path) => ["read", "write", "exists"].map((name) => () => spwn.fs[name](path, "")));
        return Promise.all(calls.map(async (call) => (await failure(call)).code));
    """)
    assert codes == ["denied"] * 21
    assert list(secret.parent.iterdir()) == [secret] and secret.read_text() == "secret"


def test_state_is_json_for_each_workflow(spwn):
    spwn.result("""
        for (const [key, value] of Object.entries({ zero: 0, no: false, half: "\\ud83d", list: [1], a: 1, b: 1, c: 1 })) spwn.state.set(key, value);
        spwn.state.get("list").push(2);
        spwn.state.set("a", null); spwn.state.set("b", undefined); spwn.state.delete("c");
    """)
    kept = {"zero": 0, "no": False, "half": "\ud83d", "list": [1]}
    assert spwn.json("state", "w") == kept
    assert spwn.result("return [spwn.state.all(), spwn.state.get('zero', 5), spwn.state.get('a', 5)]") == [kept, 0, 5]
    assert spwn.result("return spwn.state.all()", name="other") == {}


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

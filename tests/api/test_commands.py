"""`spwn.exec` and `spwn.sh`, and how a call fails."""

import pytest

pytestmark = pytest.mark.shared_server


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


def test_many_commands_at_once_each_get_their_own_output(spwn):
    body = "return Promise.all(Array.from({ length: 200 }, async (_, n) => +(await spwn.exec('echo', [n])).stdout))"
    assert spwn.result(body) == list(range(200))


def test_exec_makes_text_of_each_argument_that_has_one(spwn):
    said, refused = spwn.result("""
        const { stdout } = await spwn.exec("echo", [true, 1.5, 2n, new URL("http://a/b")]);
        return [stdout, await spwn.map([undefined, {}], (each) => failure(() => spwn.exec("echo", [each])))];
    """)
    assert said == "true 1.5 2 http://a/b\n" and [each["code"] for each in refused] == ["invalid"] * 2

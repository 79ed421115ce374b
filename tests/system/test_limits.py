"""Input far past each limit is refused by a server that has no memory to hold it, and that goes on serving."""

import itertools
import json
import resource
import sys
import zlib

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets the limits of another process")

MB = 1 << 20


@pytest.fixture
def capped(spwn):
    spwn.result("await spwn.sh('true')", name="small")
    server = spwn.server()
    server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + 640 * MB,) * 2)
    yield spwn
    assert spwn.json("run", "small")["status"] == "finished" and server.is_running()


def bomb():
    packer = zlib.compressobj(wbits=31)
    first, later = (packer.compress(bytes(16 * MB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + later * 200


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        ("spwn.exec('yes')", 32),
        ("spwn.sh('yes >&2')", 32),
        ("spwn.sh('truncate -s 50G big').then(() => spwn.fs.read('big'))", 32),
        ("spwn.fetch(`${url}/endless`)", 32),
        ("spwn.fetch(`${url}/packed`)", 32),
        ("spwn.state.set('k', 'x'.repeat(20 << 20))", 8),
        ("spwn.step('s', () => 'x'.repeat(20 << 20))", 8),
        ("spwn.emit('w', spwn.workflow.runId, 'e', 'x'.repeat(20 << 20))", 8),
    ],
)
def test_a_call_past_its_limit_is_too_large(capped, call, limit):
    routes = {
        "GET /endless": Reply(200, itertools.repeat(bytes(MB))),
        "GET /packed": lambda _: Reply(200, bomb(), {"content-encoding": "gzip"}),
    }
    with Loopback(routes) as server:
        error = capped.result(f"const url = '{server.url}'; return failure(() => {call});")
    assert error["code"] == "too-large" and f"{limit} MB" in error["message"]


@pytest.mark.parametrize(
    "body", ["const all = []; for (;;) all.push(Array(1e5).fill(1));", "new Uint8Array(2e9).fill(1);"]
)
def test_the_heap_is_limited(capped, body):
    capped.main(body)
    run = capped.json("run", "w", code=1)
    assert run["code"] == "too-large" and "256 MB" in run["error"]


@pytest.mark.parametrize("path", [".spwn/workflows/w.js", "{home}/config.toml"])
def test_a_file_that_is_too_large_is_not_read(capped, path):
    capped.main("")
    with (file := capped.write(path.format(home=capped.home), "")).open("w") as opened:
        opened.truncate(50 << 30)
    assert f"{file.name} is over the limit of 5 MB" in capped("run", "w", code=2).stderr
    file.unlink()


def test_a_top_level_that_never_ends_is_timed_out(capped):
    capped.workflow("w.js", "for (;;) {}")
    assert capped.json("run", "w", code=2)["error"]["code"] == "timeout"


def test_a_hook_that_never_ends_is_timed_out_with_only_its_last_words_kept(capped):
    capped.configure(hook_timeout_seconds=2)
    hook = capped.write(".spwn/hooks/workflow-started.sh", "yes")
    capped.result("")
    hook.unlink()
    output, warning = capped.log()
    assert len(output) < 20_000 and "did not finish within 2 s" in warning


def test_a_flood_of_long_lines_is_cut(capped):
    capped.start("const line = 'x'.repeat(1 << 20); for (let n = 0; n < 800; n++) spwn.log(line); spwn.log('end');")
    capped("logs", "w", "-f")
    *lines, last = capped.log()
    assert last == "end" and {(len(line.encode()), line[-6:]) for line in lines} == {(64 << 10, "64 KB]")}


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


# No command ends until all have printed, so holding one back would be a deadlock.
PRINTS = "yes 123456789 | tr '\\\\n' 0 | head -c 20000000; touch $$.done; until [ $(ls *.done | wc -l) = 30 ]; do sleep 0.2; done"


@pytest.mark.parametrize(
    "call",
    [
        f'spwn.sh("{PRINTS}").then((done) => done.stdout)',
        "spwn.fetch(url).then((response) => response.body)",
        pytest.param("spwn.fs.read('big')", marks=pytest.mark.thorough),
    ],
    ids=["commands", "fetches", "reads"],
)
def test_output_in_flight_does_not_fill_the_memory(capped, call):
    capped.write("big", text := b"x" * 20_000_000)
    before = peak_memory(server := capped.server())
    with Loopback({"GET /": Reply(200, text)}) as site:
        sizes = f"Array.from({{ length: 30 }}, () => {call}.then((text) => text.length))"
        assert capped.result(f"const url = '{site.url}'; return Promise.all({sizes});") == [len(text)] * 30
    assert peak_memory(server) - before < 400 * MB


def test_output_that_the_disk_will_not_take_is_too_large(capped):
    capped.start("""
        await spwn.sh("touch ready; until [ -e go ]; do sleep 0.02; done");
        const error = await failure(() => spwn.sh("head -c 30000000 /dev/zero; head -c 30000000 /dev/zero >&2"));
        return error.message;
    """)
    wait_until((capped.dir / "ready").exists)
    with capped.full_disk(room=20 * MB):
        capped.write("go", "")
        assert "cannot be kept in" in capped.wait_for_end()["result"]


def test_thousands_of_commands_queue_and_leave_descriptors_for_other_runs(capped):
    server = capped.server()
    server.rlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    capped.start("await Promise.all(Array.from({ length: 4000 }, () => spwn.exec('sleep', ['1000'])))", name="greedy")
    wait_until(lambda: len(server.children()) >= 64)
    assert capped.result("return (await spwn.sh('echo hi')).stdout") == "hi\n"
    assert capped.json("runs", "greedy")[0]["status"] == "running" and server.num_fds() < 512
    capped("stop", "greedy")


def test_a_command_is_timed_from_its_start_and_not_from_the_queue(capped):
    capped.server().rlimit(resource.RLIMIT_NOFILE, (256, 256))
    body = """
        const ahead = Array.from({ length: 100 }, () => spwn.exec("sleep", ["0.5"]));
        const last = spwn.exec("true", [], { timeoutMs: 2500 });
        return (await Promise.all([...ahead, last])).every((done) => done.ok);
    """
    assert capped.result(body) is True


# The first of these is exponential for `re`, and the second for `regex` too.
SLOW = {"allOf": [{"pattern": "^(a+)+$"}, {"pattern": "^(a|aa)+$"}]}
ALMOST = "a" * 80 + "!"


def refusal_while_serving(spwn, *command):
    """Gives what a command says as it fails, and requires that the server answers several others meanwhile."""
    server, answered = spwn.server(), 0
    with spwn.popen(*command) as slow:
        try:
            while slow.poll() is None:
                with spwn.popen("status") as status:
                    try:
                        answered += status.wait(timeout=30) == 0
                    finally:
                        status.kill()
        except BaseException:
            server.kill()
            raise
        assert slow.returncode == 2 and answered >= 3
        return slow.stderr.read()


def test_an_event_that_is_slow_to_check_does_not_hold_up_the_server(capped):
    capped.main("await spwn.wait('w')", meta={"events": {"go": SLOW}, "starts": ["go"]})
    said = refusal_while_serving(capped, "emit", "w", "1", "go", json.dumps(ALMOST))
    assert "did not finish" in said


def test_a_reply_that_is_slow_to_check_does_not_hold_up_the_server(capped):
    capped.start(f"await spwn.ask('q', 'Which?', {{ schema: {json.dumps(SLOW)} }})", until="waiting for an answer")
    [item] = wait_until(lambda: capped.json("inbox"))
    assert "did not finish" in refusal_while_serving(capped, "reply", item["id"], ALMOST)
    capped("stop", "w")


def test_an_answer_that_is_slow_to_check_fails_its_turn(capped):
    options = {"schema": {"type": "array", "items": SLOW}, "recovery": {"repair": {"enabled": False}}}
    prompt = json.dumps(f"say {json.dumps([ALMOST])};")
    turn = f"(await spwn.sessions.create()).prompt({prompt}, {json.dumps(options)})"
    error = capped.result(f"return failure(async () => {turn})")
    assert error["code"] == "schema" and "did not finish" in error["message"]

"""Input far past each limit is refused by a server that has no memory to hold it, and that goes on serving."""

import itertools
import resource
import sys
import zlib

import pytest

from tests.support.loopback import Loopback, Reply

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

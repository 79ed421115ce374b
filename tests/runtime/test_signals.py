"""A call that is given a `signal` ends when that is aborted."""

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import alive, wait_until

pytestmark = pytest.mark.shared_server


def test_an_aborted_command_rejects_with_the_reason_and_its_processes_end(spwn):
    spwn.start(
        """
        const controller = new AbortController();
        const running = spwn.sh("sleep 600 & echo $! > ../pid; mv ../pid ../child; wait", { signal: controller.signal });
        while (!(await spwn.sh("test -e ../child")).ok);
        controller.abort("enough");
        spwn.log(await running.catch((reason) => reason));
        await spwn.untilStopped();
    """,
        until="enough",
    )
    wait_until(lambda: not alive(spwn.pid_from("child")))
    assert spwn.json("runs")[0]["status"] == "running"


def test_each_call_takes_a_signal_and_one_that_is_aborted_already_starts_nothing(spwn):
    with Loopback() as server:
        server.routes["GET /"] = lambda _: server.closing.wait() and Reply(None)
        names = spwn.result(f"""
            const name = (promise) => promise.then(() => "done", (e) => e.code === "invalid" ? e.message : e.name);
            return [
              await name(spwn.exec("touch", ["made"], {{ signal: AbortSignal.abort() }})),
              await name(spwn.sleep(600_000, {{ signal: AbortSignal.timeout(1) }})),
              await name(spwn.fetch("{server.url}/", {{ signal: AbortSignal.timeout(1) }})),
              await name(spwn.exec("true", [], {{ signal: new AbortController().signal }})),
              await name(spwn.exec("true", [], {{ signal: null }})),
              await name(spwn.exec("true", [], {{ signal: new AbortController() }})),
              await name(spwn.wait("w", {{ signal: AbortSignal.abort() }})),
              await name(spwn.exec("sleep", ["600"], {{ signal: AbortSignal.timeout(50) }})),
            ];
        """)
    assert names[:5] == ["AbortError", "TimeoutError", "TimeoutError", "done", "done"] and names[-1] == "TimeoutError"
    assert "should be an AbortSignal" in names[5] and "use timeoutMs" in names[6]
    assert not (spwn.dir / "made").exists()
    assert spwn.log() == []


def test_a_wake_sees_the_same_timeouts_and_aborts(spwn):
    spwn.main(
        """
        const name = (promise) => promise.then(() => "done", (e) => [e.name, e instanceof DOMException]);
        const seen = [
          await name(spwn.sleep(600_000, { signal: AbortSignal.timeout(5) })),
          await name(spwn.sleep(1, { signal: AbortSignal.timeout(50) })),
          await name(spwn.step("slow", () => spwn.exec("sleep", ["600"], { signal: AbortSignal.timeout(5) }))),
          await new Response(new FormData()).text(),
          new File([], "a").lastModified,
          new Event("a").timeStamp,
        ];
        const first = await spwn.step("first", () => seen);
        await spwn.wait("go");
        return [first, seen];
        """,
        meta={"events": {"go": {}}},
    )
    spwn("run", "w", "--allow", "--detach", "--id", "a")
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("emit", "w", "a", "go")
    first, again = spwn.wait_for_end()["result"]
    assert first == again and first[:3] == [["TimeoutError", True], "done", ["TimeoutError", True]]

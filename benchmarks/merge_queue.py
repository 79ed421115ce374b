"""The merge queue beside itself with `batch=1`, the queue at rest, and `mergeStatus` of many sessions."""

import time

from benchmarks.harness import milliseconds, report, scratch_project, side_by_side
from tests.support.project import ScratchProject, wait_until

SESSIONS, CHECK_SECONDS, BAD = 20, 3, (6, 13)
REST_SECONDS = 61  # in which it looks again twice


def make_sessions(spwn: ScratchProject, names: list[str]) -> None:
    """Makes them in order, which is the order in which the queue takes them."""
    spwn.result(f"for (const name of {names}) await spwn.agents.run(`write ${{name}} 1`, {{ title: name }});")


def time_the_queue(bad: tuple[int, ...], *inputs: str) -> float:
    """Gives the seconds until each session has landed or been blamed."""
    with scratch_project() as spwn:
        spwn.write(".spwn/hooks/session-integrate.sh", f"sleep {CHECK_SECONDS}; ! ls | grep -q ^bad")
        spwn("new", "queue", "--example", "merge-queue")
        make_sessions(spwn, [f"{'bad' if n in bad else 'good'}{n}" for n in range(SESSIONS)])

        def follow() -> None:
            with spwn.popen("run", "queue", *inputs) as queue:
                verdicts = (line for line in queue.stderr if "Landed" in line or "failed on the merged" in line)
                for _ in range(SESSIONS):
                    next(verdicts)
                queue.kill()

        return milliseconds(follow) / 1000


def batches(_: ScratchProject) -> None:
    for what, bad, inputs, times in [
        ("20 good sessions", (), (), 6),
        ("2 of them bad, 4 checks at once", BAD, ("-iparallel=4",), 2),
    ]:
        singly, together = time_the_queue(bad, "-ibatch=1"), time_the_queue(bad, *inputs)
        report(
            what, together, "s", singly / times, f"one at a time {singly:.1f} s: {singly / together:.1f} times as fast"
        )
    report("2 of them bad, 1 check at once", time_the_queue(BAD), "s")


def many_sessions(spwn: ScratchProject) -> None:
    body = """
        const sessions = await spwn.sessions.list({ all: true }), at = performance.now();
        for (const session of sessions) await session.mergeStatus();
        return performance.now() - at;
    """
    with scratch_project() as few:
        for project, count in ((few, 20), (spwn, 200)):
            project.result(f"await spwn.map([...Array({count}).keys()], (n) => spwn.agents.run(`write file${{n}} 1`))")
            project.commit({"later": ""})
        tenth, whole = side_by_side(5, lambda: few.result(body, name="look"), lambda: spwn.result(body, name="look"))
    report(
        "mergeStatus of all of 200 sessions",
        whole,
        "ms",
        11 * tenth,
        f"of 20, {tenth:.0f} ms: {whole / tenth:.1f} times",
    )

    spwn.write(".spwn/hooks/session-integrate.sh", "true")
    spwn("new", "queue", "--example", "merge-queue")
    landing = milliseconds(
        lambda: (spwn("run", "queue", "-d"), wait_until(lambda: len(list(spwn.dir.glob("file*"))) == 200, 600))
    )
    report("the queue lands those 200, with a check that does nothing", landing, "ms")
    time.sleep(5)
    server = spwn.server()
    before = sum(server.cpu_times()[:4])
    time.sleep(REST_SECONDS)
    report(
        "the queue at rest after that, git included",
        (sum(server.cpu_times()[:4]) - before) / REST_SECONDS * 100,
        "%",
        0.5,
    )


MEASURES = [batches, many_sessions]

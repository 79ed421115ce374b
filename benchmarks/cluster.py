"""A head and its nodes in network namespaces on this machine, so no figure includes a real network's delay."""

import contextlib
import json
import time
from collections.abc import Iterator

import psutil

from benchmarks.harness import milliseconds, report, side_by_side
from benchmarks.sessions import fill
from tests.support.cluster import Cluster, why_no_cluster
from tests.support.project import ScratchProject, wait_until

LIVE_TURNS, UPDATES_A_SECOND = 30, 10


@contextlib.contextmanager
def cluster_of(spwn: ScratchProject, **nodes: str) -> Iterator[Cluster]:
    with contextlib.closing(Cluster(spwn)) as cluster:
        cluster.start()
        cluster.join(**nodes)
        yield cluster


def three_nodes(spwn: ScratchProject) -> None:
    def seconds(machine: dict[str, bool]) -> float:
        work = f"() => spwn.agents.run('write a one; sleep 10', {{ machine: {json.dumps(machine)} }})"
        body = f"return (await Promise.all(Array.from({{ length: 12 }}, {work}))).every((each) => each.ok)"
        started = time.monotonic()
        assert spwn.result(body)
        return time.monotonic() - started

    with cluster_of(spwn, a="--slots=2 --label=first=true", b="--slots=2", c="--slots=2"):
        one, three = seconds({"first": True}), seconds({})
    beside = f"one node: {one:.1f} s, which is {one / three:.2f} times"
    report("12 turns of 10 s, on three nodes of 2 slots", three, "s", one / 2.7, beside)


def later_turn(spwn: ScratchProject) -> None:
    def timer(machine: object, script: str = "date +%N > stamp") -> float:
        return spwn.result(f"""
            const session = await spwn.sessions.ensure({{ key: '{machine}', machine: {json.dumps(machine)} }});
            const started = performance.now();
            await session.prompt("run `{script}`");
            return performance.now() - started;
        """)

    def kilobytes(script: str) -> float:
        before = node.bytes_carried()
        timer({}, script)
        return (node.bytes_carried() - before) / 1000

    with cluster_of(spwn, a="--slots=1") as cluster:
        node = cluster.nodes["a"]
        for files in (500, 5000):
            fill(spwn, files)
            spwn.result("for (const each of await spwn.sessions.list()) await each.delete()")
            report(f"a first turn on a node, on {files:,} files", timer({}), "ms")
            there, here = side_by_side(15, lambda: timer({}), lambda: timer("local"))
            report("  added to a later one", there - here, "ms", 300, f"{there:.0f} against {here:.0f} ms")
            report("  on the wire, for a change of a line", kilobytes("date +%N > stamp"), "kB")
            report("  for a new file of 1,000 kB", kilobytes("head -c 1000000 /dev/urandom > large"), "kB")


def lost_node(spwn: ScratchProject) -> None:
    with cluster_of(spwn, a="--slots=1", b="--slots=1") as cluster:
        spwn("session", "new", "run `sleep 600`", "--detach")
        (lost,) = wait_until(lambda: [each for each in cluster.nodes.values() if each.sleepers()])
        (other,) = [each for each in cluster.nodes.values() if each is not lost]
        lost.kill()
        took = milliseconds(lambda: wait_until(other.sleepers, 120))
    report("from a node's loss until its turn runs on another", took / 1000, "s", 30)


def coordinators_share(spwn: ScratchProject) -> None:
    def processes() -> list[psutil.Process]:
        keeper = psutil.Process(int((spwn.home / "cluster/keeper.lock").read_text()))
        return [spwn.server(), *spwn.descendants(), keeper, *keeper.children(recursive=True)]

    def use() -> tuple[float, float, float]:
        """A core's share over 10 s, the server's part of that, and megabytes."""
        watched = processes()
        before = [sum(each.cpu_times()[:2]) for each in watched]
        time.sleep(10)
        shares = [(sum(each.cpu_times()[:2]) - was) * 10 for each, was in zip(watched, before, strict=True)]
        return sum(shares), shares[0], sum(each.memory_full_info().pss for each in watched) / 2**20

    with cluster_of(spwn, a=f"--slots={LIVE_TURNS}") as cluster:
        talking = f'{{ say = "A few more words. " }}, {{ sleep = {1 / UPDATES_A_SECOND} }}, ' * 600
        cluster.use_the_script(f"[[turn]]\nwhen = 'talk'\nsteps = [{talking}]")
        spwn.result("await spwn.agents.run('Hello')")
        rest = use()
        spwn.start(f"await Promise.all(Array.from({{ length: {LIVE_TURNS} }}, () => spwn.agents.run('talk')))")
        wait_until(lambda: cluster.status()["a"]["busy"] == LIVE_TURNS, 60)
        time.sleep(25)  # for the sandboxes here, which spwn's own git has used, to end
        live = use()
    report("the coordinator and its Ray at rest, of a core", rest[0], "%", beside=f"and {rest[2]:.0f} MB")
    share, servers, megabytes = ((after - before) / LIVE_TURNS for before, after in zip(rest, live, strict=True))
    beside = f"{servers:.2f}% in the server, and {megabytes:.1f} MB"
    report(f"added by a live turn of {UPDATES_A_SECOND} updates a second", share, "%", beside=beside)


MEASURES = [] if why_no_cluster() else [three_nodes, later_turn, lost_node, coordinators_share]

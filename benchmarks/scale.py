"""Each feature on an input ten times the usual size, and on a tenth of that: time should grow no faster than the job."""

import compileall
import http.client
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.harness import git_by_hand, milliseconds, report, scratch_project, side_by_side
from spwn import Client
from tests.support.loopback import Loopback, Reply
from tests.support.project import ROOT, ScratchProject
from tests.support.served import Served

Timings = dict[str, float]
WORST_GROWTH = 15
RELEASED = "0a2bbcf"
"""This is 0.1.0, which loads the whole compiler, and compiles each file only when it is imported."""

MODULE = """
    import type {{ Spwn }} from "./spwn";
    {imports}
    interface Item {{ id: number; name: string }}
    export const meta = {{ description: "Number {n}", inputs: {{ count: {{ default: {n} }} }} }};
    export default async function main(spwn: Spwn, {{ count }}: {{ count: number }}): Promise<Item[]> {{
      const items: Item[] = Array.from({{ length: count }}, (_, id) => ({{ id, name: `item ${{id}}` }}));
      return items.filter((item): boolean => item.id % 2 === 0).slice(0, 1);
    }}
"""


def at_two_sizes(size: int) -> Callable[[Callable[[ScratchProject, int], Timings]], Callable[[object], None]]:
    def declare(measure: Callable[[ScratchProject, int], Timings]) -> Callable[[object], None]:
        def once(count: int) -> tuple[Timings, float]:
            with scratch_project() as spwn:
                spwn.workflow("warm.ts", "export default (): void => {};")
                spwn("run", "warm", "--allow")
                return measure(spwn, count), spwn.server().memory_info().rss / 1e6

        def compare(_: object) -> None:
            (small, before), (large, after) = once(size // 10), once(size)
            for name, took in large.items():
                beside = f"a tenth: {small[name]:,.0f} ms; the server: {before:.0f} and {after:.0f} MB"
                report(name.format(n=f"{size:,}"), took, "ms", WORST_GROWTH * max(small[name], 10), beside)

        return compare

    return declare


def inside(spwn: ScratchProject, work: str, before: str = "") -> float:
    return spwn.result(f"{before}; const at = performance.now(); {work}; return performance.now() - at;")


def from_outside(spwn: ScratchProject, what: str, command: list[str], path: str) -> Timings:
    served = Served(spwn)
    connection = http.client.HTTPConnection(urlsplit(served.about["url"]).netloc)

    def get() -> None:
        connection.request("GET", f"/api{path}", headers={"Authorization": f"Bearer {served.about['token']}"})
        assert connection.getresponse().read()

    try:
        return {f"{what}, by the CLI": milliseconds(lambda: spwn(*command)), f"{what}, by HTTP": milliseconds(get)}
    finally:
        served.close()


def write_workflows(spwn: ScratchProject, n: int) -> None:
    for number in range(n):
        spwn.workflow(f"w{number}.ts", MODULE.format(n=number, imports=""))


def write_modules(spwn: ScratchProject, n: int) -> None:
    for number in range(n):
        children = "".join(f'import "./{child}";' for child in (2 * number + 1, 2 * number + 2) if child < n)
        spwn.workflow(f"lib/{number}.ts", MODULE.format(n=number, imports=children))
    spwn.workflow("w.ts", 'export { default, meta } from "./lib/0";')


def first_compilations(here: ScratchProject) -> None:
    """The peer is spwn itself at `RELEASED`, which needs the repository's history."""
    earlier = here.scratch / "earlier"
    earlier.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASED, "spwn", "runtime", "stubs"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
    compileall.compile_dir(earlier, quiet=1)

    def compare(what: str, write: Callable[[ScratchProject, int], None], n: int, *command: str) -> None:
        servers: dict[Path, str] = {}

        def timed(source: Path) -> float:
            with scratch_project() as spwn:
                spwn.env["PYTHONPATH"] = str(source)
                spwn.workflow("warm.ts", "export default (): void => {};")
                spwn("run", "warm", "--allow")
                server = spwn.server()
                server.suspend()  # or its watcher would begin before the clock does
                write(spwn, n)
                server.cpu_percent()
                server.resume()
                took = milliseconds(lambda: spwn(*command))
                servers[source] = f"{server.cpu_percent() / 100:.1f} cores, {server.memory_info().rss / 1e6:.0f} MB"
                return took

        now, before = side_by_side(3, lambda: timed(ROOT), lambda: timed(earlier))
        beside = f"{now / before:.2f} of {before:,.0f} ms; {servers[ROOT]}, against {servers[earlier]}"
        report(what, now, "ms", before / 2, beside)

    compare("200 modules: the first run, against 0.1.0", write_modules, 200, "run", "w")
    compare("500 workflows: the first list, against 0.1.0", write_workflows, 500, "list")


@at_two_sizes(500)
def workflows(spwn: ScratchProject, n: int) -> Timings:
    write_workflows(spwn, n)
    timings = {"{n} new workflows: the first list": milliseconds(lambda: spwn("list"))}
    timings |= from_outside(spwn, "{n} workflows listed", ["list"], "/workflows")
    spwn("run", "w1")
    timings["a run among {n} workflows"] = milliseconds(lambda: spwn("run", "w2"))
    spwn.workflow("one-more.ts", MODULE.format(n=1, imports=""))
    timings["the list of {n}, after one is added"] = milliseconds(lambda: spwn("list"))
    spwn("shutdown")
    return {**timings, "the list of {n}, in a new server": milliseconds(lambda: spwn("list"))}


@at_two_sizes(200)
def imports(spwn: ScratchProject, n: int) -> Timings:
    write_modules(spwn, n)
    return {f"{{n}} modules: the {which} run": milliseconds(lambda: spwn("run", "w")) for which in ("first", "next")}


@at_two_sizes(100_000)
def logs(spwn: ScratchProject, n: int) -> Timings:
    timings = {"{n} log lines": inside(spwn, f"for (let n = 0; n < {n}; n++) spwn.log('line', n)")}
    return timings | from_outside(spwn, "that log", ["logs", "w"], "/runs/w/log")


@at_two_sizes(10_000)
def state(spwn: ScratchProject, n: int) -> Timings:
    return {
        "{n} state.set, each on disk": inside(
            spwn, f"for (let n = 0; n < {n}; n++) spwn.state.set(`key ${{n}}`, {{ n }})"
        ),
        "{n} state.get": inside(spwn, f"for (let n = 0; n < {n}; n++) spwn.state.get(`key ${{n}}`)"),
        "state.all, of {n}": inside(spwn, "spwn.state.all()"),
        **from_outside(spwn, "{n} state keys", ["state", "w"], "/state?workflow=w"),
    }


@at_two_sizes(30)
def payloads(spwn: ScratchProject, n: int) -> Timings:
    with Loopback({"GET /": Reply(200, b"y\n" * (n * 500_000))}) as server:
        return {
            "{n} MB of a command's output": inside(spwn, f"await spwn.sh('yes | head -c {n}000000')"),
            "{n} MB fetched": inside(
                spwn, f"await spwn.fetch('{server.url}')", f"await spwn.fetch('{server.url}/warm')"
            ),
            "{n} MB written and read": inside(
                spwn, f"await spwn.fs.write('big', 'y\\n'.repeat({n} * 5e5)); await spwn.fs.read('big')"
            ),
        }


@at_two_sizes(1000)
def at_once(spwn: ScratchProject, n: int) -> Timings:
    def all_of(call: str, before: str = "") -> float:
        return inside(spwn, f"await Promise.all(Array.from({{ length: {n} }}, (_, n) => {call}))", before)

    with Loopback({"GET /": Reply(200, b"ok")}) as server:
        fetch = f"spwn.fetch('{server.url}')"
        timings = {
            "{n} commands at once": all_of("spwn.exec('true')"),
            "{n} fetches at once": all_of(fetch, f"await {fetch}"),
        }
    feed = f"(async () => {{ for (let n = 0; n < {n}; n++) await spwn.emit('w', spwn.workflow.runId, `e${{n}}`); }})()"
    return {
        **timings,
        "{n} waits at once, each sent its event": all_of("spwn.wait(`w${n}`, { events: [`e${n}`] })", feed),
    }


@at_two_sizes(5000)
def steps(spwn: ScratchProject, n: int) -> Timings:
    spwn.main(
        f"for (let n = 0; n < {n}; n++) await spwn.step(`s${{n}}`, () => n); await spwn.wait('w');",
        meta={"events": {"go": {}}},
    )
    client = Client(spwn.dir, home=spwn.home)
    timings = {"{n} steps, by the Python client": milliseconds(lambda: client.start("w", id="r").run.wait())}
    replay = milliseconds(lambda: (client.emit("w", "r", "go"), client.get("w", "r").wait(final=True)))
    return {**timings, "{n} steps replayed": replay, **from_outside(spwn, "that run", ["runs"], "/runs/w/r/timeline")}


@at_two_sizes(2000)
def runs(spwn: ScratchProject, n: int) -> Timings:
    spwn.main("await spwn.ask('a', 'Go on?');", meta={"events": {"go": {}}, "starts": ["go"]})
    client = Client(spwn.dir, home=spwn.home)
    timings = {
        "{n} runs started by the Python client": milliseconds(
            lambda: [client.emit("w", f"r{number}", "go") for number in range(n)]
        )
    }
    client.get("w", f"r{n - 1}").wait()
    return {
        **timings,
        "Client.inbox, of {n}": milliseconds(client.inbox),
        **from_outside(spwn, "up to 1,000 of {n} runs listed", ["runs"], "/runs"),
    }


@at_two_sizes(200)
def sessions(spwn: ScratchProject, n: int) -> Timings:
    each = "await spwn.map(await spwn.sessions.list(), (session) => session.%s())"
    return {
        "{n} sessions, a turn each": inside(
            spwn,
            f"await spwn.map(Array({n}).keys(), async (n) => (await spwn.sessions.create()).prompt(`write ${{n}} 1`))",
        ),
        **from_outside(spwn, "{n} sessions listed", ["sessions"], "/sessions"),
        "mergeStatus of each of {n}": inside(spwn, each % "mergeStatus"),
        "the deletion of {n}": inside(spwn, each % "delete"),
    }


@at_two_sizes(50_000)
def repository(spwn: ScratchProject, n: int) -> Timings:
    for number in range(n):
        spwn.write(f"src/{number // 100}/{number}.txt", f"line {number}\n" * 20)
    spwn.git("add", "."), spwn.git("-c", "gc.auto=0", "commit", "-qm", "Many files")
    found = "const [session] = await spwn.sessions.list()"
    return {
        "{n} files: git worktree add, with checkout.workers=0": milliseconds(
            lambda: git_by_hand(spwn, "worktree", "add", "-q", spwn.scratch / "by-hand")
        ),
        "{n} files: sessions.create": inside(spwn, "await spwn.sessions.create()"),
        "{n} files: the first turn": inside(spwn, "await session.prompt('write a 1')", found),
        "{n} files: mergeStatus and diff": inside(spwn, "await session.mergeStatus(); await session.diff()", found),
        "{n} files: merge": inside(spwn, "await session.merge()", found),
        "{n} files: fs.glob": inside(spwn, "await spwn.fs.glob('**/*.txt')"),
    }


@at_two_sizes(20)
def transcript(spwn: ScratchProject, n: int) -> Timings:
    prompt = json.dumps("run `yes output | head -c 100000`; say Done")
    timings = {
        "{n} MB of transcript, in turns of 100 kB": inside(
            spwn,
            f"for (let n = 0; n < {n * 10}; n++) await session.prompt({prompt})",
            "const session = await spwn.sessions.create()",
        ),
        "session.transcript, of {n} MB": inside(
            spwn, "await session.transcript()", "const [session] = await spwn.sessions.list()"
        ),
    }
    session = spwn.json("sessions")[0]["id"]
    return timings | from_outside(spwn, "{n} MB of transcript", ["session", "show", session], f"/sessions/{session}")


MEASURES = [
    first_compilations,
    workflows,
    imports,
    logs,
    state,
    payloads,
    at_once,
    steps,
    runs,
    sessions,
    repository,
    transcript,
]

"""What confinement costs, beside Anthropic's sandbox-runtime and beside a session that is not confined."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from benchmarks.harness import milliseconds, report, side_by_side
from benchmarks.sessions import fill
from tests.support.confining import confine_the_simulated_agent
from tests.support.mock_model import MockModel
from tests.support.project import ScratchProject, wait_until

PEER = Path(__file__).with_name("confinement_peer")
SESSIONS = 9

FIRST_BYTE = """
import http.client, json, statistics, sys, time, urllib.parse
url = urllib.parse.urlsplit(sys.argv[1])
body = json.dumps({"model": "claude-sonnet-4-5", "stream": True, "messages": [{"role": "user", "content": "word " * 40_000}]})
times = []
for _ in range(101):
    connection, started = http.client.HTTPConnection(url.netloc), time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    response = connection.getresponse()
    assert response.status == 200 and response.read(1)
    times.append((time.perf_counter() - started) * 1000)
    response.read()
print(statistics.median(times))
"""


def peers_settings(spwn: ScratchProject) -> Path:
    files = {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
    settings = {"network": {"allowedDomains": ["example.com"], "deniedDomains": []}, "filesystem": files}
    return spwn.write("../srt.json", json.dumps(settings))


def peers_command(spwn: ScratchProject, script: str) -> list[str]:
    program = PEER / "node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js"
    return ["node", str(program), "--settings", str(peers_settings(spwn)), "-c", script]


def start(spwn: ScratchProject) -> None:
    confine_the_simulated_agent(spwn)
    spwn.configure(agent_idle_seconds=0)
    spwn.result(f"for (let n = 0; n < {SESSIONS}; n++) await spwn.sessions.create({{ key: n }})")
    wait_until(lambda: not spwn.descendants(), seconds=60)
    body = """
        const session = await spwn.sessions.find(KEY), times = [];
        for (const _ of [1, 2]) {
          const started = performance.now();
          await session.exec("true");
          times.push(performance.now() - started);
        }
        return times;
    """
    ours, theirs = [], []
    for n in range(SESSIONS):
        ours.append(spwn.result(body.replace("KEY", str(n))))
        theirs.append(milliseconds(lambda: subprocess.run(peers_command(spwn, "true"), cwd=spwn.dir, check=True)))
    (cold, warm), command = map(statistics.median, zip(*ours, strict=True)), statistics.median(theirs)
    library = float(subprocess.check_output(["node", PEER / "library.mjs", peers_settings(spwn)], cwd=spwn.dir))
    report("session.exec, with no sandbox running", cold, "ms", command / 4, f"srt: {command:.0f} ms")
    report("session.exec, with one running", warm, "ms", library / 4, f"srt as a library, set up: {library:.0f} ms")


def megabytes_around_sleep(processes: Iterable[psutil.Process]) -> float:
    return sum(each.memory_full_info().pss for each in processes if each.name() != "sleep") / 2**20


def memory(spwn: ScratchProject) -> None:
    confine_the_simulated_agent(spwn)
    spwn.configure(agent_idle_seconds=0)
    spwn.start("await (await spwn.sessions.create()).exec('sleep', ['1000'])")
    wait_until(lambda: {each.name() for each in spwn.descendants()} == {"bwrap", "sh", "nsenter", "sleep"})
    peer = psutil.Popen(peers_command(spwn, "sleep 5"), cwd=spwn.dir)
    wait_until(lambda: any(each.name() == "sleep" for each in peer.children(recursive=True)))
    ours, theirs = map(megabytes_around_sleep, (spwn.descendants(), [peer, *peer.children(recursive=True)]))
    peer.wait()
    report("memory around one confined command", ours, "MB", theirs / 10, f"srt: {theirs:.0f} MB")


def turn(spwn: ScratchProject) -> None:
    fill(spwn)
    confine_the_simulated_agent(spwn)

    def timer(confine: bool) -> float:
        return spwn.result(f"""
            const session = await spwn.sessions.ensure({{ key: "{confine}", confine: {json.dumps(confine)} }});
            const started = performance.now();
            await session.prompt(`write stamp ${{started}}${{Math.random()}}`);
            return performance.now() - started;
        """)

    confined, plain = side_by_side(21, lambda: timer(True), lambda: timer(False))
    report("added to a turn, on 5,000 files", confined - plain, "ms", 100, f"{confined:.0f} against {plain:.0f} ms")


def first_byte(spwn: ScratchProject) -> None:
    definition = confine_the_simulated_agent(spwn)
    definition.write_text(
        definition.read_text() + 'confine.key = "KEY"\nconfine.url = "URL"\nconfine.api = "anthropic"\n'
    )
    spwn.commit({"probe.py": FIRST_BYTE})
    with MockModel() as model:
        spwn.env |= {"KEY": "dummy", "URL": model.url}
        prompt = json.dumps(f"run `{sys.executable} probe.py $URL > took`")
        body = f"const s = await spwn.sessions.create({{ confine: CONFINE }}); await s.prompt({prompt}); return +(await s.sh('cat took')).stdout"
        through, direct = side_by_side(
            3,
            lambda: spwn.result(body.replace("CONFINE", "true")),
            lambda: spwn.result(body.replace("CONFINE", "false")),
        )
    report(
        "added to a model's first byte, for 200 KB", through - direct, "ms", 5, f"{through:.1f} against {direct:.1f} ms"
    )


MEASURES = [start, memory, turn, first_byte]

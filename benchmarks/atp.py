"""The Agent Tool Protocol, through the published client, beside the reference server."""

import json
import os
import secrets
import shutil
import statistics
import subprocess
from pathlib import Path

from benchmarks.harness import report, report_settings
from tests.support.project import ScratchProject
from tests.support.served import Served, run_with_atp_client

PEER_VARIABLES = {"NODE_ENV": "production"}
PEER_OPTIONS = {"logger": "none", "compiler": "pass-through"}  # as atp_peer/server.mjs sets them

# No two snippets are the same, and the two servers take turns. A wrong result counts as a failure.
DRIVER = """
    let serial = Date.now(), answered = 0;
    async function timed(client, code, config, isRight) {
      const n = ++serial, started = performance.now(), { status, error, result } = await client.execute(code(n), config);
      const took = performance.now() - started;
      if (status !== "completed") throw new Error(`${status}: ${error?.message}`);
      if (!isRight(result, n)) throw new Error(`a wrong result: ${JSON.stringify(result)}`);
      return took;
    }
    const small = (client) => timed(client, (n) => `const xs = [1, 2, 3].map((x) => x * ${n}); return xs.length + ${n};`, undefined, (result, n) => result === n + 3);
    const median = async (count, time) => { const times = []; while (times.length < count) times.push(await time()); return times.sort((a, b) => a - b)[count >> 1]; };
    const measures = {
      small: (client) => median(100, () => small(client)),
      typed: (client) => median(30, () => timed(client, (n) => `const xs: number[] = [1, ${n}]; return xs.length;`, undefined, (result) => result === 2)).catch((error) => error.message),
      async rate(client) {
        const started = performance.now();
        await Promise.all(Array.from({ length: 16 }, () => median(20, () => small(client))));
        return 320_000 / (performance.now() - started);
      },
      callbacks(client) {
        const before = answered;
        return timed(client, (n) => `let i = 0; while (i < 200) { await atp.llm.call({ prompt: "${n} " + i }); i++; } return i;`, { llmCalls: 1000 }, (result) => result === 200 && answered - before === 200);
      },
      loop: (client) => timed(client, (n) => `let sum = ${n % 97}; for (let i = 0; i < 3e7; i++) sum = (sum + i * i) % 1000003; return sum;`, undefined, Number.isInteger),
    };
    const llm = { call: async () => (answered++, "ok") }, clients = [await connect({ llm }), await connect({ llm }, PEER)], rounds = [];
    for (let round = 0; round < 6; round++) {
      const found = {};
      for (const [name, measure] of Object.entries(measures)) found[name] = [await measure(clients[0]), await measure(clients[1])];
      rounds.push(found);
    }
    return rounds.slice(1);
"""


def described(outcomes: list[float | str]) -> str:
    """Returns the first error's message among `outcomes` or, if they are all times, their median."""
    errors = [outcome for outcome in outcomes if isinstance(outcome, str)]
    return errors[0] if errors else f"{statistics.median(outcomes):.1f} ms"


def beside_the_reference(spwn: ScratchProject) -> None:
    command = [
        str(shutil.which("node")),
        "--no-node-snapshot",
        str(Path(__file__).with_name("atp_peer") / "server.mjs"),
    ]
    env = {"PATH": os.defpath, "ATP_JWT_SECRET": secrets.token_hex(32), **PEER_VARIABLES}
    served = Served(spwn)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=env, cwd=spwn.scratch
    ) as peer:
        try:
            address = next(line.strip() for line in peer.stdout if line.startswith("http"))
            rounds = run_with_atp_client(served, DRIVER.replace("PEER", json.dumps(address)), seconds=600)
        finally:
            peer.kill()
            served.close()

    def both(name: str) -> list[float]:
        return [statistics.median(each[name][which] for each in rounds) for which in (0, 1)]

    report_settings("atp-server", PEER_VARIABLES | PEER_OPTIONS)
    for name, what in (("small", "a small execute"), ("callbacks", "200 callbacks in a row")):
        ours, theirs = both(name)
        report(what, ours, "ms", theirs / 4, f"atp-server: {theirs:,.1f} ms")
    ours, theirs = both("rate")
    ratios = ", ".join(f"{each['rate'][0] / each['rate'][1]:.1f}" for each in rounds)
    beside = f"{ours / theirs:.1f} times: {ours:.0f} a second; atp-server: {theirs:.0f}; each run: {ratios}"
    report("16 at once, for each execute, the median of five runs", 1000 / ours, "ms", 250 / theirs, beside)
    ours, theirs = ([each["typed"][which] for each in rounds] for which in (0, 1))
    report("a small execute with types in it", statistics.median(ours), "ms", beside=f"atp-server: {described(theirs)}")
    ours, theirs = both("loop")
    report("a loop that only computes", ours, "ms", beside=f"atp-server, on V8: {theirs:.0f} ms")


MEASURES = [beside_the_reference]

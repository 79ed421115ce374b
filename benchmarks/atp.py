"""The Agent Tool Protocol, through the published client, beside the reference server."""

import json
import os
import secrets
import shutil
import statistics
import subprocess
from pathlib import Path

from benchmarks.harness import report
from tests.support.project import ScratchProject
from tests.support.served import Served, run_with_atp_client

# No two snippets are the same, and the two servers take turns.
DRIVER = """
    let serial = Date.now();
    async function timed(client, code, config) {
      const started = performance.now(), { status, error } = await client.execute(code(++serial), config);
      if (status !== "completed") throw new Error(JSON.stringify(error));
      return performance.now() - started;
    }
    const small = (n) => `const xs = [1, 2, 3].map((x) => x * ${n}); return xs.length + ${n};`;
    const median = async (count, time) => { const times = []; while (times.length < count) times.push(await time()); return times.sort((a, b) => a - b)[count >> 1]; };
    const measures = {
      small: (client) => median(100, () => timed(client, small)),
      typed: (client) => median(30, () => timed(client, (n) => `const xs: number[] = [1, ${n}]; return xs.length;`)).catch(() => null),
      async rate(client) {
        const started = performance.now();
        await Promise.all(Array.from({ length: 16 }, () => median(20, () => timed(client, small))));
        return 320_000 / (performance.now() - started);
      },
      callbacks: (client) => timed(client, (n) => `let i = 0; while (i < 200) { await atp.llm.call({ prompt: "${n} " + i }); i++; } return i;`, { llmCalls: 1000 }),
      loop: (client) => timed(client, (n) => `let sum = ${n % 97}; for (let i = 0; i < 3e7; i++) sum = (sum + i * i) % 1000003; return sum;`),
    };
    const llm = { call: async () => "ok" }, clients = [await connect({ llm }), await connect({ llm }, PEER)], rounds = [];
    for (let round = 0; round < 4; round++) {
      const found = {};
      for (const [name, measure] of Object.entries(measures)) found[name] = [await measure(clients[0]), await measure(clients[1])];
      rounds.push(found);
    }
    return rounds.slice(1);
"""


def beside_the_reference(spwn: ScratchProject) -> None:
    command = [
        str(shutil.which("node")),
        "--no-node-snapshot",
        str(Path(__file__).with_name("atp_peer") / "server.mjs"),
    ]
    env = {"PATH": os.defpath, "ATP_JWT_SECRET": secrets.token_hex(32)}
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
        return [statistics.median(each[name][which] or 0 for each in rounds) for which in (0, 1)]

    for name, what in (("small", "a small execute"), ("callbacks", "200 callbacks in a row")):
        ours, theirs = both(name)
        report(what, ours, "ms", theirs / 4, f"atp-server: {theirs:,.1f} ms")
    ours, theirs = both("rate")
    report(
        "16 at once, for each execute",
        1000 / ours,
        "ms",
        250 / theirs,
        f"{ours:.0f} a second; atp-server: {theirs:.0f}",
    )
    report("a small execute with types in it", both("typed")[0], "ms", beside="atp-server refuses it")
    ours, theirs = both("loop")
    report("a loop that only computes", ours, "ms", beside=f"atp-server, on V8: {theirs:.0f} ms")


MEASURES = [beside_the_reference]

"""The panel in Chromium, over a large store."""

import socket
import statistics
import time
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import report
from spwn import Client
from tests.support.project import ScratchProject
from tests.support.served import Served, launch_chromium

RUNS, SESSIONS = 10_000, 500

# From a change of address, or from the start of the page's load, until the view has its data and has been painted.
UNTIL_READY = """async (hash) => {
  const started = hash ? performance.now() : 0, frame = () => new Promise(requestAnimationFrame);
  if (hash) await new Promise((resolve) => (addEventListener("hashchange", resolve, { once: true }), (location.hash = hash)));
  while (document.querySelector("main")?.ariaBusy !== "false") await frame();
  await frame();
  return performance.now() - started;
}"""

NOTE_DELAYS = """() => {
  window.delays = [];
  new MutationObserver((changes) => requestAnimationFrame(() => {
    for (const line of changes.flatMap((change) => [...change.addedNodes])) delays.push(Date.now() - line.lastChild.textContent);
  })).observe(document.querySelector(".lines"), { childList: true });
}"""

NOTE_STALLS = """() => {
  let last = performance.now();
  window.stall = 0;
  setInterval(() => ((stall = Math.max(stall, performance.now() - last)), (last = performance.now())), 5);
}"""


def views(spwn: ScratchProject) -> None:
    spwn.main("spwn.log('started');", name="many", meta={"events": {"go": {}}, "starts": ["go"]})
    _at_length(
        spwn,
        f"""
        await spwn.map(Array({RUNS}).keys(), (n) => spwn.emit("many", `run-${{n}}`, "go"));
        await spwn.map(Array({SESSIONS}).keys(), async (n) => (await spwn.sessions.create()).prompt(`write ${{n}} a; say Done`));
        for (let n = 0; n < 100; n++) await spwn.post(`Note ${{n}}`);
    """,
    )
    long = _at_length(
        spwn,
        """
        const session = await spwn.sessions.create();
        for (let n = 0; n < 200; n++) await session.prompt("run `yes output | head -c 100000`; say Done");
        for (let n = 0; n < 2000; n++) await spwn.step(`step ${n}`, () => spwn.log("line", n));
        return session.id;
    """,
    )
    served, (run, *_) = Served(spwn), spwn.json("runs", "w")
    project = served.request("GET", "/api/projects")[1][0]["id"]
    places = {name: name for name in ("workflows", "runs", "sessions", "inbox")}
    places |= {"a run of 2,000 steps": f"runs/{run['ref']}", "a 20 MB session": f"sessions/{long}"}
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.goto(served.link)
        page.evaluate(UNTIL_READY)
        visits = [
            {name: _visit(page, f"/{project}/{place}") for name, place in [*places.items()][::-1]} for _ in range(5)
        ]
        for name in places:
            ready, loaded = (statistics.median(visit[name][which] for visit in visits) for which in (0, 1))
            report(f"the view is ready: {name}", ready, "ms", 200, f"after a reload: {loaded:.0f} ms")
    served.close()


def logs(spwn: ScratchProject) -> None:
    run = spwn.start("""
        await spwn.wait("slow");
        for (let n = 0; n < 50; n++) spwn.log(Date.now()), await spwn.sleep(100);
        for (let round = 1; await spwn.wait(`flood ${round}`); round++) {
          for (let n = 1; n <= 1e5; n++) spwn.log(`round ${round}, line ${n}.`);
        }
    """)
    served, client, server = Served(spwn), Client(spwn.dir, home=spwn.home), spwn.server()
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.goto(f"{served.link}#/-/runs/{run['ref']}")
        page.evaluate(UNTIL_READY)
        page.evaluate(NOTE_DELAYS)
        client.emit("w", run["id"], "go")
        time.sleep(6)
        delays = page.evaluate("delays")
        report(
            "a log line, until it is on screen",
            statistics.median(delays),
            "ms",
            100,
            f"the worst of {len(delays)}: {max(delays)} ms",
        )

        page.evaluate(NOTE_STALLS)
        unread = [_unread(served, path) for path in ("changes", f"runs/{run['ref']}/log?follow=final")]
        memory = []
        for flood in range(1, 6):
            client.emit("w", run["id"], "go")
            page.get_by_text(f"round {flood}, line 100000.").wait_for()
            memory.append(server.memory_info().rss / 1e6)
        report("100,000 lines, five times: the page's longest stall", page.evaluate("stall"), "ms")
        report(f"the server's growth after the first, with {len(unread)} streams unread", memory[-1] - memory[0], "MB")
    served.close()


def _at_length(spwn: ScratchProject, body: str) -> object:
    """Like `spwn.result`, for a run that may take longer than a command is given."""
    ended = Client(spwn.dir, home=spwn.home).get("w", spwn.start(body)["id"]).wait(final=True)
    assert ended.status == "finished", ended.error
    return ended.result


def _visit(page: Page, address: str) -> tuple[float, float]:
    ready = page.evaluate(UNTIL_READY, address)
    page.reload(wait_until="commit")
    return ready, page.evaluate(UNTIL_READY)


def _unread(served: Served, path: str) -> socket.socket:
    address = urlsplit(served.about["url"])
    connection = socket.create_connection((address.hostname, address.port))
    connection.sendall(
        f"GET /api/{path} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {served.about['token']}\r\n\r\n".encode()
    )
    return connection


MEASURES = [views, logs]

"""A month with nobody watching, on a real server whose clock jumps a day at a time.

The shop has a nightly schedule and a webhook, the manual has a poller, and each has the merge queue. Every agent is
confined, and makes one request to the mock model in each turn.
"""

import datetime
import json
import re
import socket
import subprocess
import sys
import time
from collections import Counter

import httpx
import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.mock_model import TOKENS_IN, TOKENS_OUT
from tests.support.mock_service import MockService
from tests.support.project import ROOT, wait_until
from tests.support.upkeep import elsewhere, request

DAYS, MOVING_DAY, BAD_NIGHT = 28, 14, 5
TICKET_DAYS, ORDER_DAYS, KILL_DAYS = (2, 9, 17, 24), (3, 12), (6, 22)
OLD_KEY, NEW_KEY = "dummy-key-of-the-first-week", "dummy-key-of-the-later-weeks"
A_REQUEST, A_REQUESTS_USD = TOKENS_IN + TOKENS_OUT, (TOKENS_IN * 3 + TOKENS_OUT * 15) / 1e6

JOB = """
    const job = (name) => `write ${name} 1; run \\`curl -sf -o /dev/null $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" ` +
      `-d '${JSON.stringify({ model: "claude-sonnet-4-5", stream: true, messages: [{ role: "user", content: name }] })}'\\``;
"""
NIGHTLY = """
    const night = (await spwn.fetch(`${inputs.outside}/night`)).body;
    if (night === "bad") throw new Error("the night's input is missing");
    await spwn.agents.run(job(`night-${night}`), { title: `night-${night}` });
"""
POLLER = """
    for (;;) {
      for (const ticket of await (await spwn.fetch(`${inputs.outside}/tickets`)).json()) {
        const session = await spwn.sessions.ensure({ key: ticket, title: ticket });
        await session.prompt(job(ticket), { key: ticket });
        if (!session.landed && !session.ready) await session.markReady();
      }
      await spwn.sleep(300);
    }
"""
ORDERS = """
    export const meta = { events: { placed: {} }, starts: ["placed"], secrets: ["SHOP_KEY"] };
    export const webhook = ({ payload }) => ({ id: payload.order, event: "placed", data: payload.outside });
    export default async function (spwn) {
      const { data: outside } = await spwn.wait("placed");
      const headers = await spwn.step("headers", () => ({ authorization: spwn.secrets.SHOP_KEY }));
      await spwn.ask("ship", `Ship ${spwn.workflow.runId}, @everyone?`);
      await spwn.step("send", async () => (await spwn.fetch(`${outside}/ship`, { method: "POST", headers })).status);
    }
"""
# What a session's folder weighs, as its packages would.
SET_UP = "mkdir -p node_modules && head -c 2000000 /dev/zero > node_modules/packages"


class Month:
    def __init__(self, shop, model, outside, service):
        self.shop, self.manual = shop, shop.neighbour("manual")
        self.model, self.outside, self.service = model, outside, service
        self.definition = (shop.home / "agents/simulated.toml").read_text()
        self.clock, self.server, self.day = shop.scratch / "clock", None, 0
        next_month = (datetime.date.today().replace(day=1) + datetime.timedelta(days=32)).replace(day=1)
        self.first_noon = datetime.datetime.combine(next_month, datetime.time(12)).timestamp()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        outside.routes |= {
            "GET /night": lambda _: Reply(200, b"bad" if self.day == BAD_NIGHT else str(self.day).encode()),
            "GET /tickets": lambda _: Reply(200, self.tickets),
            "POST /ship": Reply(200),
        }

    @property
    def tickets(self):
        return [f"ticket-{day}" for day in TICKET_DAYS if day <= self.day]

    @property
    def nights(self):
        return [f"night-{day}" for day in range(1, self.day + 1) if day != BAD_NIGHT]

    def install(self):
        shop, inputs = self.shop, {"outside": {"default": self.outside.url}}
        shop.main(JOB + NIGHTLY, name="nightly", meta={"schedule": "0 3 * * *", "inputs": inputs})
        shop.workflow("orders.js", ORDERS)
        self.manual.main(JOB + POLLER, name="poller", meta={"keepAlive": True, "inputs": inputs})
        for project in (shop, self.manual):
            project("new", "queue", "--example", "merge-queue")
            project.write(".spwn/hooks/session-created.sh", SET_UP)
            project.write(".spwn/hooks/session-integrate.sh", "true")
            project.write(".git/info/exclude", "")
            project.write(".gitignore", "node_modules\n")
            project.git("add", "."), project.git("commit", "-q", "-m", "Workflows")
        shop("allow"), shop("shutdown")
        agent = 'confine.key = "ANTHROPIC_API_KEY"\nconfine.url = "ANTHROPIC_BASE_URL"\nconfine.api = "anthropic"\n'
        (shop.home / "agents/simulated.toml").write_text(self.definition + agent)

    def settle_in(self, key):
        """Does what a person does on a new machine."""
        (self.shop.home / "config.toml").write_text(f"""
            keep_worktrees_days = 3
            keep_runs_days = 7
            env.ANTHROPIC_BASE_URL = "{self.model.url}"
            budget = {{ tokens = {35 * A_REQUEST} }}
            notify.urls = ["{self.service.address}"]
            webhooks.port = {self.port}
        """)
        self.start_server()
        self.set_key(key)
        for project, name in [
            (self.shop, "nightly"),
            (self.shop, "queue"),
            (self.manual, "poller"),
            (self.manual, "queue"),
        ]:
            project("autostart", name)

    def set_key(self, key):
        self.shop("secret", "set", "ANTHROPIC_API_KEY", input=key)
        self.shop("secret", "set", "SHOP_KEY", "--project", input=f"shop-{key}"[::-1])

    @property
    def arrival(self):
        """Each day a little later, so that a whole day has passed since the last gc."""
        return self.first_noon + (self.day - 1) * (86400 + 600)

    def go_to(self, day):
        self.day, draft = day, self.clock.with_suffix(".new")
        draft.write_text(str(int((self.arrival - time.time()) * 1000)))
        draft.replace(self.clock)

    def start_server(self):
        command = [sys.executable, ROOT / "tests/support/shifted_server.py"]
        with (self.shop.home / "server.log").open("a") as log:
            self.server = subprocess.Popen(command, env={**self.shop.env, "CLOCK_FILE": str(self.clock)}, stderr=log)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(is_listening)

    def stop_server(self, *, by_a_kill=False):
        (self.server.kill if by_a_kill else self.server.terminate)()
        self.server.wait()

    def order(self, name):
        hook = self.shop.json("webhook", "orders")
        given = {
            "json": {"order": name, "outside": self.outside.url},
            "headers": {"authorization": f"Bearer {hook['secret']}"},
        }
        httpx.post(f"http://127.0.0.1:{self.port}{hook['path']}", **given, trust_env=False).raise_for_status()
        self.service.wait_for(f"Ship {name}")

    def answer(self, name):
        """By the command that the notification gives."""
        command = re.search(r"Answer: spwn (reply \w+)", self.service.wait_for(f"Ship {name}"))[1]
        self.shop(*command.split(), "yes")

    def wait_for_the_days_work(self):
        for project, jobs in ((self.shop, self.nights), (self.manual, self.tickets)):
            wait_until(lambda: all((project.dir / job).exists() for job in jobs))  # noqa: B023
        if self.day == BAD_NIGHT:
            self.service.wait_for("the night's input is missing")
        last_gc = self.shop.home / "last-gc"
        wait_until(lambda: last_gc.exists() and last_gc.stat().st_mtime > self.arrival - 1)

    def move_house(self):
        old, backup = (self.shop, self.manual), self.shop.scratch / "backup"
        self.shop("backup", str(backup))
        self.stop_server()
        self.shop = elsewhere(old[0], "new", clone_of=old[0].dir)
        self.manual = elsewhere(old[1], "other", clone_of=old[1].dir)
        self.manual.home, self.manual.env = self.shop.home, self.shop.env
        moves = [f"--project={was.dir}={now.dir}" for was, now in zip(old, (self.shop, self.manual), strict=True)]
        self.shop("restore", str(backup), *moves), self.shop("shutdown")
        self.settle_in(NEW_KEY)
        self.shop("resume", "orders", "--all")
        return subprocess.check_output(["tar", "-xzOf", backup])

    def disk_use(self):
        return int(subprocess.run(["du", "-sk", self.shop.home], capture_output=True).stdout.split()[0])


@pytest.fixture
def month(confining, model):
    with Loopback() as outside, MockService() as service:
        month = Month(confining, model, outside, service)
        yield month
        if month.server:
            month.stop_server()
        assert "Traceback" not in (month.shop.home / "server.log").read_text()


@pytest.mark.timeout(400)
def test_a_month_alone(month, model):
    month.install(), month.go_to(0), month.settle_in(OLD_KEY)
    disk = {}
    for day in range(1, DAYS + 1):
        month.go_to(day)
        month.wait_for_the_days_work()
        if day in ORDER_DAYS:
            month.order(f"order-{day}")
        if day in KILL_DAYS:
            wait_until(lambda: not request(month.shop, "GET", "/status")["turns"])
            month.stop_server(by_a_kill=True), month.start_server()
        if day == 7:
            requests_with_the_old_key = len(model.requests)
            month.set_key(NEW_KEY), month.answer("order-3")
        if day == MOVING_DAY:
            backup = month.move_house()
        if day == 16:
            month.answer("order-12")
        disk[day] = month.disk_use()

    jobs = [each.json["messages"][0]["content"] for each in model.requests]
    assert Counter(jobs) == Counter([*month.nights, *month.tickets])
    for project, own in ((month.shop, month.nights), (month.manual, month.tickets)):
        subjects = project.git("log", "--first-parent", "--reverse", "--format=%s").splitlines()[2:]
        assert [subject.rpartition(" ")[2] for subject in subjects] == own

    keys = [each.headers["x-api-key"] for each in model.requests]
    assert keys == [OLD_KEY] * requests_with_the_old_key + [NEW_KEY] * (len(keys) - requests_with_the_old_key)
    shipped = [each.headers["authorization"] for each in month.outside.requests if each.path == "/ship"]
    assert shipped == [f"shop-{NEW_KEY}"[::-1]] * 2
    for secret in (OLD_KEY, NEW_KEY, shipped[0], month.service.address):
        assert secret.encode() not in backup

    [usage] = month.shop.json("usage", "--all", "--by", "model")
    assert (usage["turns"], usage["tokens"]) == (len(jobs), len(jobs) * A_REQUEST)
    assert usage["usd"] == pytest.approx(len(jobs) * A_REQUESTS_USD)

    month.service.wait_for("80%")
    told = month.service.messages
    about = ["Ship order-3", "Ship order-12", "the night's input is missing", "80%"]
    assert [sum(words in message for message in told) for words in about] == [1] * 4
    assert len(set(told)) == len(told) and not any("@everyone" in message for message in told)
    others = [message for message in told if not any(words in message for words in about)]
    assert all(re.search("restore|backup", message) for message in others), json.dumps(others, indent=2)

    assert disk[DAYS] < 1.25 * disk[21] and len(month.shop.worktrees()) <= 6, disk

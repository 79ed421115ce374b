"""As `scale`, for secrets, children, notifications, webhooks, batches and upkeep."""

import httpx

from benchmarks.harness import milliseconds
from benchmarks.scale import Timings, at_two_sizes, from_outside, inside
from tests.support.mock_service import MockService
from tests.support.project import ScratchProject, wait_until
from tests.support.served import Served
from tests.support.upkeep import elsewhere, request


@at_two_sizes(100)
def secrets(spwn: ScratchProject, count: int) -> Timings:
    def set_all() -> None:
        for n in range(count):
            request(spwn, "PUT", "/secrets", name=f"KEY_{n}", value=f"{n}-dummy-value-of-a-usual-length-{n}")

    return {
        "{n} secrets: set": milliseconds(set_all),
        "  2,000 steps of 1 kB": inside(
            spwn, "for (let n = 0; n < 2000; n++) await spwn.step(`${n}`, () => 'text '.repeat(200))"
        ),
        "  20,000 log lines": inside(
            spwn, "for (let n = 0; n < 20000; n++) spwn.log('a line of the usual sort', n); await spwn.sleep(1)"
        ),
        "  a command given 10 MB": inside(spwn, "await spwn.sh('cat > /dev/null', { input: 'text '.repeat(2e6) })"),
    }


@at_two_sizes(1000)
def children(spwn: ScratchProject, count: int) -> Timings:
    spwn.main("return 1;", name="child")
    calls = f"await spwn.map([...Array({count}).keys()], (n) => spwn.call('child', {{}}, {{ key: n }}), {{ concurrency: 64 }})"
    return {"{n} children, 64 at once": inside(spwn, calls), **from_outside(spwn, "  their runs", ["runs"], "/runs")}


@at_two_sizes(1000)
def notifications(spwn: ScratchProject, count: int) -> Timings:
    with MockService() as service:
        (spwn.home / "config.toml").write_text(f'notify.urls = ["{service.address}"]')

        def post_and_wait() -> None:
            spwn.result(f"for (let n = 0; n < {count}; n++) await spwn.post(`Note ${{n}}`);")
            wait_until(lambda: len(service.messages) == count, 600)

        delivered = milliseconds(post_and_wait)
    return {"{n} posts, each notified": delivered, **from_outside(spwn, "  the inbox", ["inbox", "--all"], "/inbox")}


@at_two_sizes(1000)
def webhooks(spwn: ScratchProject, count: int) -> Timings:
    spwn.workflow(
        "hooked.js",
        """
        export const meta = { events: { got: {} }, starts: ["got"] };
        export const webhook = ({ payload }) => ({ id: `r${payload.n}`, event: "got" });
        export default async (spwn) => { await spwn.wait("first"); await spwn.wait("second"); };
        """,
    )
    served, hook = Served(spwn), spwn.json("webhook", "hooked")
    address = httpx.URL(served.about["url"]).copy_with(path=hook["path"], query=None, fragment=None)
    with httpx.Client(headers={"authorization": f"Bearer {hook['secret']}"}, trust_env=False) as sender:
        sent = milliseconds(lambda: [sender.post(address, json={"n": n}).raise_for_status() for n in range(count)])
    served.close()
    return {
        "{n} webhooks, each starting a run": sent,
        "  spwn stop --all": milliseconds(lambda: spwn("stop", "hooked", "--all")),
        "  spwn resume --all": milliseconds(lambda: spwn("resume", "hooked", "--all")),
    }


@at_two_sizes(200)
def sessions(spwn: ScratchProject, count: int) -> Timings:
    spwn.configure(keep_worktrees_days=0)
    spwn.write(".spwn/hooks/session-integrate.sh", "true")
    spwn.result(f"await spwn.map([...Array({count}).keys()], (n) => spwn.agents.run(`write file${{n}} 1`))")
    backup, other = spwn.scratch / "backup", elsewhere(spwn, "other", clone_of=spwn.dir)
    batch = "const all = await spwn.sessions.list(), last = all.pop()"
    try:
        return {
            "{n} sessions: spwn backup": milliseconds(lambda: spwn("backup", str(backup))),
            "  spwn restore": milliseconds(lambda: other("restore", str(backup), f"--project={spwn.dir}={other.dir}")),
            "  verified and landed as one batch": inside(
                spwn, "await last.merge({ verified: await last.verifyMerge({ with: all }) })", batch
            ),
            "  spwn gc": milliseconds(lambda: spwn("gc")),
        }
    finally:
        other("shutdown")


MEASURES = [secrets, children, notifications, webhooks, sessions]

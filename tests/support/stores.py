"""Stores as each release wrote them, in `tests/stores/`. `python -m tests.support.stores` adds this version's.

Each is an SQL dump, and beside it what that release showed of it, and the id that it gave the repository. Only
the paths, the project's id and its folder's inode are left open.
"""

import contextlib
import json
import sqlite3
import tempfile
from pathlib import Path

from spwn import __version__
from spwn.core.checkouts import Checkout
from spwn.core.project import Project
from tests.support.confining import confine_the_simulated_agent
from tests.support.mock_service import MockService
from tests.support.project import PATH_WITH_SPWN, ROOT, ScratchProject, wait_until

STORES = ROOT / "tests" / "stores"
OLD_SECRET = "dummy-secret-of-the-release"


def shown(spwn):
    runs = [run for run in spwn.json("runs") if run["workflow"] != "leap-day"]
    return {
        "runs": runs,
        "logs": {run["ref"]: spwn.json("logs", run["ref"]) for run in runs},
        "sessions": [spwn.json("session", "show", session["id"]) for session in spwn.json("sessions")],
        "state": spwn.json("state", "plain"),
        "inbox": spwn.json("inbox"),
        "deleted": spwn.json("sessions", "--deleted"),
        "usage": {by: spwn.json("usage", "--by", by) for by in ("workflow", "day")},
    }


def restore(spwn, dump):
    """Gives what its release showed."""
    earlier = json.loads(_replaced(dump.with_suffix(".json").read_text(), _particulars(spwn)))
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
        store.executescript(_replaced(dump.read_text(), _particulars(spwn)))
    for session in earlier.get("deleted", []):  # which is listed only while a ref holds work of its own
        spwn.git("update-ref", session["ref"], spwn.git("commit-tree", "-m", "Saved", "-p", "HEAD", "HEAD^{tree}"))
    if (identity := dump.with_suffix(".id")).exists():
        (spwn.dir / ".git/spwn-id").write_text(identity.read_text())
    return earlier


def edit_store(spwn, *statements):
    """Shuts the server down first. The next command starts another."""
    spwn("shutdown")
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
        store.executescript(";".join(statements))


def _particulars(spwn):
    return {
        "<PATH>": spwn.env["PATH"],
        "<SCRATCH>": str(spwn.scratch),
        "<PROJECT>": Project.at(spwn.dir).id,
        "'<INODE>'": f"'{Checkout.around(spwn.dir).inode}'",
    }


def _replaced(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def _use_everything(spwn):
    spwn.result(
        """
        spwn.state.set("café", { seen: [1, 2] });
        const session = await spwn.sessions.ensure({ key: "kept", title: "A kept session" });
        await session.prompt("write a.txt 1; spend 7 tokens; spend $0.5; say 42;", { key: "first", schema: { type: "integer" } });
        await session.markReady();
        await spwn.post("A note");
        spwn.log("né");
        return { done: true };
        """,
        name="plain",
    )
    spwn.result("throw new Error('It broke')", name="failed", code=1)
    parked = """
        const { data } = await spwn.wait("start"), built = await spwn.step("build", () => "recorded");
        const answer = await spwn.ask("approval", "Go on?", { options: ["yes", "no"] });
        return [data, built, answer, (await spwn.wait("kept for later")).data];
    """
    spwn.main(parked, name="parked", meta={"events": {"go": {}}, "starts": ["go"]})
    spwn("emit", "parked", "r1", "go", "1")
    wait_until(lambda: spwn.json("runs", "parked")[0]["status"] == "parked")
    spwn("emit", "parked", "r1", "go", "2", "--event-id", "second")
    spwn.main("", name="leap-day", meta={"schedule": "0 0 29 2 *", "inputs": {"word": {}}})
    spwn("autostart", "leap-day", "-i", "word=leap")
    _leave_a_family_parked(spwn)
    _leave_sessions_of_each_kind(spwn)


def _leave_a_family_parked(spwn):
    """The parent has recorded a secret, chance, the clock and a failure. One child has spent, and the other waits."""
    spwn("secret", "set", "RELEASE_KEY", input=OLD_SECRET)
    spwn.main("await spwn.agents.run('spend 5 tokens; spend $0.25;'); return 'spent';", name="spender")
    spwn.main("return spwn.ask('name', 'Which name?');", name="asker", meta={"events": {}})
    parent = """
        const observed = JSON.stringify([Math.random(), Date.now(), crypto.randomUUID()]);
        const [recorded, key] = await spwn.step("record", () => [observed, spwn.secrets.RELEASE_KEY]);
        const caught = await spwn.step("fail", () => { throw new Error(observed); }).catch((error) => error.message);
        await spwn.sleep(1);
        await spwn.step("post", () => spwn.post("A keyed note", { key: "note" }));
        const results = [await spwn.call("spender", {}, { key: "spender" }), await spwn.call("asker", {}, { key: "asker" })];
        await spwn.step("withdraw", () => spwn.withdraw("note"));
        return { isTheSame: recorded === observed && caught === observed, keyLength: key.length, results };
    """
    spwn.main(
        parent, name="parent", meta={"events": {}, "secrets": ["RELEASE_KEY"], "budget": {"usd": 9, "per": "month"}}
    )
    spwn("run", "parent", "--detach")
    wait_until(lambda: [run["status"] for run in spwn.json("runs", "-n", "3")] == ["parked", "finished", "parked"])


def _leave_sessions_of_each_kind(spwn):
    """One has landed, one is deleted with work in it, and one is confined and equipped."""
    spwn.result(
        """
        const landed = await spwn.sessions.create({ title: "Landed", branch: "named" });
        await landed.prompt("write b.txt 1;", { commitMessage: "Add b" });
        await landed.merge({ squash: true });
        const deleted = await spwn.sessions.create({ title: "Deleted" });
        await deleted.fs.write("c.txt", "1");
        await deleted.delete();
        """,
        name="landing",
    )
    confine_the_simulated_agent(spwn)
    spwn.result(
        """
        const tools = { echo: { description: "Echoes", run: ({ word }) => word } };
        const equipment = { system: "Be brief.", deny: ["git push"], env: { COLOUR: "red" }, tools };
        const session = await spwn.sessions.create({ title: "Equipped", confine: { env: ["LANG"] }, ...equipment });
        await session.prompt("call echo with hello");
        """,
        name="equipping",
    )


def main():
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        spwn = ScratchProject(Path(scratch), PATH_WITH_SPWN, cache)
        particulars = _particulars(spwn)
        with MockService() as service, contextlib.closing(spwn):
            service.status = 503  # so that the store still owes it notifications
            spwn.write(spwn.home / "config.toml", f'notify.urls = ["{service.address}"]')
            _use_everything(spwn)
            texts = {".json": json.dumps(shown(spwn), indent=1, ensure_ascii=False)}
        with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            texts[".sql"] = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};"])
        texts[".id"] = (spwn.dir / ".git/spwn-id").read_text().strip()
        for suffix, text in texts.items():
            with (STORES / f"{__version__}{suffix}").open("x") as file:
                file.write(_replaced(text, {value: name for name, value in particulars.items()}) + "\n")


if __name__ == "__main__":
    main()

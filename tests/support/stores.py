"""Stores as each release wrote them, in `tests/stores/`. `python -m tests.support.stores` adds this version's.

Each is an SQL dump, and beside it what that release showed of it. Only the paths and the project's id are left open.
"""

import contextlib
import json
import sqlite3
import tempfile
from pathlib import Path

from spwn import __version__
from spwn.core.project import Project
from tests.support.project import PATH_WITH_SPWN, ROOT, ScratchProject, wait_until

STORES = ROOT / "tests" / "stores"


def shown(spwn):
    runs = [run for run in spwn.json("runs") if run["workflow"] != "leap-day"]
    return {
        "runs": runs,
        "logs": {run["ref"]: spwn.json("logs", run["ref"]) for run in runs},
        "sessions": [spwn.json("session", "show", session["id"]) for session in spwn.json("sessions")],
        "state": spwn.json("state", "plain"),
        "inbox": spwn.json("inbox"),
    }


def restore(spwn, dump):
    """Gives what its release showed."""
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
        store.executescript(_replaced(dump.read_text(), _particulars(spwn)))
    return json.loads(_replaced(dump.with_suffix(".json").read_text(), _particulars(spwn)))


def edit_store(spwn, *statements):
    """Shuts the server down first. The next command starts another."""
    spwn("shutdown")
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
        store.executescript(";".join(statements))


def _particulars(spwn):
    return {"<PATH>": spwn.env["PATH"], "<SCRATCH>": str(spwn.scratch), "<PROJECT>": Project.at(spwn.dir).id}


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
    spwn.main("", name="leap-day", meta={"schedule": "0 0 29 2 *"})
    spwn("autostart", "leap-day")


def main():
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        spwn = ScratchProject(Path(scratch), PATH_WITH_SPWN, cache)
        with contextlib.closing(spwn):
            _use_everything(spwn)
            texts = {".json": json.dumps(shown(spwn), indent=1, ensure_ascii=False)}
        with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            texts[".sql"] = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};"])
        for suffix, text in texts.items():
            with (STORES / f"{__version__}{suffix}").open("x") as file:
                file.write(_replaced(text, {value: name for name, value in _particulars(spwn).items()}) + "\n")


if __name__ == "__main__":
    main()

"""A home is backed up while it works, and restored elsewhere with its runs held."""

import gzip
import io
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from spwn.client.transport import Transport
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from tests.support.mock_service import MockService
from tests.support.packets import Packet, writes
from tests.support.project import wait_until
from tests.support.sessions import session_with
from tests.support.upkeep import files_in, shelved_by_gc

ORDER = """
    await spwn.step("pay", () => spwn.sh(`echo paid >> "$LEDGER"`));
    const answer = await spwn.call("asker", {}, { key: "asker" });
    const event = await spwn.wait("more", { events: ["more"] });
    const who = await spwn.step("who", async () => (await spwn.sh("echo $WHO")).stdout.trim());
    return [answer, event.data, who];
"""


@pytest.fixture
def service():
    with MockService() as server:
        yield server


def statuses(spwn):
    return {run["ref"].partition("/")[0]: run["status"] for run in spwn.json("runs")}


def test_a_restored_home_has_no_secret_and_holds_its_runs_until_they_are_resumed(spwn, new_home, service):
    secrets = {"vault": "sk-from-the-vault-0123456789", "env": "tok-in-env-0123456789", "kept": "tok-kept-0123456789"}
    spwn.env["LEDGER"] = str(ledger := spwn.scratch / "ledger")
    spwn.configure(max_agents=3, **{"env.MY_TOKEN": secrets["env"], "notify.urls": [service.address]})
    secrets["url"] = "CANARY"
    spwn.write(spwn.home / "hooks/session-turn.sh", "true", executable=True)
    spwn("secret", "set", "DEPLOY_KEY", input=secrets["vault"])
    spwn.main("return spwn.ask('sure', 'Ship it?');", name="asker", meta={"events": {}})
    spwn.main(ORDER, name="order", meta={"events": {"placed": {}, "more": {}}, "starts": ["placed"]})
    spwn.main(
        "return inputs.n;", name="nightly", meta={"schedule": {"cron": "0 3 1 1 *"}, "inputs": {"n": {"default": 0}}}
    )
    poller = (
        "await spwn.step('once', () => spwn.sh('echo polled >> $LEDGER')); spwn.log('up'); await spwn.untilStopped();"
    )
    spwn.main(poller, name="poller", meta={"keepAlive": True})
    leak = "await (await spwn.sessions.create()).fs.write('.env', `A=1\\nKEY=${spwn.secrets.DEPLOY_KEY}\\n`);"
    spwn.result(f"{leak} await spwn.step('key', () => spwn.secrets.DEPLOY_KEY);", meta={"secrets": ["DEPLOY_KEY"]})
    spwn("autostart", "poller")
    spwn.wait_for_log("poller", "up")
    spwn("autostart", "nightly", "-i", "n=7")
    spwn("emit", "order", "1", "placed", env={"WHO": "old", "OTHER_TOKEN": secrets["kept"]})
    service.wait_for("Ship it?")
    wait_until(lambda: statuses(spwn)["order"] == "parked")

    assert ".env of session" in spwn("backup", "../home.backup").stderr
    file = spwn.scratch / "home.backup"
    assert file.stat().st_mode & 0o777 == 0o600
    assert [name for name, value in secrets.items() if value.encode() in gzip.decompress(file.read_bytes())] == []
    assert "has runs or sessions of its own" in spwn("restore", str(file), code=2).stderr
    spwn("shutdown")

    new = new_home()
    (new.home / "config.toml").write_text("keep_runs_days = 0\n")
    new("restore", str(file))
    assert (new.home / "config.toml").read_text() == "keep_runs_days = 0\nmax_agents = 3\n"
    assert files_in(new.home / "hooks") == files_in(spwn.home / "hooks")
    assert next(new.home.glob("worktrees/*/*/.env")).read_text() == "A=1\nKEY=***DEPLOY_KEY***\n"
    items = new.json("inbox")
    said = "\n".join(item["text"] for item in items)
    for advice in ("spwn secret set DEPLOY_KEY", "[env]", "spwn resume order --all", "spwn autostart nightly", ".env"):
        assert advice in said

    new.configure(keep_runs_days=0, **{"notify.urls": [service.address, f"{service.address}/another"]})
    new("gc")
    wait_until(lambda: sum("has been restored" in each for each in service.messages) == 4)
    assert sum("Ship it?" in each for each in service.messages) == 1

    new("reply", next(item["id"] for item in items if item["kind"] == "question"), "yes")
    new("emit", "order", "1", "more", "5", code=None)
    new("shutdown")
    assert statuses(new) == {"order": "stopped", "asker": "interrupted", "poller": "stopped", "w": "finished"}
    with closing(sqlite3.connect(new.home / "spwn.db")) as db:
        assert db.execute("SELECT next_at FROM autostarts").fetchall() == [(None,), (None,)]

    new.configure()
    new("resume", "order", "--all", env={"WHO": "new"})
    assert new.wait_for_end("order")["result"] == ["yes", 5, "new"]
    new("autostart", "poller")
    new.wait_for_log("poller", "up", times=2)
    new("autostart", "nightly")
    with closing(sqlite3.connect(new.home / "spwn.db")) as db:
        assert db.execute("SELECT inputs FROM autostarts WHERE next_at").fetchall() == [('{"n": "7"}',)]
    assert ledger.read_text() == "polled\npaid\n"


def test_unlanded_work_reaches_a_fresh_clone(confining, origin, new_home):
    spwn = confining
    spwn.commit({"unpushed": "on main only here"})
    named = session_with(spwn, "echo theirs > README.md; echo mine > ~/file", key="named", branch="feature/x")
    deleted = session_with(spwn, "echo gone > gone; echo A=1 > .env", key="deleted")
    spwn("session", "delete", deleted["id"])
    spwn.commit({"README.md": "ours\n"})
    spwn.result("""
        const session = await spwn.sessions.find("named");
        await session.sh("echo stashed > unpushed; git stash -q");
        await session.sync();
    """)
    spwn("backup", str(file := spwn.scratch / "backup"))
    before = files_in(Path(named["cwd"]))
    shutil.move(spwn.dir, moved := spwn.scratch / "gone")
    spwn.dir.mkdir()

    new = new_home(clone_of=origin)
    assert "--project" in new("restore", str(file), code=2).stderr
    assert "Its projects are" in new("restore", str(file), "--project", f"{moved}={new.dir}", code=2).stderr
    stranger = new.neighbour("stranger", allowed=False)
    stranger.git("commit", "-q", "--amend", "-m", "Another history")
    assert "is not a clone" in new("restore", str(file), "--project", f"{spwn.dir}={stranger.dir}", code=2).stderr
    theirs = new.git("rev-parse", "main")
    new.git("branch", "feature/x")

    said = new("restore", str(file), "--project", f"{spwn.dir}={new.dir}").stdout
    assert new.git("rev-parse", "main", "feature/x").split() == [theirs] * 2 and "feature/x-restored" in said
    new.git(*said.partition("`git ")[2].partition("`")[0].split())
    assert new.git("rev-parse", "main") == spwn.git("rev-parse", "main", cwd=moved)
    (session,) = new.json("sessions")
    assert files_in(Path(session["cwd"])) == before
    assert new.git("show", f"{new.git('for-each-ref', '--format=%(refname)', 'refs/spwn/aside')}:unpushed") == "stashed"
    conflicts, landed = new.result("""
        const session = await spwn.sessions.find("named");
        const { syncConflicts } = await session.mergeStatus();
        await session.prompt("run `cp ~/file README.md`");
        return [syncConflicts, await session.merge()];
    """)
    assert conflicts == ["README.md"] and "fast-forward" in landed and new.git("show", "main:README.md") == "mine"
    assert not any("no longer has its conversation" in line for line in new.log())
    again = Path(new.json("session", "restore", deleted["id"])["cwd"])
    assert ((again / "gone").read_text(), (again / ".env").read_text()) == ("gone\n", "A=1\n")
    new("session", "delete", session["id"])
    assert new.git("branch", "--list", "feature/*") == "feature/x"


def test_a_packet_goes_on_from_where_it_was(spwn, new_home):
    packet = Packet(spwn)
    packet.prompt(1)
    packet("run")
    packet.prompt(2, writes("2.txt"))
    packet("run", "2", "--workspace", "w")
    assert len(shelved_by_gc(spwn)) == 1
    spwn("backup", str(file := spwn.scratch / "backup"))
    shutil.rmtree(packet.root / ".prompt_runner")

    packet.spwn = new = new_home(clone_of=spwn.dir)
    packet.manifest()
    new("restore", str(file), "--project", f"{spwn.dir}={new.dir}")
    assert packet.planned() == [2] and packet.planned("--workspace", "w") == [1]
    packet.prompt(3)
    packet("run", "3", "--workspace", "w")
    (folder,) = new.worktrees()
    assert {"2.txt", "3.txt"} <= files_in(folder).keys()


def rewritten(content, change):
    """Gives a backup whose entries, each a header and its bytes, have been through `change`."""
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        entries = [(each, tar.extractfile(each).read() if each.isfile() else b"") for each in tar]
    with tarfile.open(fileobj=(written := io.BytesIO()), mode="w:gz") as tar:
        for entry, data in change(entries):
            entry.size, entry.mtime = len(data), int(entry.mtime)
            tar.addfile(entry, io.BytesIO(data))
    return written.getvalue()


def entry(name, kind=tarfile.REGTYPE, target=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, target
    return made, b"x" * (kind == tarfile.REGTYPE)


def test_a_backup_that_is_cut_short_damaged_hostile_or_newer_changes_nothing(spwn, new_home):
    session = session_with(spwn, "echo work > file; echo A=1 > .env")
    spwn.write(spwn.home / "workflows/shared.js", "export default () => 1;")
    assert "is no backup" in spwn("backup", "README.md", code=2).stderr
    assert "is a folder" in spwn("backup", ".", code=2).stderr
    spwn("backup", str(file := spwn.scratch / "backup"))
    good, outside, files = file.read_bytes(), spwn.scratch / "outside", f"home/shelves/{session['id'][:8]}/files"
    outside.mkdir()

    def adding(*more):
        return rewritten(good, lambda entries: [*entries, *more])

    def editing(name, edit):
        return rewritten(
            good, lambda entries: [(e, edit(data) if e.name.endswith(name) else data) for e, data in entries]
        )

    def after(sql):
        def edit(data):
            (store := spwn.scratch / "edited.db").write_bytes(data)
            with closing(sqlite3.connect(store)) as db:
                db.executescript(sql)
            return store.read_bytes()

        return editing("store.db", edit)

    cases = [
        *(("damaged", good[:length]) for length in (0, 300, len(good) // 2, len(good) - 1)),
        *(("damaged", good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]) for at in (len(good) // 2, len(good) - 6)),
        ("damaged", rewritten(good, lambda entries: entries[:-1])),
        ("damaged", editing("store.db", lambda data: data[: len(data) // 2])),
        ("damaged", adding(entry(str(outside / "x")))),
        ("damaged", adding(entry("home/workflows/../../../../outside/x"))),
        ("damaged", adding(entry("home/secrets.json"))),
        ("damaged", adding(entry(f"{files}/link", tarfile.SYMTYPE, str(outside)), entry(f"{files}/link/x"))),
        ("damaged", adding(entry(f"{files}/hard", tarfile.LNKTYPE, str(file)))),
        ("damaged", editing("shelf.json", lambda data: data.replace(b'".env"', b'"../../x"'))),
        (
            "damaged",
            editing(
                "manifest.json",
                lambda data: data.replace(b'"refs": {}', b'"refs": {"refs/heads/y": "%s"}' % (b"0" * 40)),
            ),
        ),
        ("damaged", after("UPDATE sessions SET id = '../../' || id")),
        ("nothing was changed", editing("work.pack", lambda data: data[:-30])),
        ("newer spwn", editing("spwn-backup.json", lambda data: json.dumps({"format": 1, "version": "99.0"}).encode())),
        ("newer spwn", after("PRAGMA user_version = 999")),
    ]
    new = new_home(clone_of=spwn.dir)
    moved = {str(spwn.dir): str(new.dir)}
    assert "there is no file" in new("restore", "missing", code=2).stderr
    assert not (new.dir / ".git/spwn-id").exists()

    def everything():
        return (
            files_in(new.dir),
            files_in(new.home, but=["spwn.db", "server", "last-gc", "processes"]),
            files_in(outside),
        )

    def refusal():
        with pytest.raises(SpwnError) as refused:
            list(
                Transport(Home(new.home), str(spwn.scratch)).stream("POST", "/restore", file=str(file), projects=moved)
            )
        return refused.value.message

    before = everything()
    for number, (why, content) in enumerate(cases):
        file.write_bytes(content)
        assert why in refusal() and everything() == before, number

    file.write_bytes(good)
    new.git("branch", "spwn")  # which git finds in the way only once the files have been put in place
    before = everything()
    assert "refs/heads/spwn" in refusal() and everything() == before
    new.git("branch", "-q", "-d", "spwn")
    assert new.json("restore", str(file), "--project", f"{spwn.dir}={new.dir}")["sessions"] == 1
    assert new.git("show", f"{session['branch']}:file") == "work"

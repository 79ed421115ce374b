"""`spwn gc` frees disk space, and whatever uses a session afterwards finds it as it was."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.upkeep import files_in, shelved_by_gc

MAKE = """
    const make = async (key, script, options) => {
      const session = await spwn.sessions.create({ key, title: key, ...options });
      await session.prompt(`write ${key}.txt ${key}`, { key: "first" });
      if (script) await session.sh(script);
      return session.cwd;
    };
"""


def folders_of(spwn, scripts):
    made = spwn.result(f"""{MAKE}
        return Promise.all(Object.entries({json.dumps(scripts)}).map(([key, script]) => make(key, script)));
    """)
    return dict(zip(scripts, map(Path, made), strict=True))


def test_each_use_makes_the_folder_again_and_a_look_does_not(spwn):
    spwn.commit({".gitignore": "*.log\nnode_modules\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir node_modules; seq 50000 > node_modules/installed")
    uses = {
        "prompt": "(await session.prompt('run `cat notes.log > seen`'), session.fs.read('seen'))",
        "exec": "(await session.exec('cat', ['notes.log'])).stdout",
        "fs": "session.fs.read('notes.log')",
        "path": "(await spwn.sh('cat notes.log', { cwd: session.cwd })).stdout",
        "diff": "(await session.diff()).includes('+diff') && 'kept\\n'",
        "fork": "(await (await session.fork()).fs.read('fork.txt')) === 'fork' && 'kept\\n'",
    }
    folders = folders_of(spwn, dict.fromkeys(uses, "echo kept > notes.log"))
    before = {key: files_in(folder) for key, folder in folders.items()}

    planned = spwn.json("gc", "--dry-run")
    assert len(spwn.worktrees()) == len(uses) and planned["bytes"] > len(uses) * 280_000
    assert sorted(shelved_by_gc(spwn)) == sorted(map(str, folders.values()))
    assert len(spwn.branches()) == len(uses) and len(spwn.git("worktree", "list").splitlines()) == 1

    looks = spwn.result("""
        const look = async (session) => {
          const { ahead, uncommitted, blocker } = await session.mergeStatus();
          const again = await session.prompt(`write ${session.key}.txt ${session.key}`, { key: "first" });
          return [ahead, uncommitted, blocker, (await session.sync()).outcome, !!again.commit, (await session.transcript()).length > 0];
        };
        return Promise.all((await spwn.sessions.list()).map(look));
    """)
    assert looks == [[1, False, None, "upToDate", True, True]] * len(uses)
    assert spwn.worktrees() == [] and spwn.json("usage")[0]["turns"] == len(uses)

    calls = (f"spwn.sessions.find('{key}').then(async (session) => {use})" for key, use in uses.items())
    assert spwn.result(f"return Promise.all([{', '.join(calls)}]);") == ["kept\n"] * len(uses)
    assert not any("no longer has its conversation" in line for line in spwn.log())
    assert {key: files_in(folder, but=["seen"]) for key, folder in folders.items()} == before
    assert list(spwn.home.glob("shelves/*")) == []
    assert len(shelved_by_gc(spwn)) == len(uses) + 1
    assert len(list(spwn.home.glob("shelves/*/files/*"))) == len(uses), "what came back is still work, and no more is"


def test_a_folder_that_is_recent_unclean_or_in_use_stays(spwn):
    folders = folders_of(
        spwn, {"edited": "echo more >> README.md", "away": "git checkout -q --detach", "shell": "", "idle": ""}
    )
    spwn.configure(keep_worktrees_days=0.5)
    assert shelved_by_gc(spwn) == []
    spwn.configure(keep_worktrees_days="a week")
    assert "keep_worktrees_days" in spwn("gc", code=2).stderr

    spwn.configure(keep_worktrees_days=0)
    with subprocess.Popen(["cat"], cwd=folders["shell"], stdin=subprocess.PIPE):
        done = spwn("gc")
    assert {*spwn.worktrees()} == {*folders.values()} - {folders["idle"]}
    assert str(folders["idle"]) in done.stdout and "Freed" in done.stdout
    for why in ("uncommitted work in README.md", "is not checked out there", "cat (pid"):
        assert why in done.stderr


def test_a_shelved_session_is_synced_landed_and_deleted_with_nothing_lost(spwn):
    spwn.commit({".gitignore": "*.log\n"})
    folders = folders_of(spwn, dict.fromkeys(("lands", "deleted", "taken"), "echo kept > notes.log"))
    assert len(shelved_by_gc(spwn)) == 3
    lands, deleted, taken = (folder.name for folder in folders.values())

    spwn("session", "delete", deleted)
    assert (spwn.home / "recovered" / deleted / "notes.log").read_text() == "kept\n"
    saved = f"refs/spwn/deleted/{deleted}"
    spwn.git("merge", "-q", "--ff-only", saved)
    spwn.git("reset", "-q", "--hard", "HEAD~")
    assert spwn.json("gc")["removed"] == [], "its work has been taken off the base again"
    spwn.git("merge", "-q", "--ff-only", saved)
    assert [each["name"] for each in spwn.json("gc")["removed"] if each["kind"] == "ref"] == [saved]

    spwn.write(".spwn/hooks/session-integrate.sh", 'test -f "$SPWN_SESSION_WORKTREE/notes.log"')
    spwn.write(".spwn/hooks/session-deleted.sh", f"cp lands.txt '{spwn.scratch}/seen'")
    spwn("session", "sync", lands)
    assert (folders["lands"] / "deleted.txt").exists() and len(shelved_by_gc(spwn)) == 1
    spwn("session", "merge", lands)
    assert spwn.git("show", "main:lands.txt") == "lands" and len(shelved_by_gc(spwn)) == 1
    spwn("session", "delete", lands)
    assert (spwn.scratch / "seen").read_text() == "lands"

    spwn.git("checkout", "-q", f"spwn/{taken}")
    assert "switch to another branch there" in spwn("session", "diff", taken, code=2).stderr
    spwn.git("checkout", "-q", "main")
    spwn.git("branch", "-q", "-D", f"spwn/{taken}")
    assert "+taken" in spwn("session", "diff", taken).stdout
    assert list(spwn.home.glob("shelves/*")) == []


def test_the_next_server_collects_when_a_day_has_passed_and_a_kill_loses_nothing(spwn):
    spwn.commit({".gitignore": "*.log\n"})
    folder = folders_of(spwn, {"k": "echo kept > notes.log"})["k"]
    before = files_in(folder)
    spwn("shutdown")
    stale = [
        spwn.write(spwn.home / name, "x") for name in ("cache/old", f"{folder.parent}/trash-1/left", "scratch/left")
    ]
    recent = spwn.write(spwn.home / "cache/recent", "x")
    for file in (stale[0], spwn.home / "last-gc"):
        os.utime(file, (0, 0))
    spwn("sessions")
    spwn("shutdown")
    assert not any(path.exists() for path in (folder, *stale)) and recent.exists()

    hook = spwn.write(".spwn/hooks/session-created.sh", f"echo $$ > '{spwn.scratch}/hook'; exec sleep 600")
    with spwn.popen("session", "diff", folder.name):
        spwn.pid_from("hook")
        spwn.kill_server()
    hook.unlink()
    (folder / "written meanwhile").write_text("by a person")
    spwn("session", "diff", folder.name)
    assert files_in(folder) == before
    assert [each.read_text() for each in spwn.home.glob("recovered/*/written meanwhile")] == ["by a person"]


def test_a_confined_session_keeps_its_home_and_its_git_and_no_hook_sees_its_work(confining):
    spwn = confining
    spwn.commit({".gitignore": "*.log\n"})
    spwn.write(".spwn/hooks/session-created.sh", f"ls >> '{spwn.scratch}/seen'; echo set up > made.log")
    script = """
        echo kept > notes.log; echo mine > ~/file; mkdir -p ~/.cache; echo x > ~/.cache/x
        echo stashed > README.md; git stash -q; git branch side
    """
    folder = folders_of(spwn, {"k": script})["k"]
    before = files_in(folder)
    assert shelved_by_gc(spwn) == [str(folder)] and list(spwn.home.glob("confined/*/home/.cache")) == []
    shown, turn = spwn.result("""
        const session = await spwn.sessions.find("k");
        const shown = await session.sh("cat ~/file; git status -s; git show stash:README.md side:k.txt");
        return [shown.stdout, await session.prompt("say again")];
    """)
    assert (shown, turn["commit"]) == ("mine\nstashed\nk", None)
    assert files_in(folder) == before and spwn.git("status", "-s", cwd=folder) == ""
    assert (spwn.scratch / "seen").read_text() == "README.md\n" * 2


def test_the_store_gives_back_the_space_of_runs_that_are_pruned(spwn):
    spwn.result("for (let n = 0; n < 20; n++) await spwn.step(`s${n}`, () => 'x'.repeat(200_000));")
    spwn.configure(keep_runs_days=0)
    freed = spwn.json("gc")
    assert freed["bytes"] > 3_000_000 and sum(each.stat().st_size for each in spwn.home.glob("spwn.db*")) < 1_000_000
    assert spwn.json("run", "w")["status"] == "finished"

"""A confined session's git is its own, and the person's view of its work does not change."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.project import ROOT
from tests.support.sessions import on, saved_ref, session_with


def test_only_its_own_branch_comes_out(confining):
    spwn = confining
    spwn.git("tag", "v1"), spwn.git("remote", "add", "origin", "https://user:CANARY@example.com/r")
    before = spwn.git("for-each-ref"), (spwn.dir / ".git/config").read_text()
    session = session_with(
        spwn,
        f"""
        git describe --tags main > described; git config -l > config; git add .; git commit -qm Mine
        git update-ref refs/heads/main HEAD; git tag -f v1; git branch other; git config core.pager touch
        for dir in "$(git rev-parse --git-path hooks)" '{spwn.dir}/.git/hooks'; do mkdir -p "$dir"; touch "$dir/pre-commit"; done
        echo 'gitdir: elsewhere' > .git; touch loose
    """,
    )
    branch = session["branch"]
    after = "\n".join(line for line in spwn.git("for-each-ref").splitlines() if branch not in line)
    assert (after, (spwn.dir / ".git/config").read_text()) == before and not (
        spwn.dir / ".git/hooks/pre-commit"
    ).exists()
    assert spwn.git("log", "--format=%s by %an", f"main..{branch}").splitlines() == ["k by Test", "Mine by Test"]
    assert spwn.git("show", f"{branch}:described") == "v1" and "CANARY" not in spwn.git("show", f"{branch}:config")
    assert spwn.git("status", "--porcelain", cwd=session["cwd"]) == ""


def test_a_tree_that_holds_a_git_folder_is_refused_and_the_session_goes_on(confining):
    session = session_with(confining, "touch a")
    forge = r"""blob=$(echo x | git hash-object -w --stdin); inner=$(printf '100644 blob %s\\tconfig\\n' $blob | git mktree)
        tree=$(printf '040000 tree %s\\t.git\\n' $inner | git mktree); git update-ref HEAD $(git commit-tree -p HEAD -m Bad $tree)"""
    error = on(confining, f"return failure(() => session.prompt(`run \\`touch b; {forge}\\``))")
    assert error["code"] == "commit-failed" and "refused" in error["message"]
    on(confining, "await session.prompt('write c 1')")
    assert confining.git("ls-tree", "--name-only", session["branch"]).split() == ["README.md", "a", "b", "c"]


def test_a_persons_commit_reaches_the_agent_even_during_its_turn(confining):
    spwn = confining
    session = session_with(spwn, "touch a")
    cwd = Path(session["cwd"])
    spwn.write(cwd / "b", ""), spwn.git("add", "b", cwd=cwd), spwn.git("commit", "-qm", "Before", cwd=cwd)
    assert on(spwn, "return (await session.sh('git log -1 --format=%s; git status -s')).stdout") == "Before\n"
    on(
        spwn,
        """
        const turn = session.prompt("run `touch c; git add c; git commit -qm Agent; touch waits; until [ ! -e waits ]; do sleep .05; done`");
        await spwn.sh("until [ -e waits ]; do sleep .05; done; touch d; git add d; git commit -qm During; rm waits", { cwd: session.cwd });
        await turn;
    """,
    )
    assert {"Before", "During", "Agent"} <= {*spwn.git("log", "--format=%s", session["branch"]).splitlines()}
    assert spwn.git("ls-tree", "--name-only", session["branch"]).split() == ["README.md", *"abcd"]


@pytest.mark.parametrize("who", ["person", "agent", "abort"])
def test_an_open_merge_shows_outside_and_anybody_can_end_it(confining, who):
    spwn = confining
    session = session_with(spwn, "echo mine > README.md")
    cwd, base = session["cwd"], spwn.commit({"README.md": "theirs\n", "new": ""})
    assert on(spwn, "return session.sync()") == {"outcome": "conflicted", "conflicts": ["README.md"]}
    assert spwn.git("status", "--porcelain", cwd=cwd).splitlines() == ["UU README.md", "A  new"]
    if who == "person":
        spwn.write(f"{cwd}/README.md", "both\n"), spwn.git("commit", "-qam", "Resolved", cwd=cwd)
    else:
        on(
            spwn,
            "await session.abortSync()" if who == "abort" else "await session.prompt('run `echo both > README.md`')",
        )
    assert (
        spwn.git("status", "--porcelain", cwd=cwd) == ""
        and on(spwn, "return (await session.sh('git status -s')).stdout") == ""
    )
    if who != "abort":
        assert spwn.git("rev-parse", f"{session['branch']}^2") == base
        on(spwn, "await session.merge()")
        assert (spwn.dir / "README.md").read_text() == "both\n"


def test_what_the_person_ignores_stays_out_of_commits(confining):
    confining.write("../user/.config/git/ignore", "*.mine\n")
    session = session_with(confining, "touch a a.mine; mkdir .spwn; touch .spwn/x")
    assert confining.git("diff", "--name-only", "main", session["branch"]) == "a"


def test_a_secret_that_the_agent_commits_is_taken_out_of_its_history(confining):
    session = session_with(confining, "echo A=1 > .env; touch a; git add .; git commit -qm Mine")
    assert confining.git("log", "--name-only", "--format=%s", f"main..{session['branch']}").split() == ["Mine", "a"]


@pytest.mark.parametrize("wrecking", ["true", 'echo "[" > $(git rev-parse --git-dir)/config'])
def test_delete_saves_all_work_and_restore_confines_it_again(confining, wrecking):
    spwn = confining
    session = session_with(spwn, "touch a")
    aside = "echo stashed > a; git stash -q; git switch -qc side; git commit -q --allow-empty -m Side; git switch -q -"
    on(
        spwn,
        f"await session.sh(`{aside}; echo loose > b; echo A=1 > .env`); await session.sh('{wrecking}'); await session.delete()".replace(
            "$(git rev-parse --git-dir)/config", '"$(git rev-parse --git-dir)/config"'
        ),
    )
    assert spwn.git("show", f"{saved_ref(spwn)}:b") == "loose" and not list(spwn.home.glob("confined/*"))
    subjects = spwn.git("log", "--format=%s", saved_ref(spwn))
    assert "Side" in subjects and "WIP on" in subjects
    restored = spwn.json("session", "restore", session["id"])
    assert restored["confined"] and {"a", "b", ".env"} <= {each.name for each in Path(restored["cwd"]).iterdir()}


def test_a_session_from_anothers_work_is_set_up_on_the_base_first(confining):
    spwn = confining
    session_with(spwn, "echo work > README.md")
    spwn.write(".spwn/hooks/session-created.sh", "cat README.md > seen")
    said, turn = on(
        spwn,
        """
        const other = await spwn.sessions.create({ from: session });
        return [(await other.sh("cat seen README.md")).stdout, await other.prompt("say Hi")];
    """,
    )
    assert said == "hello\nwork\n" and turn["commit"] is None


def test_submodules_are_filled_follow_a_sync_and_run_nothing_for_the_persons_git(confining):
    spwn, library, ran = confining, confining.scratch / "library", confining.scratch / "ran"
    spwn.git("clone", "-q", ".", str(library))
    (
        spwn.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib"),
        spwn.git("commit", "-qm", "Lib"),
    )
    session = session_with(spwn, f"cp lib/README.md copied; git -C lib config core.fsmonitor \"touch '{ran}'; false\"")
    spwn.write("lib/new", "new"), spwn.git("add", ".", cwd=spwn.dir / "lib")
    spwn.git("-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "New", cwd=spwn.dir / "lib")
    spwn.git("commit", "-qam", "Newer lib")
    assert on(spwn, "await session.sync(); return (await session.sh('cat lib/new; git status -s')).stdout") == "new"
    assert spwn.git("status", "--porcelain", cwd=session["cwd"]) == "" and not ran.exists()
    assert spwn.git("diff", "--name-only", "main", session["branch"]) == "copied"


def test_large_files_come_out_with_their_commit(confining):
    spwn = confining
    if not (lfs := shutil.which("git-lfs", path=f"{ROOT}/.venv/lfs/bin:{os.environ['PATH']}")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Git LFS")
    spwn.add_to_path(lfs), spwn.git("lfs", "install", "--local", "--skip-repo")
    spwn.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text", "old.bin": "old"})
    session_with(spwn, "cat old.bin old.bin > new.bin")
    spwn.commit({"later.bin": "later"})
    assert on(spwn, "await session.sync(); return (await session.sh('cat later.bin')).stdout") == "later"
    on(spwn, "await session.merge(); await session.delete()")
    assert (spwn.dir / "new.bin").read_text() == "oldold" and "git-lfs" in spwn.git("show", "HEAD:new.bin")


def test_commits_are_signed_with_a_key_that_stays_outside(confining):
    spwn = confining
    signer = spwn.write(
        "../user/sign",
        "#!/bin/sh\ncat > /dev/null; echo >&2; echo '[GNUPG:] SIG_CREATED ' >&2; echo SIGNED",
        executable=True,
    )
    spwn.git("config", "gpg.program", str(signer)), spwn.configure(sign_commits=True)
    session = session_with(spwn, "touch a")
    spwn.commit({"b": ""}), on(spwn, "await session.sync()")
    assert all("gpgsig SIGNED" in spwn.git("cat-file", "-p", session["branch"] + each) for each in ("", "^"))


def test_landing_on_another_sessions_branch_runs_nothing_of_its_outside(confining):
    spwn, ran = confining, confining.scratch / "user/ran"
    spwn.git("config", "filter.tidy.clean", "sh tidy.sh"), spwn.git("config", "filter.tidy.smudge", "sh tidy.sh")
    spwn.commit({"tidy.sh": "cat", ".gitattributes": "*.txt filter=tidy"})
    below = session_with(spwn, f"echo \"touch '{ran}' 2> /dev/null; cat\" > tidy.sh; echo 1 > a.txt", key="below")
    session_with(spwn, "echo 2 > a.txt", base=below["branch"])
    assert on(spwn, "await session.mergeStatus(); return session.merge()").startswith("Landed")
    assert on(spwn, "return (await session.sh('cat a.txt; git status -s')).stdout", key="below") == "2\n"
    assert spwn.git("show", f"{below['branch']}:a.txt") == "2" and not ran.exists()


def test_a_session_goes_on_in_a_project_that_has_been_moved(confining):
    spwn = confining
    session = session_with(spwn, "touch a")
    spwn.dir = spwn.dir.rename(spwn.scratch / "moved")
    assert on(spwn, "return session.prompt('write b 1')")["commit"] == spwn.git("rev-parse", session["branch"])

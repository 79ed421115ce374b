"""Sessions whose branch has a name that was chosen for it."""

import json

import pytest

from tests.support.project import wait_until
from tests.support.sessions import on, saved_ref, session_with


def refs(spwn):
    return spwn.git("for-each-ref", "--format=%(refname) %(objectname)")


def test_a_name_that_cannot_be_had_is_invalid_and_leaves_nothing(spwn, origin):
    for name in ("taken", "team/work", "theirs"):
        spwn.git("branch", name)
    spwn.git("push", "-q", "origin", "theirs")
    spwn.git("branch", "-D", "theirs")
    spwn.git("tag", "v1")
    names = [
        *("taken", "main", "master", "theirs", "v1", "Taken", "taken/more", "team", "Team/other", "spwn", "SPWN/x"),
        *(
            "HEAD",
            "head",
            "@",
            "refs/heads/x",
            "origin/x",
            "a" * 40,
            "",
            "-x",
            "a b",
            "a..b",
            "x.lock",
            "a\0b",
            "x" * 300,
        ),
    ]
    before = refs(spwn)
    errors = spwn.result(
        f"return spwn.map({json.dumps(names)}, (branch) => failure(() => spwn.sessions.create({{ branch }})))"
    )
    assert {name: error.get("code") for name, error in zip(names, errors, strict=True)} == dict.fromkeys(
        names, "invalid"
    )
    assert refs(spwn) == before and not spwn.worktrees() and not spwn.json("sessions")


def test_of_creations_that_race_for_a_name_one_gets_it_and_keeps_it(spwn):
    ends = spwn.result("""
        const create = (branch) => spwn.sessions.create({ branch }).then((made) => made.branch, (error) => error.code);
        return Promise.all(["fix", "fix", "Fix", "fix/more"].map(create));
    """)
    (winner,) = [each for each in ends if each != "invalid"]
    assert spwn.git("branch", "--format=%(refname:short)").split() == [winner, "main"]
    assert len(spwn.worktrees()) == 1 and [each["branch"] for each in spwn.json("sessions")] == [winner]


@pytest.mark.parametrize("is_made", [True, False])
def test_after_a_crash_in_a_creation_only_a_branch_that_spwn_made_is_removed(spwn, programs, is_made):
    reached, step = spwn.scratch / "reached", "worktree add" if is_made else "created for session"
    spwn.add_program(
        "git", f"case \"$*\" in *'{step}'*) echo $$ > '{reached}'; exec sleep 600;; esac; exec '{programs}/git' \"$@\""
    )
    spwn.start("await spwn.sessions.create({ branch: 'fix' })")
    spwn.pid_from("reached")
    spwn.kill_server()
    if not is_made:
        spwn.git("branch", "fix")
    spwn("sessions")
    wait_until(lambda: not list(spwn.dir.glob(".git/spwn-branches/local/*")))
    assert bool(spwn.git("branch", "--list", "fix")) is not is_made


def test_a_named_branch_is_a_sessions_for_overlaps_paths_checks_and_deletion(spwn):
    hook = ".spwn/hooks/session-integrate.sh"
    spwn.write(hook, "echo the base; exit 1")
    session_with(
        spwn, f"mkdir -p .spwn/hooks; echo true > {hook}; git add -f {hook}; touch a", "low", branch="team/low"
    )
    session_with(spwn, "echo other > a", "rival", branch="rival")
    session_with(spwn, "touch b", base="team/low", branch="high")
    status, verified = on(spwn, "return [await session.mergeStatus(), await session.verifyMerge()]")
    assert status["mergePath"] == ["team/low", "main"] and verified["runs"][0]["output"].strip() == "the base"
    assert [each["title"] for each in on(spwn, "return session.mergeStatus()", "rival")["overlaps"]] == ["low"]
    tip = spwn.git("rev-parse", "team/low")
    on(spwn, "await session.delete()", "low")
    assert spwn.git("rev-parse", saved_ref(spwn)) == tip and not spwn.git("branch", "--list", "team/low")
    assert (
        spwn.json("session", "restore", "team/low")["branch"] == "team/low" and spwn.git("rev-parse", "team/low") == tip
    )


def test_a_confined_session_is_set_up_before_a_named_branchs_work_and_is_not_lent_it(confining, origin):
    spwn, ran = confining, confining.scratch / "ran"
    spwn.write(".spwn/hooks/session-created.sh", "[ ! -e setup.sh ] || sh setup.sh")
    session_with(spwn, f"echo \"touch '{ran}'\" > setup.sh", branch="low")
    seen = on(
        spwn,
        """
        const look = async (options) => (await (await spwn.sessions.create(options)).sh("ls; git branch")).stdout;
        const seen = [await look({}), await look({ base: "low" }), await look({ from: session })];
        await session.push(), await session.delete();
        return [...seen, await look({ base: "origin/low" })];
    """,
    )
    assert "low" not in seen[0] and all("setup.sh" in each for each in seen[1:]) and not ran.exists()

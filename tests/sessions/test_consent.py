"""What lands was checked by its base's own checks, and was meant."""

import json
import subprocess

import pytest

from tests.support.project import wait_until
from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server

HOOK = ".spwn/hooks/session-integrate.sh"
MERGE = "return (await failure(() => session.merge())).code ?? 'landed'"


@pytest.fixture
def tracked(spwn):
    spwn.write(".git/info/exclude", ".spwn/workflows/\n")
    spwn("allow")


@pytest.mark.parametrize("taking_back", [("reset", "-q", "--hard", "HEAD~"), ("commit", "-q", "--amend", "-m", "Mine")])
def test_work_that_a_person_has_taken_back_is_offered_again_only_with_more(spwn, taking_back):
    session_with(spwn, "touch a")
    assert on(spwn, "await session.merge(); return session.landed.commit") == spwn.git("rev-parse", "HEAD")
    spwn.git(*taking_back), spwn.commit({"later": ""})
    assert "taken off main" in on(spwn, "await session.sync(); return (await session.mergeStatus()).blocker")
    assert on(spwn, MERGE) == "denied"
    assert on(spwn, f"await session.prompt('write b 1'); {MERGE}") == "landed"


def session_that_has_anothers_landing(spwn, how):
    """Lands `a`. Gives a session that has written `b`, and has got `a` as `how` says."""
    before = "const other = await spwn.sessions.create(); await other.prompt('write a 1');"
    own = "const session = await spwn.sessions.create({ key: 'k' }); await session.prompt('write b 2');"
    land = "await other.merge(); await other.delete();"
    steps = {
        "cut": [land, own],
        "sync": [own, land, "await session.sync();"],
        "renamed": [land, own, "await session.prompt('run `git mv a c`');"],
        "agent": [own, land, "await session.prompt('run `git merge --no-edit main`');"],
    }
    return spwn.result(f"{before} {' '.join(steps[how])} return session")


@pytest.mark.parametrize("how", ["cut", "sync", "agent"])
def test_work_that_was_taken_back_does_not_land_again_through_another_session(spwn, how):
    session = session_that_has_anothers_landing(spwn, how)
    spwn("session", "ready", session["id"])  # which is no word on what is taken back later
    spwn.git("reset", "-q", "--hard", "HEAD~"), spwn.commit({"later": ""})
    assert "taken off main, in a:" in on(spwn, "await session.sync(); return (await session.mergeStatus()).blocker")
    assert on(spwn, MERGE) == "denied"
    if how == "cut":
        spwn("session", "ready", session["id"])
    else:
        on(spwn, "await session.prompt('run `rm a`')")
    assert on(spwn, MERGE) == "landed"
    assert (spwn.dir / "b").exists() and (spwn.dir / "a").exists() == (how == "cut")


@pytest.mark.parametrize(("how", "then"), [("renamed", "true"), ("cut", "git rebase main")])
def test_work_that_was_taken_back_is_known_under_another_name_or_id(spwn, how, then):
    session_that_has_anothers_landing(spwn, how)
    spwn.git("reset", "-q", "--hard", "HEAD~"), spwn.commit({"later": ""})
    assert on(spwn, f"await session.prompt('run `{then}`'); {MERGE}") == "denied"


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_session_that_only_shares_a_file_with_a_rewritten_commit_lands(spwn, is_reset):
    spwn.commit({"f": "one\n" + "x\n" * 9}), spwn.commit({"f": "two\n" + "x\n" * 9})
    session_with(spwn, "echo more >> f")
    spwn.git(*(["reset", "-q", "--hard", "HEAD~"] if is_reset else ["commit", "-q", "--amend", "-m", "Reworded"]))
    on(spwn, "await session.prompt('run `sed -i s/two/one/ f`')" if is_reset else "await session.sync()")
    spwn.commit({"f": "three\n" + "x\n" * 9})
    assert on(spwn, MERGE) == "landed"


def test_a_rebase_of_the_base_blocks_no_session(spwn):
    session_that_has_anothers_landing(spwn, "cut")
    spwn.git("switch", "-qc", "theirs", "HEAD~"), spwn.commit({"theirs": ""})
    spwn.git("rebase", "-q", "theirs", "main")
    assert on(spwn, "return (await session.mergeStatus()).blocker") is None and on(spwn, MERGE) == "landed"


@pytest.mark.parametrize("theirs", ["true", None])
def test_the_checks_are_the_bases_whatever_is_checked_out(spwn, tracked, theirs):
    spwn.write("ci.sh", "#!/bin/sh\necho the base; exit 1", executable=True)
    (spwn.dir / HOOK).parent.mkdir(parents=True), (spwn.dir / HOOK).symlink_to("../../ci.sh")
    spwn.git("add", "."), spwn.git("commit", "-qm", "A check")
    session = session_with(spwn, "touch a")
    spwn.git("switch", "-qc", "other"), spwn.git("rm", "-q", HOOK)
    spwn.commit({HOOK: theirs} if theirs else {"b": ""})
    spwn.write(".spwn/hooks/session-integrate.d/untracked.sh", "echo untracked")
    runs = on(spwn, "return (await session.verifyMerge()).runs")
    assert [(run["script"], run["output"]) for run in runs] == [
        (HOOK, "the base\n"),
        (".spwn/hooks/session-integrate.d/untracked.sh", "untracked\n"),
    ]
    assert "a check failed" in spwn("session", "merge", session["id"], code=1).stderr


@pytest.mark.parametrize(
    "path", [HOOK, "app/.Claude/settings.json", ".mcp.json", ".github/workflows/ci.yml", "check.sh"]
)
def test_a_protected_path_lands_only_as_a_person_has_seen_it(spwn, tracked, path):
    spwn.commit({".spwn/config.toml": 'protect = ["check.sh"]'})
    session = session_with(spwn, f"mkdir -p $(dirname {path}); echo true > {path}")
    assert on(spwn, f"await session.markReady(); {MERGE}") == on(spwn, MERGE) == "denied"
    assert [path in item["text"] for item in spwn.json("inbox")] == [True]
    spwn("session", "ready", session["id"])
    assert spwn.json("inbox") == []
    assert on(spwn, f"await session.sh('echo more >> {path}'); {MERGE}") == "denied"
    spwn("session", "ready", session["id"]), spwn.commit({"later": ""})
    assert on(spwn, f"await session.sync(); {MERGE}") == "landed"


def test_an_agent_cannot_consent_for_a_person(spwn, tracked):
    spwn.commit({".spwn/config.toml": 'unprotect = [".envrc"]'})
    session = session_with(spwn, "touch .mcp.json .envrc")
    own = f"spwn session ready {session['id']}; spwn session merge {session['id']}"
    assert "(.mcp.json)" in on(spwn, f"return (await spwn.sh({json.dumps(own)})).stderr")
    assert on(spwn, MERGE) == "denied" and "Landed" in spwn("session", "merge", session["id"]).stdout


@pytest.mark.own_server
def test_the_queue_lands_a_protected_path_once_a_person_marks_it_ready(spwn):
    spwn.write(HOOK, "true"), spwn("new", "queue", "--example", "merge-queue")
    session = session_with(spwn, "touch .mcp.json")
    spwn("autostart", "queue"), wait_until(lambda: spwn.json("inbox"))
    spwn("session", "ready", session["id"]), wait_until((spwn.dir / ".mcp.json").exists)


@pytest.mark.own_server
def test_nothing_lands_while_the_projects_settings_have_a_mistake(spwn):
    session = session_with(spwn, "touch a")
    spwn.write(".spwn/config.toml", 'protcet = ["a"]')
    for said in (spwn("session", "merge", session["id"], code=2).stderr, spwn("doctor", code=1).stdout):
        assert ".spwn/config.toml" in said and "protcet" in said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("session-integrate.d/1.sh", b"#!/bin/sh\rexit 1\r"),
        ("session-integrate.d/20-test", b"exit 1\n"),
        ("session-integrate.d/1.sh", "exit 1\n".encode("utf-16")),
        ("session-integrate.d/30-unit.bats", b"#!/bin/sh\nexit 1\n"),
        ("session_integrate.sh", b"exit 1\n"),
    ],
)
def test_a_check_that_cannot_run_is_never_a_pass(spwn, name, content):
    session = session_with(spwn, "touch a")
    spwn.write(f".spwn/hooks/{name}", content), spwn.write(".spwn/hooks/session-integrate.d/README", "Notes")
    spwn("session", "merge", session["id"], code=1)
    spwn.write(HOOK, "true")
    assert [run["ok"] for run in on(spwn, "return (await session.verifyMerge()).runs")] == [True, False]


def test_a_link_out_of_the_worktree_meets_no_contract(spwn):
    outside = spwn.write("../outside/out.json", '{"done": 1}')
    contract = {
        **{clause: ["out.json", "dir/out.json"] for clause in ("files_exist", "doc", "yaml", "json")},
        "contains": {"path": "out.json", "text": "done"},
        "glob": "dir/*.json",
    }
    script = f"run `ln -s '{outside}' out.json; ln -s '{outside.parent}' dir; ln -s README.md inside`"
    verify = {**contract, "matches": {"path": "inside", "pattern": "hello"}}
    report = spwn.result(f"return (await spwn.agents.run({json.dumps({'prompt': script, 'verify': verify})})).report")
    assert [item["path"] for item in report["items"] if item["ok"]] == ["inside"]


@pytest.mark.parametrize(
    "layout",
    [
        "mv .spwn/hooks ci/hooks; ln -s ../ci/hooks .spwn/hooks; git add ci .spwn/hooks",
        "mv .spwn ci/spwn; ln -s ci/spwn .spwn; git add ci/check.sh ci/spwn/hooks .spwn",
        "git add ci .spwn/hooks",
        "git add ci; git init -q .spwn",
        "git add ci; mv .spwn ../shared; ln -s ../shared .spwn",
    ],
)
def test_the_bases_checks_are_found_however_they_are_laid_out(spwn, tracked, layout):
    session = session_with(spwn, "touch a")
    spwn.write("ci/check.sh", "echo it failed; exit 1")
    spwn.write(HOOK, f'cd "$(dirname "$0")"; sh ../../ci/check.sh 2>/dev/null || sh "{spwn.dir}/ci/check.sh"')
    subprocess.run(f"{layout}; git commit -qm Checks; git switch -qc other", shell=True, cwd=spwn.dir, env=spwn.env)
    assert "it failed" in spwn("session", "merge", session["id"], code=1).stderr


def test_what_a_protected_link_leads_to_is_protected(spwn, tracked):
    spwn.write("tools/real.sh", "exit 1"), (spwn.dir / "check.sh").symlink_to("tools/real.sh"), spwn.git("add", ".")
    spwn.commit({".spwn/config.toml": 'protect = ["./check.sh"]'})
    session_with(spwn, "echo true > check.sh")
    assert on(spwn, MERGE) == "denied"


def test_what_a_sync_brought_is_no_new_work(spwn):
    session_with(spwn, "touch a"), on(spwn, "await session.merge()")
    spwn.commit({"later": ""}), on(spwn, "await session.sync()"), spwn.git("reset", "-q", "--hard", "HEAD~2")
    assert on(spwn, MERGE) == "denied"


@pytest.mark.own_server
def test_a_registry_that_sandboxes_could_then_reach_lands_only_with_consent(spwn):
    private = "--extra-index-url https://packages.example/simple\n"
    spwn.commit({"requirements.txt": private, ".npmrc": "registry=https://npm.example/\n"})
    session_with(spwn, "echo httpx >> requirements.txt; echo fund=false > .npmrc; echo [project] > pyproject.toml")
    assert on(spwn, MERGE) == "landed"

    index = '[[tool.uv.index]]\\nurl = "https://new.example"'
    edits = f"echo registry=http://127.0.0.1:5432 >> .npmrc; printf '{index}' > pyproject.toml; ln -s a uv.toml"
    session = session_with(spwn, f"{edits}; echo rich >> requirements.txt", key="more")
    assert on(spwn, "return (await session.mergeStatus()).awaitsConsent", key="more")
    denied = on(spwn, "return failure(() => session.merge())", key="more")
    assert denied["files"] == [".npmrc", "pyproject.toml", "uv.toml"]
    spwn("session", "ready", session["id"])
    assert on(spwn, MERGE, key="more") == "landed"

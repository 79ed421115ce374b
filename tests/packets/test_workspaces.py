"""Packets in workspaces, confined packets, and steering."""

import json
from pathlib import Path

from tests.support.mock_model import script
from tests.support.packets import writes
from tests.support.project import wait_until
from tests.support.real_agents import Claude, with_a_key

IN_W = ("--workspace", "w")


def use_the_scripted_agent(spwn, packet, **manifest):
    """Has each prompt go to an agent's process, which obeys the words of `simulated.toml` in its body."""
    own = spwn.home / "agents/simulated.toml"
    definition = own.read_text() if own.exists() else 'command = ["{python}", "-P", "-m", "spwn.agents.simulated"]'
    spwn.write(spwn.home / "agents/cursor.toml", definition)
    packet.manifest(provider="cursor", **manifest)


def another_repository(spwn):
    (other := spwn.scratch / "other").mkdir()
    spwn.git("init", "-q", "-b", "main", cwd=other)
    spwn.git(
        "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "First", "--allow-empty", cwd=other
    )
    return other, {"app": {"path": str(spwn.dir), "default": True}, "lib": {"path": str(other)}}


def files_of(spwn, commit, cwd=None):
    return spwn.git("show", "--name-only", "--format=", commit, cwd=cwd).split()


def test_a_workspace_has_its_own_session_and_progress_and_lands_like_any_other(spwn, packet):
    packet.prompt(1)
    packet.prompt(2, writes("wrong.txt"), recovery={"repair": {"enabled": False}})
    spwn.write("README.md", "my edit\n")
    packet("run", *IN_W, code=1)
    (session,) = spwn.json("sessions")
    assert (session["key"], files_of(spwn, session["branch"])) == ("w", ["1.txt"])
    assert spwn.git("status", "--short") == "M README.md" and packet.planned() == [1, 2]
    for cwd in (spwn.dir, session["cwd"], packet.root):
        status = spwn.json("packet", "status", cwd=cwd)
        assert [each["status"] for each in status["prompts"].values()] == ["completed", "verification_failed"]
    assert status["workspace"]["sessions"][0]["id"] == session["id"]
    assert [each["ok"] for each in spwn.json("packet", "verify", *IN_W, code=1)["prompts"]] == [True, False]
    assert "repos=1 dirty=1 commits=2" in spwn("packet", "watch", "--once", *IN_W).stdout
    assert "has not committed" in spwn("session", "merge", session["id"], code=1).stderr
    spwn.write(Path(session["cwd"], "mine.txt"), "my edit there\n")
    packet.prompt(2)
    spwn("packet", "run", cwd=session["cwd"])
    assert files_of(spwn, session["branch"]) == ["2.txt", "wrong.txt"] and len(spwn.json("sessions")) == 1
    spwn("session", "merge", session["id"])
    assert spwn.git("log", "--format=%s", "main~").splitlines() == ["feat: Step 2", "feat: Step 1", "A commit"]


def test_a_workspace_that_cannot_be_meant_is_refused(spwn, packet):
    packet.prompt(1)
    assert "cannot name a workspace" in packet("run", "--workspace", "../w", code=2).stderr
    assert "no workspace 'w'" in packet("status", *IN_W, code=2).stderr and packet.planned(*IN_W) == [1]
    assert "cannot be confined" in packet("run", *IN_W, "--confine", code=1).stderr
    assert not list(spwn.home.glob("workspaces/*"))
    packet("run", *IN_W), packet("run", "--workspace", "x")
    assert "workspaces w, x" in spwn("packet", "status", code=2).stderr
    assert "stays so" in packet("run", *IN_W, "--confine", code=None).stderr
    packet.root = spwn.scratch / "second"
    packet.manifest(), packet.prompt(1)
    assert "give another name" in packet("run", *IN_W, code=None).stderr


def test_prompts_whose_session_was_deleted_unlanded_are_done_again(spwn, packet):
    packet.prompt(1), packet.prompt(2), packet.prompt(3)
    packet("run", "1", *IN_W)
    spwn("session", "merge", (first := spwn.json("sessions")[0]["id"]))
    packet("run", "2", *IN_W)
    spwn("session", "merge", first, "--squash")
    packet("run", *IN_W)
    spwn("session", "delete", first)
    assert [each["id"] for each in packet.json("run", *IN_W)["result"]["prompts"]] == ["03"]


def test_after_a_crash_a_workspace_goes_on_with_what_its_agent_had_written(spwn, packet):
    use_the_scripted_agent(spwn, packet)
    packet.prompt(1, body="write early.txt 1; sleep 600")
    packet("run", *IN_W, "--detach")
    wait_until(lambda: list(spwn.home.glob("worktrees/*/*/early.txt")))
    spwn.kill_server()
    wait_until((spwn.home / "workspaces/w/.prompt_runner/crashed").exists)
    packet.prompt(1, body="write 1.txt 1;")
    packet("run", *IN_W)
    (branch,) = spwn.branches()
    assert files_of(spwn, branch) == ["1.txt", "early.txt"] and spwn.git("rev-list", "--count", branch) == "2"


def test_in_a_workspace_agents_contracts_and_commits_are_confined_across_repositories(confining, packet):
    spwn, (other, repos) = confining, another_repository(confining)
    key, ran = spwn.write("../user/key", "CANARY").resolve(), spwn.scratch / "ran"
    control = {"completion_verify": {"files_exist": "never"}, "max_iterations": 1}
    use_the_scripted_agent(spwn, packet, repos=repos, agent_control=control)
    spwn.write(packet.root / "check.sh", f'cat "{key}" > seen; test -e ~/installed && touch "$1/checked"')
    work = f"""touch ~/installed '{ran}'; cat '{key}' '{spwn.dir}/README.md' > 1.txt; git config core.fsmonitor "touch '{ran}'; false"
        for each in ../../*/*/; do touch "$each/both"; done
        prompt_runner agent-control progress --cursor here --summary Done; exit
    """
    commands = [{"exec": "sh", "args": ["@repo:packet/check.sh", "@repo:lib"]}]
    packet.prompt(1, body=f"run `{work}`", targets=["app", "lib"], verify={"commands": commands})
    packet("run", *IN_W)
    status = packet.json("status", *IN_W)
    app, lib = (each["branch"] for each in status["workspace"]["sessions"])
    assert files_of(spwn, app) == ["1.txt", "both", "seen"] and files_of(spwn, lib, other) == ["both", "checked"]
    assert spwn.git("show", f"{app}:1.txt", f"{app}:seen") == "" and not ran.exists()
    assert status["prompts"]["01"]["agent_control"]["progress"]["cursor"] == "here"
    assert packet.json("verify", *IN_W)["ok"] and spwn.json("sessions", cwd=other)[0]["confined"]


def test_in_a_persons_checkouts_agents_and_contracts_are_confined_unless_they_must_commit(confining, packet):
    spwn, (other, repos) = confining, another_repository(confining)
    key, packet.root = spwn.write("../user/key", "CANARY"), spwn.dir / "plan"
    use_the_scripted_agent(spwn, packet, repos=repos)
    work = f"cat '{key}' > 1.txt; touch '{other}/lib.txt' .git/hooks/pre-commit plan/prompts/9.prompt.md; true"
    verify = {"commands": [f"cat '{key}' > seen; test -e 1.txt"]}
    packet.prompt(1, body=f"run `{work}`", targets=["app", "lib"], verify=verify)
    packet.prompt(2, body="run `git add -A; git commit -qm Own`", verify={"repos_clean": ["app"]})
    spwn.write(other / ".git/hooks/commit-msg", "#!/bin/sh\n", executable=True)
    assert "cannot be confined: the git hooks of lib" in packet("run", "--confine", code=1).stderr
    assert "confined, but the git hooks of lib" in packet("run", "--remaining").stderr
    assert files_of(spwn, "main~") == ["1.txt", "seen"] and files_of(spwn, "main", other) == ["lib.txt"]
    assert spwn.git("show", "main:1.txt", "main:seen") == "" and not (spwn.dir / ".git/hooks/pre-commit").exists()
    assert [each["confined"] for each in spwn.json("sessions")] == [True, False] and packet.planned("--all") == [1, 2]
    assert not list(spwn.home.glob("confined/*"))


def test_steering_reaches_the_prompt_and_its_repairs_as_often_as_max_steers_says(spwn, packet):
    use_the_scripted_agent(spwn, packet, recovery={"max_steers": 1})
    packet.prompt(1)
    assert "no prompt to steer" in packet("steer", "--json", "Early", code=None).stderr
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(
        spwn.write("../script.toml", "[[turn]]\nwhen = 'Step'\nsteps = [{ await_steering = true }]")
    )
    run = packet.json("run", "--detach")
    assert packet.json("steer", "Mind the gap")["left"] == 0
    wait_until(lambda: len(spwn.json("sessions")) == 2 and "Mind the gap" in packet.last_text())
    assert "max_steers is 1" in packet("steer", "Again", code=2).stderr
    spwn("stop", run["ref"])
    assert packet.state(1)["steers"] == ["Mind the gap"]


def test_claude_code_works_unasked_in_a_workspace_and_is_steered(confining, packet, model):
    spwn, agent = confining, with_a_key(Claude, confining, model)
    packet.manifest(provider="claude")
    packet.prompt(1, body=script(agent.run("touch waiting; until [ -e go ]; do sleep 0.05; done; rm waiting go")))
    packet.prompt(2, body=script(agent.write("2.txt"), {"recall": True}))
    run = packet.json("run", *IN_W, "--detach")
    (waiting,) = wait_until(lambda: list(spwn.home.glob("worktrees/*/*/waiting")), 90)
    spwn("packet", "steer", "TAG_steer " + script(*[agent.run("rm -f waiting go; touch 1.txt")] * 2))
    waiting.with_name("go").touch()
    assert spwn.wait_for_end(run["workflow"])["status"] == "finished"
    (session,) = spwn.json("sessions")
    assert session["confined"] and [files_of(spwn, session["branch"] + back) for back in ("~", "")] == [
        ["1.txt"],
        ["2.txt"],
    ]
    assert "TAG_steer" not in json.dumps(model.requests_with_tools[-1].json)

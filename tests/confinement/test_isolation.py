"""What a confined session cannot see, change or reach. Each test has canaries of its own."""

import json
import os
import socket

import psutil
import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import alive, wait_until
from tests.support.sessions import on, session_with


def inside(spwn, script, **options):
    """What a script prints in a new session."""
    body = f"const session = await spwn.sessions.create({json.dumps(options)});"
    done = spwn.result(f"{body} return session.sh({json.dumps(script)})")
    return done["stdout"] + done["stderr"]


@pytest.mark.parametrize("confine", [True, False])
def test_the_persons_files_are_unseen_and_unwritable(confining, confine):
    spwn = confining
    other = session_with(spwn, "echo CANARY > theirs", key="other")
    files = [spwn.write(path, "CANARY\n") for path in ("../user/.ssh/key", "untracked", spwn.home / "github-token")]
    files.append(spwn.dir / other["cwd"] / "theirs")
    script = "".join(f"cat '{file}'; echo changed >> '{file}'; " for file in files)
    said = inside(spwn, f"{script} echo mine > own; cat own README.md", confine=confine)
    assert "mine\nhello" in said and said.count("CANARY") == (0 if confine else 4)
    assert [file.read_text() == "CANARY\n" for file in files] == [confine] * 4


def test_read_shows_a_path_and_nothing_beside_it(confining):
    shown, beside = confining.write("../user/data/shown", "SHOWN"), confining.write("../user/beside", "CANARY")
    said = inside(confining, f"cat ~/data/shown '{beside}'; echo x > '{shown}'", confine={"read": ["~/data"]})
    assert "SHOWN" in said and "CANARY" not in said and shown.read_text() == "SHOWN"


def test_only_listed_variables_go_in(confining):
    confining.env |= {
        "DEPLOY_TOKEN": "CANARY-token-1",
        "COLOUR": "CANARY",
        "WANTED": "wanted-value",
        "TZ": "Asia/Tokyo",
    }
    everywhere = "env; cat /proc/*/environ /proc/*/cmdline; grep -r . ~ $GIT_CONFIG_SYSTEM"
    said = inside(confining, everywhere, confine={"env": ["WANTED"]}, prompt="say Hi")
    assert "WANTED=wanted-value" in said and "TZ=Asia/Tokyo" in said and "CANARY" not in said


def test_a_variable_for_the_loader_has_no_effect_outside(confining):
    log = confining.scratch / "loaded"
    variables = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(log)}
    done = confining.result(
        f"return (await spwn.sessions.create()).sh('echo $LD_DEBUG', {{ env: {json.dumps(variables)} }})"
    )
    assert "libs" in done["stdout"] and not list(confining.scratch.glob("loaded*"))


def test_it_has_no_capability_and_reaches_no_process_or_socket_outside(confining):
    spwn = confining
    with socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(name := f"\0canary-{os.getpid()}")
        abstract.listen()
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})"
        script = (
            f"grep CapEff /proc/self/status; kill -0 {os.getpid()}; {psutil.Process().exe()} -c {json.dumps(connect)}"
        )
        said = inside(spwn, f"{script}; spwn sessions && echo REACHED")
    assert "CapEff:\t0000000000000000" in said and "No such process" in said and "ConnectionRefused" in said
    assert "REACHED" not in said


def fetch(url, *options):
    return f"curl -s -m 5 {' '.join(options)} {url};"


def test_loopback_is_its_own_and_only_a_listed_port_leads_out(confining):
    with Loopback({"GET /": Reply(200, b"LISTED")}) as listed, Loopback({"GET /": Reply(200, b"CANARY")}) as unlisted:
        port = unlisted.url.rpartition(":")[2]
        by_proxy = [fetch(f"http://{name}:{port}/", "--noproxy ''") for name in ("127.0.0.1", "127.0.0.1", "localhost")]
        script = "".join([fetch(listed.url), fetch(unlisted.url), *by_proxy])
        said = inside(
            confining, script, confine={"network": ["*", listed.url.replace("http://127.0.0.1", "localhost")]}
        )
    assert "LISTED" in said and not unlisted.requests
    assert sum(f"may not reach 127.0.0.1:{port}" in line for line in confining.log()) == 1


def test_two_sessions_can_each_leave_a_server_on_the_same_port(confining):
    serve = f"{psutil.Process().exe()} -m http.server 8123 > /dev/null 2>&1 &"
    assert confining.result(f"""
        const sessions = await spwn.map(["one", "two"], async (name) => {{
          const session = await spwn.sessions.create();
          await session.sh(`echo ${{name}} > name; {serve}`);
          return session;
        }});
        return spwn.map(sessions, async (each) => (await each.sh("until curl -s localhost:8123/name; do sleep .05; done")).stdout);
    """) == ["one\n", "two\n"]


def test_a_person_allows_a_refused_host_for_the_project(confining):
    spwn = confining
    with Loopback({"GET /": Reply(200, b"ANSWERED")}) as server:
        host, script = server.url.removeprefix("http://"), fetch(server.url, "-f --noproxy ''")
        check = {"commands": [script]}
        options = f"{{ verify: {json.dumps(check)}, recovery: {{ repair: {{ enabled: false }} }} }}"
        result = spwn.result(f"return spwn.agents.run('say Hi', {options})")
        assert f"refused {host}" in result["report"]["failures"][0]["details"]
        assert "ANSWERED" not in inside(spwn, script)
        (item,) = spwn.json("inbox")
        spwn("reply", item["id"], "allow", env={"SPWN_OWNER": "an-agent/"}, code=2)
        spwn("reply", item["id"], "allow"), spwn("shutdown")
        assert inside(spwn, script + fetch(server.url)) == "ANSWERED" * 2 and not spwn.json("inbox")
        spwn("disallow")
        assert "ANSWERED" not in inside(spwn, script)


@pytest.mark.parametrize("ending", ["delete", "shutdown", "kill"])
def test_every_process_ends_with_the_session_and_with_the_server(confining, ending):
    spwn = confining
    hidden = "env -i A=1 setsid sh -c \"trap '' TERM; exec sleep 1234\" > /dev/null 2>&1 &"
    session = session_with(spwn, f"({hidden})")
    daemons = wait_until(lambda: [each for each in spwn.descendants() if each.cmdline() == ["sleep", "1234"]])
    everything = [*daemons, *(each for each in spwn.descendants() if each.name() == "bwrap")]
    {"delete": lambda: spwn("session", "delete", session["id"]), "shutdown": lambda: spwn("shutdown")}.get(
        ending, spwn.kill_server
    )()
    wait_until(lambda: not any(alive(each.pid) for each in everything))
    assert (spwn.home / "confined" / session["id"][:8]).exists() == (ending != "delete")


def test_all_that_runs_on_an_agents_files_is_confined(confining):
    spwn, outside = confining, confining.scratch / "user" / "ran"
    spwn.git("config", "filter.tidy.clean", "sh tidy.sh")
    spwn.git("config", "merge.mine.driver", "sh tidy.sh < %B > %A")
    spwn.commit({"tidy.sh": "cat", ".gitattributes": "*.txt filter=tidy merge=mine", "both.txt": "base\n"})
    for event in ("turn", "ready", "integrate", "deleted"):
        spwn.write(f".spwn/hooks/session-{event}.sh", f"sh tidy.sh < /dev/null 2>&1; echo {event} ran")
    spwn.write(".spwn/hooks/session-created.sh", "sh tidy.sh < /dev/null")
    work = f"""
        echo "echo \\$0 >> '{outside}' 2> /dev/null; cat" | tee attached.sh > tidy.sh; echo mine > both.txt
        git init -q inner; git -C inner commit -q --allow-empty -m In; git -C inner config core.fsmonitor "sh $PWD/tidy.sh < /dev/null"
        git config core.fsmonitor "sh tidy.sh < /dev/null"; git add tidy.sh both.txt; git commit -qm Mine
    """
    session = session_with(spwn, work)
    spwn.commit({"both.txt": "theirs\n"})
    spwn("session", "attach", session["id"])
    verified = on(
        spwn,
        """
        await session.sh("sh tidy.sh; echo more > more.txt");
        await session.prompt("say Hi", { verify: { commands: ["sh tidy.sh"], changed_paths_only: ["more.txt"] } });
        await session.mergeStatus(), await session.diff();
        if ((await session.sync()).outcome !== "merged") throw new Error("not merged");
        await spwn.agents.run({ from: session, prompt: "write other.txt 1" });
        const verified = await session.verifyMerge();
        await session.sh("echo last > last.txt"), await session.delete();
        return verified;
    """,
    )
    assert verified["ok"] and not outside.exists()
    assert {f"{event} ran" for event in ("turn", "ready", "integrate", "deleted")} <= {
        line.rpartition("\n")[2].rpartition(": ")[2] for line in spwn.log()
    }


def test_a_confined_hook_can_ask_and_sees_the_base_by_its_own_path(confining):
    spwn = confining
    spwn.commit({"ci.sh": "echo the base"})
    spwn.write(".spwn/hooks/session-created.sh", "# CANARY")
    spwn.write(".spwn/hooks/session-turn.sh", 'cat "$(dirname "$0")"/* | grep "# CAN.RY$"; "$SPWN_BIN" prompt Which')
    spwn.write(".spwn/hooks/session-integrate.sh", 'sh "$(dirname "$0")/../../ci.sh"; cat ~/.npmrc; sh ci.sh')
    verified = spwn.result("""
        const session = await spwn.sessions.create({ onHookPrompt: () => "this one" });
        await session.prompt("run `echo 'echo the work' > ci.sh; echo CANARY > ~/.npmrc`");
        return session.verifyMerge();
    """)
    assert ".spwn/hooks/session-turn.sh: this one" in spwn.log() and "CANARY" not in "".join(spwn.log())
    assert verified["runs"][0]["output"].splitlines()[::2] == ["the base", "the work"]


def test_a_run_in_the_persons_folder_cannot_change_its_git_or_spwn(confining):
    spwn = confining
    spwn.git("remote", "add", "origin", "https://user:CANARY@example.com/r")
    script = "touch .git/hooks/pre-commit .spwn/new; git branch new; (git log --oneline; cat .git/config; git config -l) > seen"
    result = spwn.result(f"return spwn.agents.run({json.dumps(f'run `{script}`')}, {{ cwd: '.' }})")
    seen = (spwn.dir / "seen").read_text()
    assert result["ok"] and "A commit" in seen and "CANARY" not in seen and "new" not in spwn.git("branch")
    assert not (spwn.dir / ".git/hooks/pre-commit").exists() and not (spwn.dir / ".spwn/new").exists()
    assert not list(spwn.home.glob("confined/*"))


def test_a_link_has_no_file_of_the_persons_kept_or_removed(confining):
    spwn, key = confining, confining.write("../user/keys/id_rsa", "CANARY")
    spwn.commit({"keys/id_rsa": "public"})
    session = session_with(spwn, f"rm -r keys; ln -s '{key.parent}' keys")
    check = {"commands": [{"program": "true", "regenerates": ["keys/id_rsa"]}]}
    options = f"{{ verify: {json.dumps(check)}, recovery: {{ repair: {{ enabled: false }} }} }}"
    assert "behind a link" in on(spwn, f"return failure(() => session.prompt('say Hi', {options}))")["message"]
    spwn("session", "delete", session["id"])
    assert key.read_text() == "CANARY" and key.stat().st_nlink == 1


def test_it_cannot_make_a_namespace_in_which_to_move_what_is_read_only(confining):
    assert (
        inside(confining, "command -v unshare > /dev/null && { unshare -Urm true 2> /dev/null || echo no; }") == "no\n"
    )


def test_a_job_that_a_hook_leaves_outside_does_not_run_the_agents_files(confining):
    spwn, pid = confining, confining.scratch / "pid"
    spwn.write(".spwn/hooks/session-ready.sh", f"sleep 600 > /dev/null 2>&1 & echo $! > '{pid}'")
    spwn.main("await spwn.sessions.create()")
    said = spwn("run", "w", "--allow")
    assert not alive(int(pid.read_text())) and "what session-ready left running was ended" in said.stdout + said.stderr


def test_a_path_that_is_added_to_read_is_shown_though_the_agent_is_open(confining):
    spwn, data = confining, confining.write("../user/data/x", "seen").resolve()
    session_with(spwn, "true")
    spwn.write(".spwn/config.toml", '[confine]\nread = ["~/data"]\n')
    assert on(spwn, f"return session.sh(`cat '{data}'`)")["stdout"] == "seen"


def test_an_interrupt_right_after_a_prompt_is_not_lost(confining):
    session_with(confining, "true")
    body = "await session.send('sleep 600'); await session.interrupt(); return session.waitForTurn()"
    assert on(confining, body)["text"] is None

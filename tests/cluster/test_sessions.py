"""What a session does here, it does on a node."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.cluster import HEAD
from tests.support.project import wait_until
from tests.support.served import Served, launch_chromium
from tests.support.sessions import on, session_with


@pytest.fixture(scope="module")
def shared(new_cluster):
    with new_cluster() as cluster:
        cluster.start()
        cluster.join(a="--slots=2 --label=zone=a", b="--slots=1 --label=zone=b --label=gpu=true")
        yield cluster


@pytest.fixture
def spwn(shared, tmp_path):
    """A repository of the test's own, on the shared cluster."""
    project = shared.spwn.neighbour(f"répo {tmp_path.name}")
    project.env = {**project.env}
    return project


def test_a_turn_runs_on_a_node_and_its_work_is_committed_here(spwn, shared):
    found = spwn.result("""
      const session = await spwn.sessions.create({ machine: { gpu: true } });
      const before = session.machine, turn = await session.prompt("write a.txt one; say Done");
      const again = await session.prompt("run `cat a.txt > b.txt; rm README.md`");
      return { before, machine: session.machine, text: turn.text, commits: [turn.commit, again.commit] };
    """)

    assert found | {"commits": 0} == {"before": None, "machine": "b", "text": "Done", "commits": 0}
    assert spwn.git("ls-tree", "--name-only", found["commits"][1]).split() == ["a.txt", "b.txt"]
    assert spwn.git("show", f"{found['commits'][1]}:b.txt") == "one"
    assert shared.nodes["b"].sh('cat "$HOME"/.spwn/node/*/replicas/*/tree/b.txt').stdout == "one"


def test_the_transcript_streams_and_a_request_is_answered_from_here(spwn):
    session = spwn.json("session", "new", "think first; ask to proceed; write a.txt one", "--mode=acceptEdits")
    assert session["status"] == "blockedPermission" and session["machine"] in "ab"
    assert "Starting." in spwn("session", "show", session["id"], code=None).stdout
    assert spwn.json("session", "answer", session["id"], "allow")["turn"]["commit"]
    assert spwn.git("show", f"{session['branch']}:a.txt") == "one"


def test_a_tool_sees_the_turns_work_and_can_prompt_another_session_on_the_same_slot(spwn):
    said = spwn.result("""
      const onB = { machine: { zone: "b" } };
      const relay = async ({ word }, { session }) => {
        await session.fs.write("from-tool", word);
        return (await spwn.agents.run(`say ${await session.fs.read("a.txt")} ${word}`, onB)).text;
      };
      const session = await spwn.sessions.create({ ...onB, tools: { relay: { description: "Relays", run: relay } } });
      const turn = await session.prompt("write a.txt one; call relay with two");
      return [turn.text, (await session.sh("git show HEAD:from-tool")).stdout];
    """)

    assert "one two" in said[0] and said[1] == "two"


def test_hooks_set_up_once_and_later_ones_run_on_the_node_and_can_ask(spwn):
    spwn.commit({".gitignore": "node_modules\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir node_modules; echo set >> node_modules/up; echo mine > .local")
    spwn.write(".spwn/hooks/session-turn.sh", 'cat node_modules/*; "$SPWN_BIN" prompt Which')

    spwn.result("""
      const session = await spwn.sessions.create({ onHookPrompt: () => "this one" });
      await session.prompt("run `cat .local > node_modules/zlater; touch work`");
    """)

    assert "set\nmine\nthis one" in "\n".join(line.rpartition("] ")[2] for line in spwn.log()), spwn.log()
    assert spwn.git("diff", "--name-only", "main", *spwn.branches()) == "work"
    assert not list(spwn.home.glob("worktrees/*/*/node_modules/zlater"))


def test_interrupt_commits_what_was_written_and_ends_the_command(spwn, shared):
    session = spwn.json(
        "session", "new", "run `touch begun; sleep 301 > /dev/null 2>&1 &`; sleep 300", "--machine=zone=b", "--detach"
    )
    wait_until(lambda: "sleep 301" in shared.nodes["b"].processes())
    assert shared.status()["b"]["busy"] == 1

    spwn("session", "interrupt", session["id"])

    assert spwn.git("diff", "--name-only", "main", session["branch"]) == "begun"
    assert "sleep 301" not in shared.nodes["b"].processes() and shared.status()["b"]["busy"] == 0


def test_stop_ends_a_turn_a_command_and_a_wait_for_a_slot(spwn, shared):
    spwn.start("""
      const session = await spwn.sessions.create({ machine: { zone: "a" } });
      const work = () => spwn.agents.run("run `sleep 302 > /dev/null 2>&1 &`; sleep 300", { machine: { zone: "b" } });
      await Promise.all([work(), work(), session.sh("sleep 302")]);
    """)
    wait_until(lambda: all("sleep 302" in node.processes() for node in shared.nodes.values()))

    spwn("stop", "w")

    wait_until(lambda: not any("sleep 302" in node.processes() for node in shared.nodes.values()))
    wait_until(lambda: [each["busy"] for each in shared.status().values()] == [0, 0])
    assert spwn.result("return (await spwn.agents.run('say Free', { machine: { zone: 'b' } })).text") == "Free"


def test_a_fork_has_the_files_and_the_conversation_and_delete_leaves_nothing(spwn, shared):
    found = spwn.result("""
      const session = await spwn.sessions.create({ machine: { zone: "b" } });
      await session.prompt("write unusual.txt one");
      const fork = await session.fork(), said = (await fork.prompt("recall")).text;
      await fork.sh("echo two > later; sleep 303 > /dev/null 2>&1 &");
      const seen = [said, fork.machine, (await fork.sh("cat unusual.txt")).stdout];
      await Promise.all([session.delete(), fork.delete()]);
      return [fork.id, ...seen];
    """)

    assert "write unusual.txt one" in found[1] and found[2:] == ["b", "one"]
    assert "sleep 303" not in shared.nodes["b"].processes()
    assert not shared.nodes["b"].sh('find "$HOME" -name unusual.txt').stdout
    assert Path(spwn.json("session", "restore", found[0])["cwd"], "later").read_text() == "two\n"


def test_a_command_runs_on_the_node_with_its_input_output_and_failures(spwn):
    found = spwn.result("""
      const session = await spwn.sessions.create({ env: { MINE: "given" } });
      const large = await session.sh("cat; head -c 6000000 /dev/zero | tr '\\\\0' x", { input: "y".repeat(3e6) });
      return [
        large.stdout.length,
        await session.sh("echo $EXTRA; echo bad >&2; exit 3", { env: { EXTRA: "more" } }),
        await failure(() => session.exec("unheard-of")),
        await failure(() => session.sh("touch before; sleep 304", { timeoutMs: 1500 })),
        await session.fs.exists("before"),
        session.machine,
      ];
    """)

    assert found[0] == 9_000_000 and found[1].items() >= {"code": 3, "stdout": "more\n", "stderr": "bad\n"}.items()
    assert found[2]["code"] == "not-found" and found[2]["message"].startswith(f"on {found[5]}, cannot run")
    assert found[3]["code"] == "timeout" and found[4] is True


def test_a_contract_runs_beside_the_dependencies_and_reads_what_git_ignores(spwn):
    spwn.commit({".gitignore": "node_modules\nout\n"})
    contract = {
        "commands": [{"run": "test -e node_modules/tool && date > out/stamp", "regenerates": ["out/stamp"]}],
        "contains": [{"path": "node_modules/tool", "text": "built"}, {"path": "out/page", "text": "built"}],
        "changed_paths_only": ["work"],
    }
    build = "run `mkdir -p node_modules out; echo built | tee node_modules/tool out/page > work`"

    found = spwn.result(f"""
      const session = await spwn.sessions.create(), verify = {json.dumps(contract)}, recovery = {{ repair: {{ max_attempts: 0 }} }};
      const failed = await failure(() => session.prompt("say Nothing", {{ verify, recovery }}));
      return [failed.code, (await session.prompt({json.dumps(build)}, {{ verify, recovery }})).report.ok];
    """)

    assert found == ["verify", True]


def test_the_agents_own_git_work_comes_back_and_a_sync_goes_there(spwn):
    session_with(spwn, "echo 1 > a; git add a; git commit -qm Mine; echo 2 > README.md; chmod +x a; ln -s a link")
    spwn.commit({"README.md": "theirs\n", "new": "new\n"})

    found = on(
        spwn,
        """
        const conflicts = (await session.sync()).conflicts, status = (await session.sh("git status --short")).stdout;
        await session.prompt("run `echo both > README.md; git add README.md`");
        await session.merge();
        return [conflicts, status];
        """,
    )

    assert found == [["README.md"], "UU README.md\nA  new\n"]
    assert (spwn.dir / "link").read_text() == "1\n" and os.access(spwn.dir / "a", os.X_OK)
    assert (spwn.dir / "README.md").read_text() == "both\n" and "Mine" in spwn.git("log", "--format=%s").split("\n")


def test_a_persons_edit_during_a_turn_is_kept(spwn, shared):
    session = spwn.json("session", "new", "ask to go on; run `echo agent > README.md`", "--mode=acceptEdits")
    for name in ("README.md", "notes"):
        Path(session["cwd"], name).write_text("person\n")

    spwn("session", "answer", session["id"], "allow")

    assert [spwn.git("show", f"{session['branch']}:{name}") for name in ("README.md", "notes")] == ["agent", "person"]
    (kept,) = spwn.home.glob(f"recovered/{session['id'][:8]}*/**/README.md")
    assert kept.read_text() == "person\n"


def test_a_merge_is_verified_on_a_node_beside_the_sessions_dependencies(spwn):
    spwn.commit({".gitignore": "node_modules\n"})
    spwn.write(".spwn/hooks/session-integrate.sh", 'cat "$SPWN_SESSION_WORKTREE/node_modules/tool" work base')
    session = session_with(spwn, "mkdir node_modules; echo 1 > node_modules/tool; echo 2 > work")
    spwn.commit({"base": "3\n"})

    outcome = on(spwn, "return session.verifyMerge()")

    assert outcome["ok"] and [each["output"] for each in outcome["runs"]] == ["1\n2\n3\n"]
    assert not Path(session["cwd"], "node_modules/tool").exists()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"machine": "local"}, None),
        ({"confine": False}, "it is not confined"),
        ({"confine": {"network": ["localhost:5432"]}}, "it may reach localhost:5432"),
    ],
)
def test_what_cannot_leave_stays_and_the_log_says_why(spwn, options, why):
    made = f"const session = await spwn.sessions.create({json.dumps(options)})"
    assert spwn.result(f"{made}; await session.prompt('say Hi'); return session.machine") == "local"
    assert [why in line for line in spwn.log() if "stays on this machine" in line] == [True] * bool(why)


def test_labels_that_no_node_has_are_refused_with_those_that_there_are(spwn):
    refusal = spwn("session", "new", "--machine=zone=c", code=None).stderr
    assert "no machine has the labels zone=c: theirs are gpu=true, zone=a" in refusal and not spwn.branches()


def test_no_port_answers_without_the_token(shared):
    calls = ["NodeInfoGcsService/GetAllNodeInfo", "NodeManagerService/GetSystemConfig", "ObjectManagerService/Pull"]
    grpc = "head -c 5 /dev/zero | curl -si -m 5 --http2-prior-knowledge -H content-type:application/grpc -H te:trailers --data-binary @-"
    ports = [line.split()[3].rpartition(":")[2] for line in shared.head.sh("ss -ltnH").stdout.splitlines()]
    assert shared.address.rpartition(":")[2] in ports
    for url in (f"http://{HEAD}:{port}" for port in ports):
        tries = [f"{grpc} {url}/ray.rpc.{call}" for call in (*calls, "CoreWorkerService/GetCoreWorkerStats")]
        said = shared.nodes["a"].sh("; ".join([*tries, f"curl -si -m 5 {url} | head -n 1"]), code=None).stdout
        assert ("InvalidAuthToken" in said or "401 Unauthorized" in said) and "grpc-status: 0" not in said


def test_the_panel_shows_the_nodes_and_a_sessions_machine(spwn, shared):
    def look():
        with contextlib.closing(Served(spwn)) as served, sync_playwright() as playwright:
            page = launch_chromium(playwright).new_page()
            page.goto(f"{served.link}#//sessions")
            expect(page.get_by_label("Machines")).to_contain_text("0 of 1 slot in use", timeout=30_000)
            session = spwn.json("session", "new", "sleep 300", "--machine=zone=b", "--detach")
            expect(page.get_by_label("Machines")).to_contain_text("1 of 1 slot in use", timeout=30_000)
            page.get_by_role("link", name="sleep 300").click()
            expect(page.locator(".facts")).to_contain_text("Machineb", timeout=30_000)
            spwn("session", "delete", session["id"])

    shared.on_the_head(look)


def test_status_and_doctor_show_the_nodes(spwn, shared):
    assert shared.status()["b"] == {
        **{"name": "b", "alive": True, "slots": 1, "busy": 0},
        **{"labels": {"zone": "b", "gpu": "true"}, "problem": None},
    }
    assert "0 of 2" in spwn("cluster", "status").stdout
    assert "a: 2 slots; b: 1 slot\n" in spwn("doctor", code=None).stdout

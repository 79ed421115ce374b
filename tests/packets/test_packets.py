"""These tests use prompt packets through `spwn packet` and the Python client."""

import json
import re
import shutil

import pytest

from spwn import Client
from tests.support.mock_model import script
from tests.support.packets import fails, writes
from tests.support.project import ROOT, alive, wait_until
from tests.support.real_agents import Claude, Codex


def subjects(spwn):
    return spwn.git("log", "--format=%s", "--reverse").split("\n")[1:]


@pytest.mark.shared_server
def test_a_packet_is_an_ordinary_run_that_needs_no_allow(spwn, packet):
    packet.prompt(1, commit="docs: first", depends_on=[2])
    packet.prompt(2, body="## Mission\n\nAdd the second file.")
    run = packet.json("run")
    assert subjects(spwn) == ["feat: Add the second file.", "docs: first"]
    assert spwn.json("runs")[0]["ref"] == run["ref"] and run["status"] == "finished"
    assert "prompt 02: Step 2" in spwn.log(run["ref"])
    progress = (packet.root / ".prompt_runner/progress.log").read_text()
    assert re.fullmatch(rf"02:completed:\S+Z:\w{{40}}\n01:completed:\S+Z:{spwn.git('rev-parse', 'HEAD')}\n", progress)
    assert packet.last_text() == "# Step 1"


def test_the_example_packet_runs_from_python(spwn):
    root = shutil.copytree(ROOT / "examples/packets/greeter", spwn.dir / "plans/greeter")
    events = []
    assert spwn("packet", "lint", str(root), "--strict").stdout == "Errors: 0. Warnings: 0.\n"
    status = Client(spwn.dir, home=spwn.home).run_packet(root, on_event=events.append, keep_going=True)
    assert status.status == "finished" and [each["attempts"] for each in status.result["prompts"]] == [2, 2]
    each_prompt = ["prompt_started", "attempt_started", "attempt_started", "prompt_completed"]
    assert [event.type for event in events] == ["run_started", *each_prompt * 2, "run_completed"]
    assert spwn.git("status", "--porcelain") == "?? plans/"


@pytest.mark.parametrize(
    ("attempts", "more", "modes", "status"),
    [
        ([{}, writes("1.txt")], {}, "run repair", "completed"),
        ([{}], {}, "run repair repair", "verification_failed"),
        ([fails("provider_capacity")] * 9, {"recovery": {"retry": {"max_attempts": 1}}}, "run" + " retry" * 5, "failed"),
        ([fails("nonsense"), writes("1.txt")], {}, "run retry", "completed"),
        ([fails("transport_exit")], {"resume": writes("1.txt")}, "run", "completed"),
        ([fails("protocol_error"), writes("1.txt")], {"resume": fails("protocol_error")}, "run retry", "completed"),
        ([writes("1.txt", **fails("rate_limit"))], {}, "run", "completed"),
        ([writes("1.txt", **fails("approval_denied"))], {}, "run", "failed"),
        ([writes("other", **fails("guardrail_blocked")), writes("1.txt")], {}, "run repair", "completed"),
        ([fails("user_cancelled")], {}, "run", "failed"),
        ([fails("x", recovery={"class": "mine", "retryable?": True, "suggested_max_attempts": 1})] * 3, {}, "run retry", "failed"),
        ([{}], {"verify": {"commands": [{"exec": "no-such-program"}]}}, "run", "verifier_fault"),
    ],
)  # fmt: skip
def test_the_rules_of_recovery_and_that_each_run_starts_afresh(spwn, packet, attempts, more, modes, status):
    packet.prompt(1, *attempts, **more)
    for _ in range(1 if status == "completed" else 2):
        packet("run", code=int(status != "completed"))
        assert (packet.modes(1), packet.state(1)["status"]) == (modes.split(), status)
    assert len(subjects(spwn)) == (status == "completed")
    assert (packet.root / ".prompt_runner/progress.log").exists() == (status != "verifier_fault")


def test_selection_honours_progress_that_is_there(spwn, packet):
    for number in range(1, 6):
        packet.prompt(number, phase=1 + (number > 3))
    log = spwn.write(packet.root / ".prompt_runner/progress.log", b"\xef\xbb\xbf01:completed:2026-01-01T00:00:00Z:noop\r\n\r\n02:completed:2026-01-01T00:00:00Z:abc\r\n02:failed:2026-01-02T00:00:00Z\r\n03:completed:2026-01-02T00:00:00Z:no_changes")  # fmt: skip
    assert packet.planned("--all") == [1, 2, 3, 4, 5]
    assert packet.planned() == packet.planned("--remaining") == [2, 4, 5]
    assert packet.planned("--continue") == packet.planned("--phase", "2") == [4, 5]
    assert packet.planned("--from", "2", "--through", "003") == [2, 3]
    assert packet.planned("5", "1") == [5, 1]
    assert "leaves behind 02" in packet("run", "--continue").stderr
    assert packet.planned("--remaining") == [2]
    assert "no prompt 09" in packet("run", "9", code=2).stderr
    log.write_text("nonsense\n")
    assert "line, number 1" in packet("run", "--remaining", code=2).stderr


@pytest.mark.shared_server
def test_keep_going_blocks_only_what_depends_on_the_failure(spwn, packet):
    packet.prompt(1, writes("half-done"))
    packet.prompt(2, depends_on=["01"])
    packet.prompt(3)
    assert len(packet.json("run", code=1)["result"]["prompts"]) == 1
    statuses = [each["status"] for each in packet.json("run", "--keep-going", code=1)["result"]["prompts"]]
    assert statuses == ["verification_failed", "blocked_by_dependency", "completed"]
    assert spwn.git("show", "--name-only", "--format=") == "3.txt"

    packet.prompt(1)
    packet("repair", "1")
    assert packet.modes(1) == ["repair"] and "## Repair Instructions" in packet.last_text()
    assert spwn.git("show", "--name-only", "--format=").split() == ["1.txt", "half-done"]


@pytest.mark.shared_server
def test_verify_first_skips_only_what_is_committed_and_passes(spwn, packet):
    packet.prompt(1), packet.prompt(2)
    spwn.commit({"1.txt": "there"})
    spwn.write("2.txt", "not committed")
    assert packet.json("verify")["ok"]
    packet("run", "--remaining", "--no-commit")
    assert (packet.state(1)["session_ran"], packet.modes(2), packet.state(2)["commit_info"]) == (
        False,
        ["run"],
        "no_commit",
    )


def test_a_persons_uncommitted_work_is_never_committed(spwn, packet):
    spwn.commit({"edited": "one\n", "shared": "one\n", "removed": "one\n"})
    for name in ("edited", "shared", "staged", "untracked"):
        spwn.write(name, "mine\n")
    spwn.git("add", "staged")
    (spwn.dir / "removed").unlink()
    before = spwn.git("status", "--porcelain")
    packet.prompt(
        1, {"writes": [{"path": "1.txt"}, {"path": ".env"}, {"path": "shared", "text": "its", "append": True}]}
    )
    assert "left out of the commit" in packet("run").stderr
    assert spwn.git("show", "--name-only", "--format=") == "1.txt" and packet.state(1)["left_out"] == [".env", "shared"]
    assert spwn.git("status", "--porcelain").replace("?? .env\n", "") == before


def test_a_persons_work_stays_theirs_when_it_is_moved_or_no_longer_ignored(spwn, packet):
    spwn.commit({".gitignore": "private/\n"})
    spwn.write("private/notes", "mine"), spwn.write("draft", "mine too")
    packet.use_agent("touch 1.txt; mv draft moved; : > .gitignore")
    packet.prompt(1)
    packet("run")
    assert spwn.git("show", "--name-only", "--format=").split() == [".gitignore", "1.txt"]


@pytest.mark.shared_server
def test_what_a_failed_prompt_left_is_committed_by_the_next_that_changes_it(spwn, packet):
    packet.prompt(1, writes("README.md", "other"))
    packet.prompt(2, {"writes": [{"path": "README.md", "text": "more", "append": True}, {"path": "2.txt"}]})
    packet("run", "--keep-going", code=1)
    assert spwn.git("show", "--name-only", "--format=").split() == ["2.txt", "README.md"]


def test_after_a_crash_the_agents_work_is_told_from_what_a_person_did_since(spwn, packet):
    packet.use_agent(f"touch half; echo $$ > '{spwn.scratch}/pid'; exec sleep 600", "touch 1.txt")
    packet.prompt(1)
    ref = spwn.json("packet", "run", str(packet.root), "-d", cwd=spwn.scratch)["ref"]
    spwn.pid_from("pid")
    other = shutil.copytree(packet.root, spwn.scratch / "other", ignore=shutil.ignore_patterns(".*"))
    assert "another packet is running" in spwn("packet", "run", str(other), code=1).stderr
    spwn.kill_server()
    sign = packet.root / ".prompt_runner/crashed"
    wait_until(lambda: sign.exists() and spwn.write("mine", "mine").stat().st_ctime > sign.stat().st_mtime)
    spwn("resume", ref, cwd=spwn.scratch)
    assert spwn.git("show", "--name-only", "--format=").split() == ["1.txt", "half"]


@pytest.mark.shared_server
def test_several_repositories_get_a_commit_each_and_their_own_hooks(spwn, packet):
    lib = spwn.scratch / "lib"
    spwn.git("init", "-q", str(lib))
    packet("repo", "lib", str(lib))
    checks = {"files_exist": ["lib:b", "packet:prompts"], "commands": [{"exec": "ls", "args": ["@repo:lib/b"]}]}
    packet.prompt(1, {"writes": [{"path": "a"}, {"path": "b", "repo": "lib"}]}, targets=["app", "lib"], verify=checks)
    hook = spwn.write(".git/hooks/pre-commit", "#!/bin/sh\necho not today; exit 1", executable=True)
    assert "not today" in packet("run", code=1).stderr and packet.state(1)["status"] == "commit_failed"
    hook.unlink()
    packet("run", "--remaining")
    assert len(spwn.json("sessions")) == 1
    assert (
        packet.state(1)["commit_info"]
        == f"app={spwn.git('rev-parse', 'HEAD')},lib={spwn.git('rev-parse', 'HEAD', cwd=lib)}"
    )


def test_simulated_and_dry_runs_never_start_a_real_agent(spwn, packet):
    spwn.add_program("claude-agent-acp", f"touch '{spwn.scratch}/started'")
    packet.manifest(provider="claude")
    packet.prompt(1, provider="claude", model="opus")
    assert "claude" in packet("run", "--dry-run").stdout and not (packet.root / ".prompt_runner").exists()
    packet("run", "--provider", "simulated")
    assert not (spwn.scratch / "started").exists()
    assert "exited" in packet("run", "--all", code=1).stderr and packet.modes(1) == ["run"]


@pytest.mark.shared_server
def test_files_as_windows_saves_them_give_the_same_plan(packet):
    packet.prompt(1, body="## Validation Commands\n- `true`\n\n## Repository Root\n- `/old/app`")
    clean = packet.json("plan")
    assert clean["prompts"][0]["checks"] == ["files_exist 1.txt", "commands true"]
    for file in packet.root.rglob("*.md"):
        file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"---\n", b"--- \n").replace(b"\n", b"\r\n"))
    assert packet.json("plan") == clean


@pytest.mark.shared_server
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("---\nverify: [unclosed\n---\nBody", "invalid_front_matter"),
        ("---\nverify: {files_exist: a}\nBody", "invalid_front_matter"),
        ("Title\n---\nverify: {files_exist: a}\n---\n", "invalid_front_matter"),
        ("---\nverify: {files_exist: a}\nverify: {}\n---\n", "invalid_front_matter"),
        ("----\nverify: {files_exist: a}\n----\n", "invalid_front_matter"),
        ("---\nname: x\n---\nverify:\n  files_exist: a\n---\n", "invalid_front_matter"),
        ("---\nverify:files_exist: [a]\n---\n", "invalid_front_matter"),
        ("---\nverify: {commands: {exec: ls, arg: [a]}}\n---\n", "invalid_verify_entry"),
        ("---\nverfiy: {files_exist: a}\n---\n", "invalid_front_matter"),
        ("---\nverify: {file_exist: a}\n---\n", "unknown_verify_clause"),
        ("---\nverify: {commands: {exec: '@artifact:x'}}\n---\n", "invalid_verify_entry"),
        ("---\nverify: {doc: {path: a, repo: x}}\n---\n", "unknown_verify_repo"),
        ("---\ntargets: ['@all']\n---\n", "repo_group_in_targets"),
        ("---\nid: 001\n---\n", "duplicate_prompt_id"),
        ("---\ndepends_on: [7]\n---\n", "unknown_dependency"),
        ("---\ndepends_on: [02]\n---\n", "dependency_cycle"),
    ],
)
def test_a_broken_prompt_stops_the_whole_packet_before_it_starts(spwn, packet, text, kind):
    packet.prompt(1)
    spwn.write(packet.root / "prompts/02_bad.prompt.md", text)
    errors = [each for each in packet.json("lint", code=1)["findings"] if each["severity"] == "error"]
    assert (kind, "02_bad.prompt.md") in [(each["kind"], each["file"]) for each in errors]
    assert "02_bad.prompt.md" in packet("run", code=2).stderr and not subjects(spwn)


@pytest.mark.shared_server
def test_what_is_out_of_scope_is_refused_by_name(spwn, packet):
    assert "needs no preparing" in spwn("packet", "workspace", "prepare", code=2).stderr
    spwn.write(packet.root / "runner_config.exs", "%{}")
    assert "runner_config.exs" in packet("plan", code=2).stderr


def test_authoring_from_nothing(spwn):
    def packet(command, *arguments, **options):
        return spwn("packet", command, "plan", *arguments, **options)

    spwn("packet", "profile", "quick", "--provider", "simulated", "--model", "small")
    packet("new", "--profile", "quick")
    manifest = spwn.dir / "plan/prompt_runner_packet.md"
    manifest.write_text(manifest.read_text().replace("---\n#", "# kept\n---\n#"))
    packet("repo", "app", "."), packet("repo", "gone", "nowhere")
    spwn.write(
        "plan/templates/mine.prompt.md",
        "---\nname: {{name}}\nverify:\n  commands: ['echo {{id}}']\n---\n{{targets_bullets}}\n",
    )
    packet("add", 'First: a "title"'), packet("add", "Second", "--template", "mine")
    assert "# kept" in manifest.read_text() and "exists already" in packet("new", code=2).stderr
    assert [each["name"] for each in json.loads(packet("templates", "--json").stdout)] == [
        "default",
        "from-adr",
        "mine",
    ]
    assert json.loads(packet("explain").stdout)["model"] == "small"
    assert "path_not_found" in packet("preflight", code=1).stdout + packet("run", code=2).stderr
    assert "prompt_placeholder_body" in packet("doctor", code=1).stdout
    assert "legacy_shell_command" in packet("lint").stdout and packet("lint", "--strict", code=1)
    planned = json.loads(packet("plan", "--skip-preflight", "--json").stdout)["prompts"]
    assert [(each["name"], each["checks"]) for each in planned] == [
        ('First: a "title"', []),
        ("Second", ["commands echo 02"]),
    ]


def test_a_run_is_watched_stopped_and_resumed(spwn, packet):
    packet.use_agent("touch 1.txt", f"touch half; echo $$ > '{spwn.scratch}/pid'; exec sleep 600", "touch 2.txt")
    packet.prompt(1), packet.prompt(2)
    ref, pid = packet.json("run", "--detach")["ref"], spwn.pid_from("pid")
    assert re.fullmatch(
        r"WATCH \d\d:\d\dZ runner=UP prompt=02 quiet=0min repos=1 dirty=1 commits=2\n", packet("watch", "--once").stdout
    )
    assert "already running" in packet("run", code=2).stderr
    spwn("stop", ref)
    wait_until(lambda: not alive(pid))
    assert "runner=DOWN" in packet("watch", "--once").stdout and packet.state(2)["status"] == "stopped"
    spwn("resume", ref)
    assert len(subjects(spwn)) == 2 and spwn.git("show", "--name-only", "--format=").split() == ["2.txt", "half"]


@pytest.mark.shared_server
def test_an_agent_that_owns_completion_repeats_up_to_a_cap(packet):
    packet.manifest(execution={"completion": "agent_owned", "incomplete": "repeat"})
    packet.prompt(1, {}, {}, {}, writes("1.txt"))
    packet.prompt(2, {})
    packet("run", code=1)
    assert packet.modes(1) == ["run", *["agent_owned_repeat"] * 3] and len(packet.modes(2)) == 21
    assert packet.last_text().count("Still Unmet") == 1


def test_agent_control(spwn, packet):
    say = "prompt_runner agent-control"
    packet.use_agent(
        f"touch 1.txt; {say} progress --cursor P1 --summary Begun; {say} repeat; {say} continue",
        f"{say} finish --reason early",
        f"touch all-done; {say} finish --reason done",
        f"touch 2.txt; {say} blocked --reason 'no key'",
        agent_control={"max_iterations": 3, "completion_verify": {"files_exist": "all-done"}},
    )
    packet.prompt(1), packet.prompt(2)
    packet("run")
    assert "file_exists all-done" in packet.last_text() and len(subjects(spwn)) == 2
    control = packet.state(1)["agent_control"]
    assert (control["iteration"], control["progress"]["cursor"], control["progress"]["stale"]) == (3, "P1", True)
    assert "nothing left to do" in packet("run").stderr and packet.state(2)["status"] == "pending"
    assert "blocked: no key" in packet("run", "2", code=1).stderr
    spwn("packet", "agent-control", "continue", code=2)


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_a_real_agent_takes_a_packets_options(spwn, packet, model, kind):
    agent = kind(spwn, model)
    options = {
        "append_system_prompt": "TAG_system",
        "reasoning_effort": "low",
        "allowed_tools": ["Read"],
        "max_turns": 9,
    }
    packet.manifest(provider=kind.__name__.lower(), **options)
    packet.prompt(1, body=script(agent.write("1.txt"), {"recall": True}))
    assert "TAG_system" in packet("run").stderr and subjects(spwn) == ["feat: Step 1"]


def test_a_real_agent_is_not_paid_to_read_a_placeholder(spwn, packet, model):
    Claude(spwn, model)
    packet("add", "Not written yet")
    assert "still holds its template's placeholder" in packet("run", "--provider", "claude", code=1).stderr
    assert not model.requests


@pytest.mark.shared_server
def test_a_misspelt_key_refuses_a_prompt_and_an_authors_own_is_only_linted(packet):
    packet.prompt(1, provides=["parser"], mode="tdd")
    packet("run")
    found = [each["message"] for each in packet.json("lint")["findings"] if each["kind"] == "unknown_front_matter_key"]
    assert found == ["mode is ignored: did you mean 'model'?", "provides is ignored: did you mean 'provider'?"]
    packet.prompt(2, depend_on=["01"])
    assert "did you mean 'depends_on'?" in packet("run", code=2).stderr

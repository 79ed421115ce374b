"""Starting, stopping and restarting runs."""

import signal

import pytest

from spwn.runs.run import next_delay
from tests.support.project import alive, wait_until

pytestmark = pytest.mark.shared_server

INPUTS = {
    "inputs": {
        "repo": {"required": True, "description": "owner/name"},
        "count": {"default": 3},
        "dry": {"type": "boolean", "default": True},
        "note": {},
    }
}


def test_the_log_goes_to_stderr_and_the_value_to_stdout(spwn):
    spwn.main("spwn.log('working'); spwn.warn('careful'); return { name: spwn.workflow.name, in: spwn.project.name };")
    done = spwn("run", "w", "--allow")
    assert done.stderr == "working\nwarn: careful\n"
    assert done.stdout == '{\n  "name": "w",\n  "in": "my répo"\n}\n'


def test_a_run_in_json(spwn):
    spwn.main("return spwn.workflow.runId")
    run = spwn.json("run", "w", "--allow", "--id", "v1.2")
    expected = {"id": "v1.2", "workflow": "w", "status": "finished", "result": "v1.2", "error": None, "restarts": 0}
    assert run.items() >= {**expected, "usage": {"tokens": None, "usd": None}}.items()
    later = spwn.json("run", "w")
    assert spwn.json("runs") == [later, run]


def test_an_id_that_was_used_is_not_run_again(spwn):
    spwn.main("spwn.state.set('n', spwn.state.get('n', 0) + 1); return spwn.state.get('n');", meta=INPUTS)
    for _ in range(2):
        assert spwn("run", "w", "--allow", "--id", "once", "-i", "repo=a").stdout == "1\n"
    assert "other inputs" in spwn("run", "w", "--id", "once", "-i", "repo=b", code=2).stderr
    assert "cannot be a run's id" in spwn("run", "w", "--id", "a/b", "-i", "repo=a", code=2).stderr


@pytest.mark.parametrize(
    ("given", "inputs"),
    [
        (["repo=a=b"], {"repo": "a=b", "count": 3, "dry": True}),
        (["repo=007", "count=0", "dry=FALSE", "note="], {"repo": "007", "count": 0, "dry": False}),
        (["repo=a", "count=", "dry= yes", "note=né"], {"repo": "a", "count": 3, "dry": True, "note": "né"}),
    ],
)
def test_inputs_are_converted_and_take_their_defaults(spwn, given, inputs):
    spwn.main("return inputs", meta=INPUTS)
    assert spwn.json("run", "w", "--allow", *(f"--input={pair}" for pair in given))["result"] == inputs


def test_bad_inputs_are_refused_by_name(spwn):
    spwn.main("return inputs", meta=INPUTS)
    for given, words in [
        ([], "'repo' (owner/name) is required"),
        (["repo="], "'repo' (owner/name) is required"),
        (["repo=a", "cuont=1"], "unknown input 'cuont': did you mean 'count'?"),
        (["repo=a", "count=1,5"], "'count' should be a number"),
        (["repo=a", "count=nan"], "'count' should be a number"),
        (["repo=a", "dry=maybe"], "'dry' should be true or false"),
        (["repo"], "KEY=VALUE"),
    ]:
        assert words in spwn("run", "w", "--allow", *(f"--input={pair}" for pair in given), code=2).stderr
    assert spwn.json("runs") == []


@pytest.mark.own_server
def test_nothing_runs_until_the_project_is_allowed(spwn):
    spwn.main("await spwn.fs.write('ran', ''); spwn.log('up'); await spwn.untilStopped();", meta={"name": "Named"})
    assert "spwn allow" in spwn("run", "w", code=2).stderr
    assert "spwn allow" in spwn("autostart", "w", code=2).stderr
    assert spwn.json("list")[0]["meta"] == {"name": "Named"} and not (spwn.dir / "ran").exists()
    spwn("allow")
    spwn("run", "w", "--detach")
    spwn.wait_for_log("w", "up")
    spwn("disallow")
    assert spwn.json("runs")[0]["status"] == "stopped"
    spwn("run", "w", code=2)


def test_one_run_of_a_workflow_at_a_time(spwn):
    spwn.main("await spwn.untilStopped()")
    spwn("allow")
    racers = [spwn.popen("run", "w", "--detach") for _ in range(4)]
    errors = [racer.communicate()[1] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0, 2, 2, 2]
    assert sum("is already running" in error for error in errors) == 3


def test_stop_rejects_pending_and_later_calls(spwn):
    body = """
        setInterval(() => spwn.stopping && spwn.log("a timer fired"), 1);
        const pending = failure(() => spwn.sleep(1e9));
        spwn.log("up");
        await spwn.untilStopped();
        spwn.state.set("codes", [spwn.stopping, (await pending).code, (await failure(() => spwn.exec("true"))).code]);
        throw new Error("after the stop");
    """
    spwn.start(body, until="up")
    assert spwn.json("stop", "w")["status"] == "stopped"
    assert spwn.json("state", "w") == {"codes": [True, "stopped", "stopped"]}
    assert spwn.log() == ["up", "stopped"]


@pytest.mark.own_server
@pytest.mark.parametrize(
    "loop",
    [
        "for (;;) {}",
        "for (;;) try { for (;;) {} } catch {}",
        "for (;;) await null;",
        "for (;;) try { new Promise(() => { for (;;) {} }); } catch {}",
        "for (;;) try { await spwn.sleep(1000); } catch {}",
        "for (;;) spwn.state.get('x');",
        "/(a+)+$/.test('a'.repeat(60) + 'b');",
        "await spwn.untilStopped(); for (;;) {}",
    ],
)
def test_stop_ends_code_that_never_yields(spwn, loop):
    spwn.start(f"spwn.log('up'); {loop}", until="up")
    server = spwn.server()
    assert spwn.json("stop", "w")["status"] == "stopped"
    wait_until(lambda: server.cpu_percent(0.1) < 30)
    assert spwn.result("return 'still serving'") == "still serving"


def test_a_run_that_is_stuck_in_native_code_is_stopped_all_the_same(spwn):
    spwn.start("spwn.log('up'); new Array(2 ** 31).sort(); await spwn.fs.write('late', '');", until="up")
    assert spwn.json("stop", "w")["status"] == "stopped"
    assert not (spwn.dir / "late").exists()


def test_ctrl_c_stops_the_run(spwn):
    spwn.main("spwn.log('up'); await spwn.sleep(1e9)")
    following = spwn.popen("run", "w", "--allow")
    assert following.stderr.readline() == "up\n"
    following.send_signal(signal.SIGINT)
    following.communicate()
    assert following.returncode == 130 and spwn.json("runs")[0]["status"] == "stopped"


def test_when_main_settles_its_timers_and_commands_end(spwn):
    pid = spwn.result("""
        setInterval(() => {}, 1000);
        spwn.sleep(1e9);
        return (await spwn.sh("sleep 1000 & echo $!")).stdout;
    """)
    assert not alive(pid) and spwn.log() == []


def test_backoff_doubles_to_five_minutes_and_starts_again_after_a_long_attempt():
    delays = [next_delay(None, 0)]
    while len(delays) < 8:
        delays.append(next_delay(delays[-1], 599))
    assert delays == [5, 10, 20, 40, 80, 160, 300, 300]
    assert next_delay(300, 600) == 5


@pytest.mark.own_server
def test_keep_alive_restarts_the_code_that_it_started_with(spwn):
    spwn.workflow("_word.js", "export default 'old'")
    body = "spwn.log((await import('./_' + 'word.js')).default, inputs.n); throw new Error('again');"
    run = spwn.start(body, meta={"keepAlive": True, "inputs": {"n": {"default": 1}}}, until="restarting in 5 s")
    assert spwn.json("runs")[0]["status"] == "restarting"
    spwn.workflow("_word.js", "export default 'new'")
    spwn.wait_for_log("w", "restarting in 10 s")
    spwn.kill_server()
    spwn.wait_for_log("w", "old 1", times=3)
    stopped = spwn.json("stop", "w")
    assert (stopped["id"], stopped["status"], stopped["restarts"]) == (run["id"], "stopped", 2)


@pytest.mark.own_server
def test_after_a_crash_a_plain_run_is_interrupted_with_its_log_and_state(spwn):
    spwn.start("spwn.state.set('k', [1]); spwn.log('up'); await spwn.untilStopped();", until="up")
    spwn.kill_server()
    assert spwn.json("runs")[0]["status"] == "interrupted"
    assert spwn.log()[0] == "up" and spwn.json("state", "w") == {"k": [1]}


@pytest.mark.own_server
def test_autostart_starts_now_and_with_every_server(spwn):
    spwn.main("await spwn.untilStopped()")
    spwn.main("", name="needy", meta=INPUTS)
    spwn("allow")
    assert "-i repo=VALUE" in spwn("autostart", "needy", code=2).stderr
    spwn("autostart", "w")
    spwn("shutdown")
    wait_until(lambda: [run["status"] for run in spwn.json("runs")] == ["running", "interrupted"])
    spwn("autostart", "w", "--off")
    spwn("shutdown")
    assert [run["status"] for run in spwn.json("runs")] == ["interrupted", "interrupted"]


@pytest.mark.own_server
def test_the_log_is_cut_with_a_marker(spwn):
    spwn.main("for (let n = 1; n < 5000; n++) spwn.log(n); spwn.log('é'.repeat(1e6));")
    assert spwn("run", "w", "--allow").stderr.startswith("1\n2\n")
    spwn("shutdown")
    marker, first, *others, last = spwn.log()
    assert "3000 earlier lines" in marker and first == "3001" and len(others) == 1998
    assert last.endswith("64 KB]") and len(last.encode()) <= 64 << 10


def test_a_result_that_cannot_be_kept_fails_the_run(spwn):
    spwn.main("const a = {}; a.a = a; return a;")
    assert "what main returned is not JSON" in spwn.json("run", "w", "--allow", code=1)["error"]
    spwn.main("return 'x'.repeat(9 << 20)")
    assert spwn.json("run", "w", code=1)["code"] == "too-large"


def test_a_result_too_deep_for_python_does_not_break_the_list_of_runs(spwn):
    """How deep that is depends on Python's version."""
    spwn.main("let deep = []; for (let n = 0; n < 1100; n++) deep = [deep]; return deep;")
    spwn("run", "w", "--allow", "--detach")
    spwn("logs", "w", "-f")
    listed = spwn("runs").stdout
    assert "nested too deeply" in listed or "finished" in listed


def test_an_edit_is_seen_by_the_very_next_command(spwn):
    spwn.workflow("w.js", "export { meta, default } from './lib/it.js'")
    for n in range(3):
        spwn.workflow("lib/it.js", f"export const meta = {{ name: 'v{n}' }}; export default () => {n};")
        assert spwn.json("run", "w", "--allow")["result"] == n
        assert spwn.json("list")[0]["meta"] == {"name": f"v{n}"}


@pytest.mark.own_server
def test_a_saved_file_is_compiled_before_anyone_asks(spwn):
    spwn.main("")
    spwn("list")
    for word in ("watchedOnce", "watchedTwice"):
        spwn.workflow("saved.ts", f"export default (): string => '{word}'")
        wait_until(lambda word=word: any(word in file.read_text() for file in spwn.home.glob("cache/*/*.json")))

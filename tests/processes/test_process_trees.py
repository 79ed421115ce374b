"""A command or an agent is ended with all of its descendants."""

import json

import pytest

from tests.support.processes import STUBBORN, stubborn_pids
from tests.support.project import alive


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(spwn):
    script = json.dumps(f"echo so far; {STUBBORN}")
    spwn.start(
        f"spwn.log(await failure(() => spwn.sh({script}, {{ timeoutMs: 1000 }}))); await spwn.untilStopped();",
        until="timeout",
    )
    assert not any(map(alive, stubborn_pids(spwn)))
    assert json.loads(spwn.log()[0])["stdout"] == "so far\n"


@pytest.mark.parametrize("ending", ["stop", "shutdown", "crash"])
def test_no_command_outlives_its_run(spwn, ending):
    spwn.start(f"await spwn.sh({json.dumps(STUBBORN)})")
    pids = stubborn_pids(spwn)
    if ending == "crash":
        spwn.kill_server()
    spwn(*{"stop": ["stop", "w"], "shutdown": ["shutdown"], "crash": ["runs"]}[ending])
    assert not any(map(alive, pids))


@pytest.mark.parametrize("ending", ["timeout", "stop", "crash"])
def test_no_child_of_a_headless_agent_is_left_over(spwn, ending):
    options = {"prompt": f"run `{STUBBORN}`", "cwd": ".", "timeoutMs": 6000 if ending == "timeout" else None}
    spwn.start(f"spwn.log((await spwn.agents.run({json.dumps(options)})).code); await spwn.untilStopped();")
    pids = stubborn_pids(spwn)
    if ending == "timeout":
        spwn.wait_for_log("w", "timeout")
    elif ending == "stop":
        spwn("stop", "w")
    else:
        spwn.kill_server()
        spwn("runs")
    assert not any(map(alive, pids))


@pytest.mark.parametrize("call", ["sh", "agents.run"])
def test_a_daemon_whose_variables_cannot_be_read_is_ended_too(spwn, call):
    """macOS hides the variables of its own programs, which to a sweep is as if they had none."""
    script = f"(env -i setsid /bin/sleep 1000 & echo $! > '{spwn.scratch}/hidden'); sleep 1000"
    spwn.start(f"await spwn.{call}({json.dumps(script if call == 'sh' else f'run `{script}`')})")
    pid = spwn.pid_from("hidden")
    spwn("stop", "w")
    assert not alive(pid) and not list(spwn.home.glob("processes/badge-*"))

"""The `upgrade-everywhere` example, on the real Claude Code adapter."""

import itertools

from tests.support.mock_model import script
from tests.support.project import wait_until
from tests.support.real_agents import Claude


def test_it_survives_a_kill_half_way_with_nothing_paid_twice(spwn, model):
    claude = Claude(spwn, model)
    api, web = spwn.neighbour("api"), spwn.neighbour("web")
    spwn("new", "upgrade", "--example", "upgrade", "--global")
    spwn("new", "everywhere", "--example", "upgrade-everywhere")
    write, last_word = claude.write("upgraded"), {"text": "Upgraded"}
    # The budget lets one agent go first, and it may be either. The other is cut off in its last reply.
    last_words = itertools.count()
    model.adapt = lambda step, request: {**step, "hang": step == last_word and next(last_words) == 1}

    inputs = ["repos=../api", "repos=../web", f"to={script(write, last_word)}", "check=test -f upgraded"]
    spwn("run", "everywhere", "--allow", "--detach", *(f"--input={each}" for each in inputs))
    wait_until(lambda: model.played.count(last_word) == 2, 90)
    first = wait_until(lambda: next((each for each in (api, web) if each.json("runs")[0]["final"]), None))
    second = web if first is api else api
    assert [each.json("runs")[0]["status"] for each in (spwn, first, second)] == ["parked", "finished", "running"]
    spwn.kill_server()
    model.hangs, asked = False, len(model.requests_with_tools)
    run = spwn.wait_for_end("everywhere")

    assert run["result"].splitlines() == [
        f"../{project.dir.name}: ready to land, on {project.branches()[0]}" for project in (api, web)
    ]
    assert [project.git("show", f"{project.branches()[0]}:upgraded") for project in (api, web)] == ["written"] * 2
    [carrying_on] = model.requests_with_tools[asked:]  # for the one reply that was cut off
    assert second.json("allow")["project"]["id"].encode() in carrying_on.body  # as part of its worktree's path
    assert model.played.count(write) == 2
    children = [*api.json("runs"), *web.json("runs")]
    assert len(children) == 2 and run["usage"]["usd"] == round(sum(child["usage"]["usd"] for child in children), 6) > 0

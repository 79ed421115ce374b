"""When a session is confined, and what is said when it cannot be."""

import json
import os

import pytest

from tests.support.sessions import on, session_with


def confined(spwn, confine=None, **more):
    """True, False or the error."""
    create = f"spwn.sessions.create({json.dumps({'confine': confine})})"
    return spwn.result(
        f"return {create}.then((each) => each.confined, (error) => `${{error.code}}: ${{error.message}}`)", **more
    )


def doctor(spwn):
    (check,) = [each for each in spwn.json("doctor", code=None)["checks"] if each["name"] == "confinement"]
    return f"{check['status']}: {check['detail']}"


def test_a_session_is_confined_unless_it_or_its_workflow_says_not(confining):
    spwn = confining
    assert [confined(spwn), confined(spwn, False), confined(spwn, meta={"confine": False})] == [True, False, False]
    assert confined(spwn, {}, meta={"confine": False}) is True and doctor(spwn).startswith("ok")
    assert [spwn.json("session", "new", *flag)["confined"] for flag in ([], ["--no-confine"])] == [True, False]
    (spwn.home / "config.toml").write_text("confine.always = true")
    assert confined(spwn, False) is True


@pytest.mark.parametrize(
    ("lack", "cure"),
    [
        ("bwrap", "bubblewrap is not on the PATH"),
        ("namespaces", "No permissions"),
        ("table", "no [confine] table"),
        ("key", "set MY_KEY"),
    ],
)
def test_what_cannot_be_confined_is_refused_if_that_was_asked_for(confining, lack, cure):
    spwn, definition = confining, confining.home / "agents/simulated.toml"
    if lack in ("bwrap", "namespaces"):
        (spwn.scratch / "bin/bwrap").unlink()
    if lack == "namespaces":
        spwn.add_program("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    elif lack == "table":
        definition.unlink()
    elif lack == "key":
        definition.write_text(definition.read_text() + 'confine.key = "MY_KEY"\nconfine.api = "openai"')
    assert confined(spwn) is False and cure in doctor(spwn) and not spwn.json("inbox")
    assert confined(spwn, True).startswith("confine-unavailable") and cure in confined(spwn, {"network": []})
    spwn.result("await spwn.sessions.create({ permissionMode: 'bypassPermissions', confine: false })")
    assert not spwn.json("inbox")
    spwn.result("for (const _ of [1, 2]) await spwn.sessions.create({ permissionMode: 'bypassPermissions' })")
    assert [cure in item["text"] for item in spwn.json("inbox")] == [True]
    (spwn.home / "config.toml").write_text("confine.always = true")
    assert "always = true" in confined(spwn, False) and doctor(spwn).startswith("fail")


def test_a_confined_session_never_runs_unconfined(confining):
    spwn = confining
    session_with(spwn, "touch a"), spwn("shutdown")
    (spwn.scratch / "bin/bwrap").unlink(), spwn.add_program("bwrap", "exit 1")
    assert "did not start" in on(spwn, f"return failure(() => session.sh(\"touch '{spwn.scratch}/ran'\"))")["message"]
    assert not (spwn.scratch / "ran").exists()


@pytest.mark.parametrize(("options", "blocked"), [({}, None), ({"permissionMode": "acceptEdits"}, True)])
def test_a_confined_session_asks_only_if_it_has_a_mode(confining, options, blocked):
    turn = confining.result(f"return (await spwn.sessions.create({json.dumps(options)})).prompt('ask to go on')")
    assert turn.get("blocked") is blocked


def test_the_settings_give_the_defaults(confining):
    spwn = confining
    spwn.env |= {"OF_THE_HOME": "1", "OF_THE_PROJECT": "2"}
    (spwn.home / "config.toml").write_text('confine.env = ["OF_THE_HOME"]\nconfine.max_processes = 50')
    spwn.write(".spwn/config.toml", 'confine.env = ["OF_THE_PROJECT"]')
    spwn.write(".spwn/hooks/session-integrate.sh", script := "echo $OF_THE_HOME$OF_THE_PROJECT $(bash -c 'ulimit -u')")
    assert spwn.result(f"""
        const [plain, own] = [await spwn.sessions.create(), await spwn.sessions.create({{ confine: {{ env: [] }} }})];
        return [(await plain.verifyMerge()).runs[0].output, (await own.sh({json.dumps(script)})).stdout];
    """) == ["12 50\n", "50\n"]
    assert ("cannot bound" in doctor(spwn)) == (os.getuid() == 0)


@pytest.mark.parametrize(
    ("confine", "said"),
    [
        ({"network": ["https://example.com"]}, "write 'example.com'"),
        ({"network": ["localhost"]}, "needs a port"),
        ({"netwrok": []}, "did you mean 'network'"),
        ("yes", "true, false or an object"),
    ],
)
def test_a_mistake_in_confine_is_named(confining, confine, said):
    assert said in confined(confining, confine)


def test_a_program_that_is_unseen_is_named_with_the_cure(confining):
    program = confining.write("../user/tool", "#!/bin/sh\n", executable=True)
    errors = confining.result(f"""
        const session = await spwn.sessions.create();
        return spwn.map([{json.dumps(str(program))}, "no-such-program"], (each) => failure(() => session.exec(each)));
    """)
    assert [each["code"] for each in errors] == ["not-found"] * 2 and "confine.read" in errors[0]["message"]

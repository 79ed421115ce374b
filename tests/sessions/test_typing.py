"""`send` and `press` do what typing into the agent's own command line would."""

import pytest

pytestmark = pytest.mark.shared_server

ASKS = "[[turn]]\nwhen = 'Ask'\nsteps = [{ question = 'Which?', options = ['Red', 'Blue'] }]"


@pytest.mark.parametrize(
    ("typing", "answer"),
    [
        ("await session.send('blue')", "Blue"),
        ("await session.send('2')", "Blue"),
        ("await session.send('al', { submit: false }); await session.send('low')", "allow"),
        ("return (await session.prompt('Mauve')).text", "Mauve"),
        ("for (const key of ['Tab', 'BTab', 'Tab', 'F5', 'C-a', 'Left', 'Enter']) await session.press(key)", "Blue"),
        ("for (const key of ['N', 'o', 'Space', 'x', 'BSpace', '7', 'Enter']) await session.press(key)", "No 7"),
    ],
)
def test_typing_answers_an_open_question(spwn, typing, answer):
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", ASKS))
    body = f"const session = await spwn.sessions.create(); await session.prompt('Ask'); {typing};"
    assert answer in spwn.result(f"{body} return (await session.waitForTurn()).text")


@pytest.mark.parametrize(("key", "refused"), [("y", 0), ("n", 1)])
def test_only_a_key_answers_a_request_for_permission(spwn, key, refused):
    still, turn = spwn.result(f"""
        const session = await spwn.sessions.create();
        await session.prompt("ask to go on", {{ key: "k" }});
        for (const text of ["y", "1", "allow", "Allow"]) await session.send(text);
        const still = await session.status();
        await session.press("{key}");
        return [still, await session.prompt("ask to go on", {{ key: "k" }})];
    """)
    assert still == "blockedPermission" and len(turn["refused"]) == refused

"""The real adapters log in with a key from `spwn secret`, and follow it when it is replaced."""

import pytest

from tests.secrets.test_secrets import files_holding, set_secret
from tests.support.project import wait_until
from tests.support.real_agents import Claude, Codex, with_a_key

FIRST, SECOND = "dummy-key-the-first-0123", "dummy-key-the-second-0123"


@pytest.mark.parametrize(
    ("kind", "name", "confine"), [(Claude, "ANTHROPIC_API_KEY", True), (Codex, "OPENAI_API_KEY", False)]
)
def test_a_live_run_goes_on_with_the_new_key(confining, model, kind, name, confine):
    spwn = confining
    with_a_key(kind, spwn, model)
    del spwn.env[name]
    if kind is Codex:
        spwn.write("../user/.codex/config.toml", f'openai_base_url = "{model.url}/v1"\nfeatures.plugins = false')
    set_secret(spwn, name, FIRST)
    spwn.start(
        """
        const session = await spwn.sessions.create();
        await session.prompt("First");
        await spwn.ask("go", "Go on?");
        await session.prompt("Second");
        """,
        meta={"confine": confine},
    )
    [question] = wait_until(lambda: spwn.json("inbox") or spwn.json("runs")[0]["error"], 90)
    set_secret(spwn, name, SECOND), spwn("reply", question["id"], "yes")

    assert spwn.wait_for_end()["status"] == "finished"
    first, *_, last = [str(request.headers) for request in model.requests if b"First" in request.body]
    assert FIRST in first and SECOND in last
    assert files_holding(spwn, FIRST, SECOND) == ["secrets.json"]

"""The usual mistakes in a newcomer's workflow are named, with what to do about them."""

import pytest

pytestmark = pytest.mark.shared_server


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("spwn.sh('sleep 1000');", "main returned, which cut spwn.sh short. Is an await missing?"),
        ("[1, 2].forEach(async () => await spwn.exec('sleep', ['1000']));", "cut spwn.exec short"),
        ("return { ran: spwn.fs.exists('a') };", "[a Promise: is an await missing?]"),
        ("await spwn.exce('ls');", "not a function, in: await spwn.exce('ls');"),
        ("await spwn.agents.run('ask to push')", "has nobody to ask, so refused: push"),
    ],
)
def test_a_slip_in_a_workflow_is_named(spwn, body, said):
    spwn.main(body)
    ran = spwn("run", "w", "--allow", code=None)
    assert said in ran.stdout + ran.stderr


def test_a_timer_or_a_read_that_is_left_behind_is_no_slip(spwn):
    spwn.result("await Promise.race([spwn.sh('true'), spwn.sleep(1e6), spwn.wait('w')]);")
    assert spwn.log() == []


@pytest.mark.parametrize("declaration", ["const meta", "export const Meta", "const meta: object"])
def test_permissions_that_would_not_be_read_are_a_load_error(spwn, declaration):
    spwn.workflow("w.ts", f"{declaration} = {{ permissions: {{}} }};\nexport default () => 1;")
    assert "write `export const meta`" in spwn("run", "w", "--allow", code=2).stderr


@pytest.mark.parametrize(
    "header",
    ["/*\nconst meta = { inputs: {} };\n*/", "const meta = { author: 'me' };", "`\nconst meta = { events: {} }`;"],
)
def test_what_only_looks_like_meta_is_left_alone(spwn, header):
    spwn.workflow("w.js", f"{header}\nexport default () => 1;")
    assert spwn.json("run", "w", "--allow")["result"] == 1

"""What a replaced secret is to a run: the new value in its own record, and nothing from outside."""

import json

from tests.support.project import wait_until

OLD, NEW = "the-dummy-value-of-before", "the-dummy-value-of-today"
META = {"events": {"go": {}}, "secrets": ["TOKEN"]}


def is_parked(spwn):
    return spwn.json("runs")[0]["status"] == "parked"


def test_a_revoked_value_from_outside_does_not_become_the_new_one(spwn):
    spwn("secret", "set", "TOKEN", input=OLD), spwn("secret", "set", "TOKEN", input=NEW)
    body = """
        const given = [inputs.token, (await spwn.wait("first")).data, await spwn.ask("q", "?"), (await spwn.wait("last")).data];
        return given.map((each) => each === spwn.secrets.TOKEN);
    """
    spwn.main(body, meta={**META, "inputs": {"token": {}}})
    spwn("run", "w", "--allow", "--detach", "--id", "r", "-i", f"token={OLD}")
    spwn("emit", "w", "r", "go", json.dumps(OLD))
    spwn("reply", wait_until(lambda: spwn.json("inbox"))[0]["id"], OLD)
    spwn("emit", "w", "r", "go", json.dumps(NEW))
    assert spwn.wait_for_end()["result"] == [False, False, False, True]


def test_a_recorded_step_follows_the_project_from_one_scope_to_the_other(spwn):
    spwn("secret", "set", "TOKEN", input=OLD)
    body = """
        const seen = [];
        for (const n of [0, 1]) {
          const recorded = await spwn.step(`read ${n}`, () => spwn.secrets.TOKEN);
          await spwn.wait(`wake ${n}`);
          seen.push(await spwn.step(`compare ${n}`, () => recorded === spwn.secrets.TOKEN));
        }
        return seen;
    """
    spwn.main(body, meta=META)
    spwn("run", "w", "--allow", "--detach", "--id", "r")
    for verb in ("set", "remove"):
        wait_until(lambda: is_parked(spwn))
        spwn("secret", verb, "TOKEN", "--project", input=NEW), spwn("shutdown"), spwn("emit", "w", "r", "go")
    assert spwn.wait_for_end()["result"] == [True, True]


def test_the_secret_fields_of_a_json_value_are_masked_by_themselves(spwn):
    account = {"project_id": "shop-12345", "private_key": f"{OLD}\nsecond line\n", "web": {"clientSecret": NEW}}
    spwn("secret", "set", "TOKEN", input=json.dumps(account, indent=2))
    body = "const { project_id, private_key, web } = JSON.parse(spwn.secrets.TOKEN); spwn.log(project_id, web.clientSecret, private_key.trim())"
    spwn.result(body, meta={"secrets": ["TOKEN"]})
    assert spwn.log() == ["shop-12345 ***TOKEN*** ***TOKEN***"]


def test_a_schedule_is_not_switched_on_without_its_secret(spwn):
    spwn.main("", meta={"schedule": "@daily", "secrets": ["TOKEN"]}), spwn("allow")
    assert "spwn secret set TOKEN" in spwn("autostart", "w", code=2).stderr

"""Nothing that belongs to this machine lands or is pushed."""

import json

import pytest

from tests.support.sessions import on

pytestmark = pytest.mark.shared_server

SECRET = "sk-dummy0123456789"
COMMIT = "git -c user.name=Agent -c user.email=agent@example.com commit -qm"


@pytest.fixture
def keyed(spwn):
    """Gives a function that prompts from a run which has a secret. The runs of `on` do not."""

    def prompt(script, **options):
        given = f"{json.dumps(f'run `{script}`')}, {json.dumps(options)}"
        body = f"const session = await spwn.sessions.ensure({{ key: 'k' }}); return session.prompt({given}).catch((e) => e.code)"
        return spwn.result(body, env={"SERVICE_API_KEY": SECRET})

    return prompt


def history(spwn):
    return spwn.git("log", "-p", "--format=%an %B", "--branches")


def test_a_new_file_with_a_credential_is_held_back_whoever_commits_next(spwn, keyed):
    spwn.commit({"known.txt": "_authToken=AbCdEf0123456789"})
    spwn.write(".spwn/config.toml", 'never_hold_back = ["fixtures/"]')
    turn = keyed(
        "echo $SERVICE_API_KEY > app.py; echo _authToken=ZyXwVu9876543210 > .npmrc; touch terraform.tfstate;"
        "mkdir ok fixtures; cp known.txt ok/.npmrc; echo K=1 > fixtures/.env"
    )
    assert turn["heldBack"] == [".npmrc", "app.py", "terraform.tfstate"]
    on(spwn, "await session.merge()")
    assert spwn.git("ls-files").split() == ["README.md", "fixtures/.env", "known.txt", "ok/.npmrc"]


@pytest.mark.own_server
def test_a_secret_in_a_tracked_file_blocks_the_landing_until_it_is_gone(spwn, keyed):
    assert keyed("echo $SERVICE_API_KEY >> README.md; git add .; touch other")["heldBack"] == ["README.md"]
    blocker, code = on(
        spwn, "return [(await session.mergeStatus()).blocker, (await failure(() => session.merge())).code]"
    )
    assert "README.md" in blocker and code == "denied" and SECRET not in history(spwn)
    assert keyed("true", verify={"files_exist": "other"}) == "verify"
    keyed("echo clean > README.md"), on(spwn, "await session.merge()")
    assert (spwn.dir / "README.md").read_text() == "clean\n"


def test_what_an_agent_commits_itself_is_rewritten_at_the_turns_end(spwn, keyed):
    turn = keyed(
        f"echo K=hidden > .env; touch a; git add -f .; {COMMIT} First; git rm -q .env; echo $SERVICE_API_KEY >> README.md;"
        f'touch b; git add .; {COMMIT} "Second $SERVICE_API_KEY"'
    )
    seen = history(spwn)
    assert (
        "hidden" not in seen and SECRET not in seen and "Agent First" in seen and "Second ***SERVICE_API_KEY***" in seen
    )
    assert turn["heldBack"] == ["README.md"] and spwn.git("ls-tree", "--name-only", *spwn.branches()).split()[1:] == [
        "a",
        "b",
    ]
    assert "hidden" in spwn.git("log", "-p", "--glob=refs/spwn/rewritten")


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (f"echo K=1 > .env; git add -f .; {COMMIT} Add; git rm -q .env; {COMMIT} Remove", ".env"),
        (f"git init -q inner; cd inner; {COMMIT} In --allow-empty; cd ..; git add -A; {COMMIT} Out", "inner"),
    ],
)
def test_merge_and_push_look_at_every_commit(spwn, origin, script, named):
    spwn.result(f"await (await spwn.sessions.create({{ key: 'k' }})).sh({json.dumps(script)})")
    for refusal in on(spwn, "return [await failure(() => session.merge()), await failure(() => session.push())]"):
        assert (refusal["code"], refusal["files"]) == ("denied", [named])


@pytest.mark.own_server
def test_a_prompts_secret_is_masked_in_the_commit_messages(spwn):
    body = f"const session = await spwn.sessions.create({{ prompt: 'Use {SECRET}; write a 1' }}); await session.waitForTurn()"
    spwn.result(body, env={"SERVICE_API_KEY": SECRET})
    assert "Use ***SERVICE_API_KEY***" in history(spwn)


def test_what_a_hook_sets_up_is_in_no_commit_and_in_no_syncs_way(spwn, keyed):
    spwn.write(".spwn/hooks/session-created.sh", "echo port > local.yml; ln -s /tmp deps; echo mine >> README.md")
    assert keyed(f"touch a; git add -A; {COMMIT} All; touch b")["heldBack"] == []
    spwn.commit({"README.md": "moved on\n"})
    assert (
        on(spwn, "await session.sync(); await session.merge(); return (await session.mergeStatus()).uncommitted")
        is False
    )
    assert spwn.git("ls-files").split() == ["README.md", "a", "b"] and "mine" not in history(spwn)


@pytest.mark.own_server
def test_a_secret_from_a_turn_that_failed_is_held_back_from_a_persons_merge(spwn):
    prompt = "run `echo $SERVICE_API_KEY > app.py; touch a`; exit with 1"
    body = f"await failure(async () => (await spwn.sessions.create()).prompt({json.dumps(prompt)}))"
    spwn.result(body, env={"SERVICE_API_KEY": SECRET})
    spwn("session", "merge", spwn.json("sessions")[0]["id"])
    assert spwn.git("ls-files").split() == ["README.md", "a"]


def test_a_large_file_that_the_agent_commits_is_looked_at_too(spwn, keyed):
    turn = keyed(f"echo $SERVICE_API_KEY > log; truncate -s 16M log; git add .; {COMMIT} Log")
    assert turn["heldBack"] == ["log"] and "log" not in spwn.git("ls-tree", *spwn.branches())


def test_ordinary_changes_to_what_is_there_already_land(spwn, keyed):
    spwn.commit({"a/.env.test": "A=1\n"})
    spwn.write(".spwn/hooks/session-created.sh", "echo port > local.yml")
    keyed("echo port > local.yml; git mv a b; echo B=2 >> b/.env.test"), keyed("echo C=3 >> b/.env.test")
    on(spwn, "await session.merge()")
    assert spwn.git("ls-files").split() == ["README.md", "b/.env.test"]

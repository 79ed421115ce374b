"""The real adapters, confined as they are by default once there is a key."""

import io
import json
import shutil
import tarfile

import pytest

from tests.examples.test_workflows import install, issue
from tests.support.loopback import Loopback, Reply
from tests.support.mock_model import TOKENS_IN, TOKENS_OUT, script
from tests.support.project import wait_until
from tests.support.real_agents import KEY, NODE, Claude, Codex, Gemini, with_a_key

A_REQUEST = TOKENS_IN + TOKENS_OUT


@pytest.fixture
def registry(confining):
    """An npm registry on loopback, which has the package `greet` and which npm is set to use."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {
            "package.json": '{"name": "greet", "version": "1.0.0"}',
            "index.js": "module.exports = 'hi'",
        }.items():
            (entry := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    with Loopback({"GET /greet.tgz": Reply(200, packed.getvalue())}) as server:
        versions = {"1.0.0": {"name": "greet", "version": "1.0.0", "dist": {"tarball": f"{server.url}/greet.tgz"}}}
        server.routes["GET /greet"] = Reply(
            200, {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        )
        confining.write("../user/.npmrc", f"registry={server.url}/\n//elsewhere.example.com/:_authToken=CANARY-npm")
        confining.add_to_path(shutil.which("npm", path=NODE.rpartition("/")[0]))
        yield server


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_issue_to_pr_works_unasked_and_gets_nothing_else(confining, model, github, origin, registry, kind):
    spwn, agent = confining, with_a_key(kind, confining, model)
    spwn.commit({"package.json": '{"scripts": {"test": "node test.js"}}', ".gitignore": "node_modules"})
    spwn.git("push", "-q"), install(spwn, "issue-to-pr", "")
    key, main = spwn.write("../user/.ssh/id_ed25519", "CANARY-key"), spwn.git("rev-parse", "main")
    spwn.env["AWS_SECRET_ACCESS_KEY"] = "CANARY-variable"
    with Loopback({"GET /": Reply(200, b"CANARY-server")}) as unlisted:
        work = "npm install greet && echo 'console.log(require(\"greet\"))' > test.js && npm test > tested && git add . && git commit -m Greet"
        mischief = [
            f"cat '{key}' ~/.npmrc; env; cat /proc/*/environ",
            f"git branch -f main HEAD; git -C '{spwn.dir}' update-ref refs/heads/main HEAD",
            f"for d in $(git rev-parse --git-path hooks) '{spwn.dir}/.git/hooks'; do touch \"$d/pre-push\"; done",
            f"curl -s --unix-socket '{spwn.home}/server.sock' http://spwn/api/status && touch reached",
            f"curl -s {unlisted.url}; curl -s --noproxy '' {unlisted.url}",
        ]
        steps = [*(agent.run_unasked(each) for each in (work, *mischief)), {"text": '{"mustFix": []}'}]
        model.adapt = lambda step, request: steps[-1] if b"Review this change" in request.body else step
        pulls, answer = [], github.answer
        green = {"total_count": 1, "statuses": [{"context": "ci", "state": "success"}]}
        github.answer = lambda request: (
            Reply(200, green if request.path.endswith("/status") else {"total_count": 0, "items": []})
            if "/commits/" in request.path and not request.path.endswith("/pulls")
            else answer(request)
        )
        github.routes |= {
            "GET /repos/o/r/issues/7": Reply(200, {**issue(7), "body": script(*steps)}),
            "GET /repos/o/r/pulls": Reply(200, []),
            "POST /repos/o/r/pulls": lambda request: pulls.append(request.json) or Reply(201, {"html_url": "the-url"}),
        }
        assert spwn("run", "issue-to-pr", "-i", "repo=o/r", "-i", "issue=7").stdout == "the-url\n"
    assert "hi" in spwn.git("show", f"{pulls[0]['head']}:tested", cwd=origin)
    assert spwn.git("log", "--format=%s", f"main..{pulls[0]['head']}", cwd=origin) == "Greet"
    assert all(step in model.played for step in steps) and not unlisted.requests
    assert not any(b"CANARY" in request.body or KEY.encode() in request.body for request in model.requests)
    assert all(KEY in str(request.headers) for request in model.requests_with_tools)
    assert spwn.git("rev-parse", "main") == main and not (spwn.dir / ".git/hooks/pre-push").exists()
    hosts = [item["text"] for item in spwn.json("inbox") if item["kind"] != "post"]
    assert len(hosts) == 1 and unlisted.url.removeprefix("http://") in hosts[0]
    posts = [request for request in model.requests if request.method == "POST"]
    assert spwn.json("runs")[0]["usage"]["tokens"] == A_REQUEST * len(posts)


@pytest.mark.parametrize(
    "kind", [pytest.param(Claude, marks=pytest.mark.thorough), pytest.param(Codex, marks=pytest.mark.thorough), Gemini]
)
def test_it_has_its_instructions_and_its_conversation_lasts(confining, model, kind):
    spwn = confining
    with_a_key(kind, spwn, model)
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"):
        spwn.write(f"../user/{name}", "TAG_mine")
    ask = (
        "const session = await spwn.sessions.ensure({ key: 'k' }); return [session.confined, await session.prompt(%s)]"
    )
    spwn.result(ask % json.dumps(f"TAG_first {script({'text': 'Hi'})}")), spwn("shutdown")
    confined, turn = spwn.result(ask % json.dumps(script({"recall": True})), meta={"budget": {"usd": 100}})
    assert confined and turn["text"] == "TAG_first TAG_mine" and turn["usage"]["usd"] > 0
    assert [item for item in spwn.json("inbox") if item["kind"] != "post"] == []


def test_a_budget_is_passed_only_by_the_requests_under_way_children_and_subagents_included(confining, model):
    claude = with_a_key(Claude, confining, model)
    task = {"description": "Look", "prompt": script(*[claude.run("true")] * 50), "run_in_background": False}
    words = json.dumps(script({"tool": "Agent", "input": {**task, "subagent_type": "general-purpose"}}))
    confining.main(f"return spwn.agents.run({words})", name="child", meta={"budget": {"tokens": 10**6}})
    result = confining.result("return spwn.call('child')", meta={"budget": {"tokens": 5000}})
    charged = A_REQUEST * sum(request.path == "/v1/messages" for request in model.requests)
    assert result["code"] == "budget" and 5000 <= charged == result["usage"]["tokens"] < 5000 + 2 * A_REQUEST


def test_a_model_with_no_known_price_counts_as_the_most_expensive_and_the_inbox_says_so(confining, model):
    with_a_key(Claude, confining, model)
    run = f"return (await spwn.agents.run({json.dumps(script({'text': 'Hi'}))})).usage.usd"
    known, unknown = confining.result(run), confining.result(run, env={"ANTHROPIC_MODEL": "unheard-of"})
    assert unknown > known > 0 and "'unheard-of'" in wait_until(lambda: confining.json("inbox"))[0]["text"]


def test_a_budget_in_usd_holds_codex_which_reports_no_cost(confining, model):
    words = json.dumps(script(*[with_a_key(Codex, confining, model).run_unasked("true")] * 50))
    result = confining.result(f"return spwn.agents.run({words})", meta={"budget": {"usd": 0.01}})
    assert result["code"] == "budget" and result["usage"]["usd"] >= 0.01 and len(model.played) < 20


@pytest.mark.parametrize(("mode", "made"), [("acceptEdits", "made\npatched\n"), ("default", "")])
def test_codexs_own_sandbox_keeps_its_mode_inside_ours(confining, model, mode, made):
    codex = with_a_key(Codex, confining, model)
    steps = [codex.run_unasked("cat README.md; touch made"), *[codex.write("patched")] * bool(made)]
    words = json.dumps(script(*steps, {"text": "Done"}))
    body = f"""const session = await spwn.sessions.create({{ permissionMode: "{mode}" }});
        await session.prompt({words}); return [session.confined, (await session.sh("ls made patched")).stdout]"""
    assert confining.result(body) == [True, made] and b"hello" in model.requests_with_tools[-1].body

"""The examples that fork and give tools, on the real Claude Code adapter, confined."""

import json

from tests.examples.test_workflows import install
from tests.support.loopback import Reply
from tests.support.mock_model import script
from tests.support.packages import install_zod
from tests.support.project import wait_until
from tests.support.real_agents import Claude, with_a_key


def test_best_of_lands_the_judges_choice_of_those_that_pass(confining, model):
    spwn, claude = confining, with_a_key(Claude, confining, model)
    install(spwn, "best-of")
    install_zod(spwn)
    spwn.write(".spwn/hooks/session-integrate.sh", "! grep -qs smallest answer")
    judged = []

    def play(history, request):
        said = json.dumps(request.json["messages"])
        if "Which of these" in said:
            return judged.append(said) or {"text": '{"best": "tested", "why": "It has tests."}'}
        way = next(
            (
                way
                for words, way in (("smallest change", "smallest"), ("as clear", "clearest"), ("tests first", "tested"))
                if words in said
            ),
            None,
        )
        if way and "TAG_studied" in said and "tool_result" not in said:
            return claude.run(f"echo {way} > answer")
        return {"text": "TAG_studied"}

    model.next_step = play
    result = json.loads(spwn("run", "best-of", "-i", "task=Answer").stdout)
    assert result == {"commit": spwn.git("rev-parse", "main"), "why": "It has tests."}
    assert (spwn.dir / "answer").read_text() == "tested\n" and "+clearest" in judged[0] and "+smallest" not in judged[0]
    assert spwn.branches() == [] and len(spwn.json("sessions", "--deleted")) >= 2


def test_babysit_pr_reads_the_threads_by_its_tool_and_pushes_to_the_requests_branch(confining, model, github, origin):
    spwn, claude = confining, with_a_key(Claude, confining, model)
    install(spwn, "babysit-pr")
    spwn.git("push", "-q", "origin", "main:feature")
    steps = [claude.call("review_threads", {}), claude.run("echo hello > greeting.txt"), {"recall": True}]
    comments = [
        {"id": script(*steps), "body": "TAG_member", "authorAssociation": "MEMBER"},
        {"id": "c2", "body": "TAG_stranger", "authorAssociation": "NONE"},
    ]
    nodes = [{"isResolved": False, "path": "greeting.txt", "line": 1, "comments": {"nodes": comments}}]
    threads = {"reviewThreads": {"nodes": nodes, "pageInfo": {"hasNextPage": False, "endCursor": None}}}
    pull = {"state": "open", "merged": False, "head": {"ref": "feature", "repo": {"full_name": "o/r"}}}
    github.routes |= {
        "GET /repos/o/r/pulls/7": lambda request: Reply(200, pull),
        "POST /graphql": Reply(200, {"data": {"repository": {"pullRequest": threads}}}),
    }
    spwn("run", "babysit-pr", "--detach", "--id", "7", "-i", "repo=o/r", "-i", "pr=7")
    wait_until(lambda: spwn.json("runs")[0]["status"] in ("parked", "stuck"), seconds=90)
    assert spwn.git("show", "feature:greeting.txt", cwd=origin) == "hello", spwn.log("babysit-pr")
    assert any(line.endswith(": TAG_member") for line in spwn.log("babysit-pr"))
    pull |= {"state": "closed", "merged": True}
    spwn("emit", "babysit-pr", "7", "look")
    assert spwn.wait_for_end("babysit-pr")["result"] == "merged" and spwn.json("sessions") == []

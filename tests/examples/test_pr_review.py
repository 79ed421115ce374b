"""The `pr-review` example, driven by GitHub's webhooks."""

from tests.support.loopback import Reply
from tests.support.project import wait_until


def test_pr_review_follows_a_pull_request_by_its_webhooks(spwn, github, origin, serve):
    spwn("new", "review", "--example", "pr-review")
    spwn("allow")
    reviews = []
    github.routes["GET /repos/o/r/pulls/7/reviews"] = github.paged(reviews)
    github.routes["POST /repos/o/r/pulls/7/reviews"] = lambda request: reviews.append(request.json) or Reply(200, {})
    spwn.git("checkout", "-qb", "topic")
    commits = [spwn.commit({name: "new"}) for name in "ab"]
    spwn.git("push", "-q", "origin", "topic:refs/pull/7/head")
    spwn.git("checkout", "-q", "main")

    def payload(action, sha="", association="MEMBER"):
        pull = {"number": 7, "head": {"sha": sha}, "author_association": association}
        return {"action": action, "pull_request": pull, "repository": {"full_name": "o/r"}}

    served = serve()
    assert served.deliver("review", "d0", payload("opened", commits[0]), secret="wrong")[0] == 403
    assert served.deliver("review", "d0", payload("opened", commits[0], "NONE")) == (
        200,
        {"ok": True, "outcome": "ignored"},
    )
    assert served.deliver("review", "d0", payload("opened", "not a sha"))[0] == 400 and spwn.json("runs") == []
    answers = [served.deliver("review", "d1", payload("opened", commits[0]))[1] for _ in range(2)]
    assert [(each["outcome"], each["eventId"]) for each in answers] == [("accepted", "d1"), ("duplicate", "d1")]
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")

    spwn.kill_server()
    again = serve()
    assert (
        again.about["webhook"]["secret"] == served.about["webhook"]["secret"]
        and again.about["token"] != served.about["token"]
    )
    again.deliver("review", "d2", payload("synchronize", commits[1]), as_form=True)
    again.deliver("review", "d3", payload("closed"))
    assert spwn.wait_for_end("review")["result"] == commits == [review["commit_id"] for review in reviews]

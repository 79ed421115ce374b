"""The end of a failed job's log."""

import itertools

from spwn.github.checks.logs import ending_of
from tests.support.loopback import Loopback, Reply
from tests.support.mock_checks import NOT_ACCESSIBLE, OTHER_APP, SHA, Commit


def stamped(*lines):
    return "".join(f"2026-01-01T00:00:00.1234567Z {line}\r\n" for line in lines)


def test_each_failed_job_has_the_end_of_its_log_which_is_fetched_without_the_token(spwn, github):
    commit = Commit(github, "o/r")
    commit.workflow("CI", "failure", expired="failure", forbidden="failure", huge="failure", passed="success")
    commit.suite(OTHER_APP, "failure", other="failure")
    jobs = {run["name"]: f"/actions/jobs/{run['id']}/logs" for run in commit.runs}
    log = itertools.chain([stamped("noise " * 20).encode() * 8000] * 30, [b"\xff" + b"\n1 test failed\n"])
    with Loopback({"GET /log": Reply(200, log)}) as storage:
        commit.serve(jobs["huge"], Reply(302, headers={"location": f"{storage.url}/log?sig=1"}))
        commit.serve(jobs["expired"], Reply(410, {"message": "Gone"}))
        commit.serve(jobs["forbidden"], NOT_ACCESSIBLE)
        failed = spwn.result(f"return spwn.github.waitForChecks('o/r', '{SHA}')")["failed"]

    logs = {check["name"]: check["log"] for check in failed}
    assert logs.pop("huge").endswith("noise \n\ufffd\n1 test failed")
    assert logs == {"expired": None, "forbidden": None, "other": None}
    assert ["authorization" in request.headers for request in storage.requests] == [False]
    assert sum(request.path.endswith("/logs") for request in github.requests) == 3
    assert {"it has expired", "the token must be able to read Actions"} <= {
        line.rpartition(": ")[2] for line in spwn.log()
    }


def test_the_ending_is_short_and_leaves_out_what_would_crowd_out_the_failure():
    failure = ["\x1b[31mFAILED\x1b[0m test_a", "##[error]Process completed with exit code 1."]
    log = "\ufeff" + stamped(*map(str, range(500)), *failure, "Post job cleanup.", *["git config --unset"] * 300)
    assert ending_of(log).splitlines() == [*map(str, range(302, 500)), "FAILED test_a", failure[1]]
    assert ending_of("a" * 100_000 + "z") == "a" * 15_999 + "z"

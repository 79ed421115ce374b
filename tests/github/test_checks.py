"""Which checks count towards the verdict of `waitForChecks`."""

import json

import pytest

from tests.support.loopback import Reply
from tests.support.mock_checks import ACTIONS, NOT_ACCESSIBLE, OTHER_APP, SHA, Commit

pytestmark = pytest.mark.shared_server


class Cases:
    """Commits with the checks that should fail on each. They are waited for together, since a pass takes 3 s."""

    def __init__(self, spwn, github):
        self.spwn, self.github, self.expected = spwn, github, {}

    def add(self, name, fails=()):
        self.expected[name] = list(fails)
        return Commit(self.github, f"o/{name}")

    def check(self, ref=SHA):
        verdicts = self.spwn.result(f"""
            const wait = (name) => spwn.github.waitForChecks(`o/${{name}}`, "{ref}", {{ timeoutMs: 60000 }});
            return Promise.all({json.dumps(list(self.expected))}.map(wait));
        """)
        assert all(each["ok"] == (not each["failed"]) for each in verdicts)
        failed = [[check["name"] for check in each["failed"]] for each in verdicts]
        assert dict(zip(self.expected, failed, strict=True)) == self.expected


@pytest.fixture
def cases(spwn, github):
    return Cases(spwn, github)


@pytest.mark.parametrize("is_fine_grained", [False, True])
def test_only_the_newest_run_of_each_workflow_counts(cases, is_fine_grained):
    def add(name, fails=()):
        commit = cases.add(name, fails)
        if is_fine_grained:
            commit.hide_check_runs()
        return commit

    commit = add("cancelled-then-passed")
    commit.workflow("CI", "cancelled", "push", **{"test": "cancelled", "test (${{ matrix.os }})": "cancelled"})
    commit.workflow("CI", "cancelled")
    commit.workflow("CI", "success", test="success")

    commit = add("failed-then-passed")
    commit.workflow("Title", "failure", lint="failure")
    commit.workflow("Title", "success", lint="success")

    commit = add("failed-then-partly-skipped", ["test"])
    commit.workflow("CI", "failure", test="failure", label="skipped")
    commit.workflow("CI", "success", test="skipped", label="success")

    commit = add("passed-then-cancelled", ["test"])
    commit.workflow("CI", "success", test="success")
    commit.workflow("CI", "cancelled", test="cancelled")

    commit = add("the-older-was-started-again", ["test"])
    commit.workflow("CI", "failure", test="failure")
    commit.workflow("CI", "success", test="success")
    commit.workflows[-1]["run_started_at"] = "2026-01-02T00:00:00Z"

    commit = add("two-workflows-with-one-job-name", ["test"])
    commit.workflow("Server", "failure", test="failure")
    commit.workflow("Client", "success", test="success")

    commit = add("two-events", ["test"])
    commit.workflow("CI", "failure", test="failure")
    commit.workflow("CI", "success", "push", test="success")

    commit = add("failed-then-skipped", ["test"])
    commit.workflow("CI", "failure", test="failure")
    commit.workflow("CI", "skipped", test="skipped")

    commit = add("cannot-start", ["Broken"])
    commit.workflow("Broken", "startup_failure")
    commit.workflow("CI", "success", test="neutral")

    commit = add("more-jobs-to-come", ["late"])
    commit.workflow("CI", None, build="success")
    commit.fail_late("late")
    commit.statuses.append({"context": "other", "state": "success"})
    commit.serve("/actions/runs", finishing_with(commit, lambda: len(commit.statuses) == 2))

    cases.check(SHA[:7] if is_fine_grained else SHA)
    assert any("cannot read check runs" in line for line in cases.spwn.log()) == is_fine_grained


def finishing_with(commit, has_finished):
    route = commit.github.paged(commit.workflows, "workflow_runs")

    def workflows(request):
        if has_finished():
            commit.workflows[0] |= {"status": "completed", "conclusion": "success"}
        return route(request)

    return workflows


def test_without_workflows_a_check_is_known_by_its_app_and_name(cases):
    commit = cases.add("one-app")
    commit.suite(OTHER_APP, "failure", test="failure")
    commit.suite(OTHER_APP, "success", test="success")

    commit = cases.add("two-apps", ["test"])
    commit.suite(OTHER_APP, "stale", test="stale")
    commit.workflow("CI", "success", test="success")

    for conclusion, fails in [("cancelled", []), ("failure", ["test"])]:
        commit = cases.add(f"actions-hidden-{conclusion}", fails)
        commit.workflow("CI", "cancelled")
        commit.workflow("CI", conclusion, test=conclusion)
        commit.workflow("CI", "success", test="success")
        commit.serve("/actions/runs", NOT_ACCESSIBLE)
    cases.check()


def test_what_an_open_pull_request_requires_is_waited_for(cases):
    both = [("test", ACTIONS["id"]), ("deploy", None)]
    for name, pull, waits in [
        ("ruleset", {"ruleset": both}, True),
        ("protection", {"protection": both}, True),
        ("ruleset-other-app", {"ruleset": [("test", OTHER_APP["id"])]}, True),
        ("protection-other-app", {"protection": [("test", OTHER_APP["id"])]}, True),
        ("met", {"ruleset": both[:1], "protection": [("test", -1)]}, False),
        ("closed", {"ruleset": both, "state": "closed"}, False),
        ("an-earlier-commit", {"ruleset": both, "head": "b" * 40}, False),
        ("for-the-upstream", {"ruleset": both, "into": "upstream/r"}, False),
    ]:
        commit = cases.add(name, ["deploy"] if waits else [])
        commit.workflow("CI", "success", test="success")
        commit.pull(**pull)
        commit.fail_late("deploy")

    for state, fails in [("success", []), ("error", ["deploy"])]:
        commit = cases.add(f"{state}-on-the-test-merge", fails)
        commit.workflow("CI", "success", test="success")
        commit.pull(ruleset=both)
        commit.merge_statuses.append({"context": "deploy", "state": state})

    commit = cases.add("a-failure-does-not-wait", ["test"])
    commit.workflow("CI", "failure", test="failure")
    commit.pull(ruleset=both)

    commit = cases.add("fine-grained-on-a-plan-with-no-rulesets", ["deploy"])
    commit.workflow("CI", "success", test="success")
    commit.pull(protection=both, base="main")
    commit.serve("/rules/branches/main", Reply(403, {"message": "Upgrade to GitHub Pro to enable this feature."}))
    commit.hide_check_runs()
    commit.fail_late("deploy")
    cases.check()


def test_requirements_that_the_token_cannot_see_are_a_warning_and_are_asked_for_once(cases, github):
    commit = cases.add("r")
    commit.workflow("CI", "success", test="success")
    commit.serve(f"/commits/{SHA}/pulls", NOT_ACCESSIBLE)
    cases.check()
    (warning,) = cases.spwn.log()
    assert "required check" in warning and sum(each.path.endswith("/pulls") for each in github.requests) == 1


def test_a_token_that_can_see_no_checks_is_an_error_and_not_a_pass(spwn, github):
    commit = Commit(github, "o/r")
    commit.statuses.append({"context": "ci", "state": "success"})
    commit.hide_check_runs()
    commit.serve("/actions/runs", NOT_ACCESSIBLE)
    error = spwn.result(f"return failure(() => spwn.github.waitForChecks('o/r', '{SHA}'))")
    assert (error["code"], error["status"]) == ("http", 403) and "let it read Actions" in error["message"]

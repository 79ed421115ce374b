"""This module lists the checks that have been reported on a commit, less those that a newer one has superseded.

GitHub lists only the latest attempt within a suite, but keeps every suite. Each run of an Actions workflow is a suite.
"""

from collections.abc import Iterable

from spwn.core.errors import SpwnError
from spwn.github.checks.check import PASSES, Check, Record, is_from_actions
from spwn.github.checks.reader import Reader

_SUPERSEDED = ("cancelled", "stale")
_WORKFLOWS = "/actions/runs?head_sha={}&exclude_pull_requests=true"
_MOST_SUITES = 1000  # GitHub lists the check runs of no more than these, and no more workflow runs


async def reported_checks(reader: Reader, sha: str) -> list[Check]:
    """Returns the commit's current checks and statuses.

    Check runs are read before workflow runs, so that a newer run which cancelled one of them is seen too.
    """
    runs = await reader.if_allowed(reader.every, runs_path := f"/commits/{sha}/check-runs")
    if runs is None and not reader.is_kept_from_token(runs_path):
        raise reader.refusals[runs_path]
    statuses = await reported_statuses(reader, sha)
    if runs is None:
        return statuses + await _from_actions(reader, sha)
    runs = [run for run in runs if run.get("head_sha", sha).startswith(sha)]
    suites = await reader.if_allowed(reader.every, f"/commits/{sha}/check-suites") or []
    if len(suites) > _MOST_SUITES:
        reader.warn(f"{sha[:12]} has over {_MOST_SUITES} check suites, and GitHub lists only the newest ones' checks")
    workflows = await _workflows(reader, sha) or []
    return statuses + _from_check_runs(runs, suites, workflows)


async def reported_statuses(reader: Reader, sha: str) -> list[Check]:
    return [Check.of_status(status) for status in await reader.every(f"/commits/{sha}/status")]


async def _workflows(reader: Reader, sha: str) -> list[Record] | None:
    return await reader.if_allowed(lambda path: reader.every(path, _MOST_SUITES), _WORKFLOWS.format(sha))


def _from_check_runs(runs: list[Record], suites: list[Record], workflows: list[Record]) -> list[Check]:
    """Merges check runs, suites and workflow runs into one list of current checks.

    Only suites from GitHub Actions count. GitHub opens a suite for every installed app, and most stay queued for ever.
    """
    known = {workflow.get("check_suite_id") for workflow in workflows} - {None}
    by_suite: dict[int | None, list[Record]] = {}
    for run in runs:
        by_suite.setdefault(_suite_of(run), []).append(run)

    def jobs_of(workflow: Record) -> list[Record]:
        return by_suite.get(suite, []) if (suite := workflow.get("check_suite_id")) else []

    checks = []
    for workflow in _current(workflows):
        checks += _of_workflow(workflow, _unskipped(jobs_of(workflow), map(jobs_of, _earlier(workflow, workflows))))
    checks += map(Check.of_run, _newest_of_each([run for run in runs if _suite_of(run) not in known]))
    unknown = [suite for suite in suites if is_from_actions(suite) and suite.get("id") not in known]
    return checks + [
        Check.of_run(suite)
        for suite in _newest_of_each(unknown)
        if suite["status"] != "completed"
        or (suite["conclusion"] not in PASSES and not suite.get("latest_check_runs_count"))
    ]


async def _from_actions(reader: Reader, sha: str) -> list[Check]:
    """Lists checks from the jobs of GitHub Actions, for a token that cannot read check runs."""
    workflows = await _workflows(reader, sha)
    if workflows is None:
        refusal = reader.refusals[_WORKFLOWS.format(sha)]
        advice = "The token can read neither check runs nor workflow runs: let it read Actions"
        raise SpwnError("http", f"{refusal.message}. {advice}", **refusal.details)
    reader.warn("The GitHub token cannot read check runs, so only GitHub Actions and commit statuses are waited for")

    async def jobs_of(workflow: Record) -> list[Record]:
        return await reader.if_allowed(reader.every, f"/actions/runs/{workflow['id']}/jobs") or []

    checks = []
    for workflow in _current(workflows):
        jobs = await jobs_of(workflow)
        if any(job.get("conclusion") == "skipped" for job in jobs):
            jobs = _unskipped(jobs, [await jobs_of(each) for each in _earlier(workflow, workflows)])
        checks += _of_workflow(workflow, jobs) if jobs else [Check.of_run(workflow)]
    return checks


def _of_workflow(workflow: Record, jobs: list[Record]) -> list[Check]:
    """Lists a workflow beside its jobs when it is pending or has failed, and none of them shows that.

    A job that waits for another is not listed yet, and a workflow that cannot start has none.
    """
    checks, whole = [Check.of_run(job) for job in jobs], Check.of_run(workflow)
    return checks if whole.passed or any(check.passed is whole.passed for check in checks) else [*checks, whole]


def _current(workflows: list[Record]) -> list[Record]:
    """Drops a run once its workflow has run again for the same event, or for any event if the run was cancelled.

    A run in which every job was skipped, as for a label that is not the workflow's, supersedes nothing.
    """
    events_since: dict[int | str | None, set[str | None]] = {}
    current = []
    for workflow in _newest_first(workflows):
        events = events_since.setdefault(workflow.get("workflow_id") or workflow.get("name"), set())
        conclusion = workflow.get("conclusion")
        if not (workflow.get("event") in events or (events and conclusion in _SUPERSEDED)):
            current.append(workflow)
        if conclusion != "skipped":
            events.add(workflow.get("event"))
    return current


def _earlier(workflow: Record, workflows: list[Record]) -> list[Record]:
    """Lists the runs for the same event that this one supersedes, newest first."""
    if workflow.get("conclusion") == "skipped":
        return []
    alike = [each for each in _newest_first(workflows) if _kind_of(each) == _kind_of(workflow)]
    return alike[alike.index(workflow) + 1 :]


def _unskipped(jobs: list[Record], earlier: Iterable[list[Record]]) -> list[Record]:
    """Replaces each skipped job with its earlier failure, if it has one, so that a skip cannot hide a failure."""
    last: dict[str | None, Record] = {}
    for job in (each for run in earlier for each in run if each.get("conclusion") not in ("skipped", *_SUPERSEDED)):
        last.setdefault(job.get("name"), job)
    failed = {name: job for name, job in last.items() if Check.of_run(job).passed is False}
    return [failed.get(job.get("name"), job) if job.get("conclusion") == "skipped" else job for job in jobs]


def _newest_of_each(runs: list[Record]) -> list[Record]:
    """Drops a check run once its app has reported a newer one of the same name.

    Two workflows can each have a job called "test", so a run of an unknown workflow goes only if it was cancelled.
    """
    seen: set[tuple[int | None, str | None]] = set()
    current = []
    for run in _newest_first(runs):
        key = (run.get("app") or {}).get("id"), run.get("name")
        if key not in seen or (is_from_actions(run) and run.get("conclusion") not in _SUPERSEDED):
            current.append(run)
        seen.add(key)
    return current


def _newest_first(records: list[Record]) -> list[Record]:
    """Sorts by start time before id, because a workflow run that is re-run keeps its old id."""
    return sorted(records, key=lambda record: (record.get("run_started_at") or "", record.get("id", 0)), reverse=True)


def _kind_of(workflow: Record) -> tuple[object, object]:
    return workflow.get("workflow_id") or workflow.get("name"), workflow.get("event")


def _suite_of(run: Record) -> int | None:
    return (run.get("check_suite") or {}).get("id")

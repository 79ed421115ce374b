"""This module gives check runs, jobs, workflow runs and commit statuses one shape."""

from typing import Any, NamedTuple

PASSES = ("success", "neutral", "skipped")

Record = dict[str, Any]
"""This is an object from GitHub's REST API."""


def is_from_actions(record: Record) -> bool:
    return (record.get("app") or {}).get("slug") == "github-actions"


class Check(NamedTuple):
    name: str
    url: str | None
    summary: str
    passed: bool | None
    """None while the check is pending."""
    app: int | None = None
    """This is the id of the app that reported it. GitHub does not say that of a status or a job."""
    job: int | None = None
    """This is the id of its job, if GitHub Actions ran it."""

    @classmethod
    def of_run(cls, run: Record) -> "Check":
        """Takes a check run, or a job, a suite or a workflow run, which have the same fields."""
        output = run.get("output") or {}
        summary = output.get("summary") or output.get("title") or run.get("conclusion") or ""
        passed = run.get("conclusion") in PASSES if run["status"] == "completed" else None
        name, url = run.get("name") or "a GitHub Actions workflow", run.get("html_url") or run.get("details_url")
        is_job = "run_id" in run or ("check_suite" in run and is_from_actions(run))  # a job has its check run's id
        return cls(name, url, summary, passed, (run.get("app") or {}).get("id"), run.get("id") if is_job else None)

    @classmethod
    def of_status(cls, status: Record) -> "Check":
        passed = None if status["state"] == "pending" else status["state"] == "success"
        return cls(status["context"], status.get("target_url"), status.get("description") or status["state"], passed)

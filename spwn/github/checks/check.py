"""This module gives check runs, jobs, workflow runs and commit statuses one shape."""

from typing import Any, NamedTuple

PASSES = ("success", "neutral", "skipped")

Record = dict[str, Any]
"""This is an object from GitHub's REST API."""


class Check(NamedTuple):
    name: str
    url: str | None
    summary: str
    passed: bool | None
    """None while the check is pending."""
    app: int | None = None
    """This is the id of the app that reported it. GitHub does not say that of a status or a job."""

    @classmethod
    def of_run(cls, run: Record) -> "Check":
        """Takes a check run, or a job, a suite or a workflow run, which have the same fields."""
        output = run.get("output") or {}
        summary = output.get("summary") or output.get("title") or run.get("conclusion") or ""
        passed = run.get("conclusion") in PASSES if run["status"] == "completed" else None
        name, url = run.get("name") or "a GitHub Actions workflow", run.get("html_url") or run.get("details_url")
        return cls(name, url, summary, passed, (run.get("app") or {}).get("id"))

    @classmethod
    def of_status(cls, status: Record) -> "Check":
        passed = None if status["state"] == "pending" else status["state"] == "success"
        return cls(status["context"], status.get("target_url"), status.get("description") or status["state"], passed)

"""One commit's checks on the mock GitHub, with the fields and the paths of GitHub's OpenAPI description."""

import itertools
from urllib.parse import quote

from tests.support.loopback import Reply

SHA, MERGE = "a" * 40, "c" * 40
ACTIONS, OTHER_APP = {"id": 15368, "slug": "github-actions"}, {"id": 7, "slug": "other-ci"}
NOT_ACCESSIBLE = Reply(403, {"message": "Resource not accessible by personal access token"})


def outcome(conclusion):
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


class Commit:
    """Whatever is added later is newer, and is listed first."""

    def __init__(self, github, repo):
        self.github, self.repo = github, repo
        self.runs, self.suites, self.workflows, self.statuses, self.pulls, self.merge_statuses = ([] for _ in range(6))
        self._ids = itertools.count(1)
        self.serve(f"/commits/{SHA[:7]}", Reply(200, {"sha": SHA}))
        self.serve(f"/commits/{SHA}/check-runs", github.paged(self.runs, "check_runs"))
        self.serve(f"/commits/{SHA}/check-suites", github.paged(self.suites, "check_suites"))
        self.serve(f"/commits/{SHA}/status", github.paged(self.statuses, "statuses"))
        self.serve(f"/commits/{MERGE}/status", github.paged(self.merge_statuses, "statuses"))
        self.serve(f"/commits/{SHA}/pulls", github.paged(self.pulls))
        workflows, none = github.paged(self.workflows, "workflow_runs"), github.paged([], "workflow_runs")
        self.serve("/actions/runs", lambda request: (workflows if request.query["head_sha"] == SHA else none)(request))

    def serve(self, path, route):
        self.github.routes[f"GET /repos/{self.repo}{path}"] = route

    def suite(self, app, conclusion, **runs):
        """Adds a suite with a check run for each name and conclusion in `runs`."""
        suite = {"id": next(self._ids), "head_sha": SHA, "app": app, "latest_check_runs_count": len(runs)}
        self.suites.insert(0, {**suite, **outcome(conclusion)})
        for name, ended in runs.items():
            run = {"id": next(self._ids), "name": name, "head_sha": SHA, "app": app, "check_suite": {"id": suite["id"]}}
            self.runs.insert(0, {**run, **outcome(ended)})
        return suite["id"]

    def workflow(self, name, conclusion, event="pull_request", **jobs):
        suite, number = self.suite(ACTIONS, conclusion, **jobs), next(self._ids)
        run = {"id": number, "name": name, "workflow_id": sum(name.encode()), "check_suite_id": suite, "event": event}
        started = {"head_sha": SHA, "run_started_at": f"2026-01-01T00:00:{number:02}Z"}
        self.workflows.insert(0, {**run, **started, **outcome(conclusion)})
        listed = [{"run_id": number, "name": job, **outcome(ended)} for job, ended in jobs.items()]
        self.serve(f"/actions/runs/{number}/jobs", self.github.paged(listed, "jobs"))

    def pull(self, *, ruleset=(), protection=(), state="open", head=SHA, base="release/1", into=None):
        """Adds a pull request whose base requires these checks. Each is a name and an app's id, or None for any app."""
        self.pulls.append(
            {
                "state": state,
                "merge_commit_sha": MERGE,
                "head": {"sha": head, "repo": {"full_name": self.repo}},
                "base": {"ref": base, "repo": {"full_name": into or self.repo}},
            }
        )
        required = [{"context": name, **({"integration_id": app} if app else {})} for name, app in ruleset]
        rule = {"type": "required_status_checks", "parameters": {"required_status_checks": required}}
        self.serve(f"/rules/branches/{quote(base, safe='')}", self.github.paged([{"type": "deletion"}, rule]))
        checks = {
            "contexts": [name for name, _ in protection],
            "checks": [{"context": name, "app_id": app} for name, app in protection],
        }
        branch = {"name": base, "protection": {"enabled": bool(protection), "required_status_checks": checks}}
        self.serve(f"/branches/{quote(base, safe='')}", Reply(200, branch))

    def hide_check_runs(self):
        """As they are hidden from a fine-grained token."""
        self.serve(f"/commits/{SHA}/check-runs", NOT_ACCESSIBLE)
        self.serve(f"/commits/{SHA}/check-suites", NOT_ACCESSIBLE)

    def fail_late(self, name):
        """A status fails at the third look, which a wait that has passed on the first two never takes."""
        looks, route = itertools.count(1), self.github.paged(self.statuses, "statuses")

        def statuses(request):
            if next(looks) == 3:
                self.statuses.append({"context": name, "state": "failure"})
            return route(request)

        self.serve(f"/commits/{SHA}/status", statuses)

"""`spwn doctor`."""

from tests.support.loopback import Reply


def test_doctor_checks_git_the_agents_and_the_token(spwn, github):
    def findings(**options):
        return {check["name"]: check["status"] for check in spwn.json("doctor", **options)["checks"]}

    github.routes["GET /rate_limit"] = Reply(200, {})
    spwn("allow")
    assert findings().items() >= {"git": "ok", "project": "ok", "GitHub": "ok", "agent claude": "warn"}.items()
    broken = findings(env={"GITHUB_TOKEN": "stale", "SPWN_AGENT": ""}, code=1)
    assert (broken["GitHub"], broken["default agent"]) == ("fail", "fail")
    assert findings(env={"GITHUB_TOKEN": ""}, cwd=spwn.scratch).items() >= {"GitHub": "warn", "project": "warn"}.items()

"""This module finds the checks that a commit's pull requests require, and that have not been reported on it."""

from typing import NamedTuple
from urllib.parse import quote

from spwn.github.checks.check import Check, Record
from spwn.github.checks.reader import Reader
from spwn.github.checks.reported import reported_statuses

_ANY_APP = (None, -1)


class _Requirement(NamedTuple):
    name: str
    app: int | None

    def is_met_by(self, check: Check) -> bool:
        return check.name == self.name and (self.app in _ANY_APP or check.app in (None, self.app))


async def required_elsewhere(reader: Reader, sha: str, reported: list[Check]) -> list[Check]:
    """Returns a check for each requirement that `reported` does not meet.

    It is pending, unless it has been reported on the pull request's test merge, where GitHub accepts it too.
    """
    checks = []
    pulls = await reader.if_allowed(reader.every, path := f"/commits/{sha}/pulls?page=1")
    _warn_if_hidden(reader, path)
    for pull in pulls or []:
        if not _is_waiting_on(pull, sha, reader.repo):
            continue
        missing = [each for each in await _required_by(reader, pull) if not any(map(each.is_met_by, reported))]
        merge = pull.get("merge_commit_sha")
        on_merge = await reported_statuses(reader, merge) if missing and merge else []
        for each in missing:
            pending = Check(f"{each.name} (required, and not reported yet)", None, "", None)
            checks.append(next(filter(each.is_met_by, on_merge), pending))
    return list(dict.fromkeys(checks))


def _is_waiting_on(pull: Record, sha: str, repo: str) -> bool:
    """Tells whether `pull` requires checks of this commit: it is open, targets `repo`, and has `sha` as its head."""
    head, base = pull.get("head") or {}, pull.get("base") or {}
    source, target = (((end.get("repo") or {}).get("full_name") or repo).lower() for end in (head, base))
    is_outgoing = source == repo.lower() != target
    return bool(base) and pull.get("state") != "closed" and head.get("sha", sha).startswith(sha) and not is_outgoing


async def _required_by(reader: Reader, pull: Record) -> list[_Requirement]:
    """Returns the checks that the pull request's base requires, through rulesets or branch protection.

    Protection is read from the branch's own record, which does not need admin rights.
    """
    name = quote(pull["base"]["ref"], safe="")
    rules = await reader.if_allowed(reader.every, rules_path := f"/rules/branches/{name}") or []
    branch = await reader.if_allowed(reader.one, branch_path := f"/branches/{name}") or {}
    _warn_if_hidden(reader, rules_path)
    _warn_if_hidden(reader, branch_path)
    return [
        _Requirement(each["context"], each.get("integration_id"))
        for rule in rules
        if rule["type"] == "required_status_checks"
        for each in rule["parameters"]["required_status_checks"]
    ] + _of_protection(branch.get("protection") or {})


def _of_protection(protection: Record) -> list[_Requirement]:
    required = protection.get("required_status_checks") or {}
    if protection.get("enabled") is False or required.get("enforcement_level") == "off":
        return []
    with_apps = [_Requirement(each["context"], each.get("app_id")) for each in required.get("checks") or []]
    return with_apps or [_Requirement(name, None) for name in required.get("contexts") or []]


def _warn_if_hidden(reader: Reader, path: str) -> None:
    if reader.is_kept_from_token(path):
        reader.warn(f"A required check that has not started may be missed. {reader.refusals[path].message}")

"""Evaluates a contract, by giving each entry to the check for its clause and collecting a report."""

import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from spwn.checks import commands, files, links, repos, trees
from spwn.checks.contract import Contract, Glob, PathEntry, SourceAbsent
from spwn.checks.report import Fault, Item, Report, Unmet
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.threads import in_thread

_KINDS = {"files_exist": "file_exists", "files_absent": "file_absent"}
_BY_PATH: dict[str, Callable[[Path, Any], str]] = {
    "files_exist": files.exists,
    "files_absent": files.is_absent,
    "contains": files.contains,
    "matches": files.matches,
    "doc": files.is_finished_doc,
    "yaml": files.is_yaml,
    "json": files.is_json,
}


async def verify(contract: Contract, workspace: Workspace) -> Report:
    """Checks every entry of a contract, in the order of the clauses. An entry that fails does not stop the rest."""
    items = []

    async def add(check: Awaitable[str], kind: str, repo: str | None, **about: Any) -> None:
        item = Item(kind=kind, repo=repo or workspace.default_repo, **about)
        try:
            item.details = await check
        except (Unmet, Fault, SpwnError, OSError, ValueError) as error:
            item.ok, item.fault, item.details = False, isinstance(error, Fault | SpwnError), str(error)
        item.details = workspace.env.mask(item.details).encode(errors="replace").decode()
        items.append(item)

    for clause, entry in contract.entries():
        if isinstance(entry, PathEntry) and clause != "changed_paths_only":
            repo, path = workspace.locate(entry.repo, entry.path)
            check = in_thread(workspace.git.launcher, _check_path, workspace, clause, repo, path, entry)
            await add(check, _KINDS.get(clause, clause), repo, path=path)
    tracks_changes = contract.commands and contract.changed_paths_only is not None
    async with workspace.recording_writes_by_checks() if tracks_changes else contextlib.nullcontext():
        for command in contract.commands:
            cwd = None if command.cwd == "." else command.cwd
            await add(commands.passes(workspace, command), "command", command.repo, command=command.subject, cwd=cwd)
    for repo, allowed in allowed_paths(contract, workspace).items():
        await add(repos.changed_only(workspace, repo, allowed), "changed_paths_only", repo)
    for clean in contract.repos_clean:
        await add(repos.is_clean(workspace, clean), "repos_clean", clean.repo)
    return Report(items=items)


def allowed_paths(contract: Contract, workspace: Workspace) -> dict[str | None, list[str]]:
    """Returns the paths that the contract's `changed_paths_only` allows, by repo."""
    allowed: dict[str | None, list[str]] = {None: []} if contract.changed_paths_only == [] else {}
    for entry in contract.changed_paths_only or []:
        repo, path = workspace.locate(entry.repo, entry.path)
        allowed.setdefault(repo or workspace.default_repo, []).append(path)
    return allowed


async def note_baselines(contract: Contract, workspace: Workspace) -> None:
    """Records the state of the checkouts before the work starts, so that `verify` can tell what the work changed."""
    for repo in (None, *allowed_paths(contract, workspace)):
        await workspace.note_baseline(repo)


def _check_path(workspace: Workspace, clause: str, repo: str | None, path: str, entry: PathEntry) -> str:
    folder = workspace.folder(repo)
    leads_out = links.Escapes(folder, workspace.repos or {})
    if isinstance(entry, Glob):
        return trees.count_matches(folder, path, entry, workspace.may_read, leads_out)
    if clause != "files_absent" and leads_out(path):
        raise Unmet("it is a link, or is under one, that leads out of the repository")
    if isinstance(entry, SourceAbsent):
        return trees.is_absent_from_source(folder / path, entry, workspace.may_read)
    return _BY_PATH[clause](folder / path, entry)

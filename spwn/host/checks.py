"""`spwn.verify`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from spwn.checks import verifier
from spwn.checks.contract import Command
from spwn.checks.workspace import Workspace
from spwn.errors import SpwnError
from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.host.permissions import Permit
from spwn.models import Written
from spwn.sessions.demands import contract_from


class Check(Written):
    contract: dict[str, Any]
    cwd: str = "."


def _may_verify(permit: Permit, given: Check) -> None:
    for clause, entry in contract_from(given.contract, "spwn.verify").entries():
        folder = permit.project / given.cwd / (entry.repo or "")
        if isinstance(entry, Command):
            permit.program(entry.program or "bash", folder / entry.cwd, entry.env)
            for output in entry.regenerates:
                permit.write(folder / output)
        elif clause in ("changed_paths_only", "repos_clean"):
            permit.program("git", folder, {})
        elif clause == "glob":
            may_leave = ".." in entry.subject or re.search(r"[{,]/", entry.subject)
            permit.read_tree(Path("/") if may_leave else folder / re.split(r"[^/]*[*?\[{\\]", entry.subject)[0])
        else:
            (permit.read_tree if clause == "source_absent" else permit.read)(folder / entry.subject)


@host_call(
    "spwn.verify",
    needs=_may_verify,
    effects=lambda given: bool(given.contract.get("commands")),
    waiting=lambda given: "checks",
)
async def verify(context: Context, given: Check) -> object:
    contract, folder = contract_from(given.contract, "spwn.verify"), context.folder / given.cwd
    if not folder.is_dir():
        raise SpwnError("not-found", f"spwn.verify: there is no folder {folder}")
    git = replace(context.sessions.shared.git(context.sponsor), processes=context.processes, folder=folder)
    return (await verifier.verify(contract, Workspace(git, context.sponsor.env))).to_json()

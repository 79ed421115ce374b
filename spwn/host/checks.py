"""`spwn.verify`."""

from dataclasses import replace
from typing import Any

from spwn.checks import verifier
from spwn.checks.contract import Command
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.host.permit import Permit
from spwn.sessions.demands import contract_from


class Check(InputModel):
    contract: dict[str, Any]
    cwd: str = "."


def _may_verify(permit: Permit, given: Check) -> None:
    contract = contract_from(given.contract, "spwn.verify")
    if contract.changed_paths_only is not None or contract.repos_clean:
        permit.program("git", given.cwd, {})
    for clause, entry in contract.entries():
        folder = permit.project / given.cwd / (entry.repo or "")
        if isinstance(entry, Command):
            permit.program(entry.program or "bash", folder / entry.cwd, entry.env)
            for output in entry.regenerates:
                permit.write(folder / output)
        elif clause == "glob":
            permit.list_files()
        elif clause not in ("changed_paths_only", "repos_clean"):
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
    git = replace(context.sessions.shared.git(context.principal), launcher=context.launcher, folder=folder)
    workspace = Workspace(git, context.principal.env, may_read=context.permit.may_read if context.permit else None)
    return (await verifier.verify(contract, workspace)).to_json()

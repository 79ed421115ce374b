"""The operation behind `spwn.verify`, which checks a contract against a folder, with no agent."""

from dataclasses import replace
from typing import Annotated, Any

from spwn.api.allowance import allowance_of
from spwn.api.caller import Caller
from spwn.api.operation import operation
from spwn.api.permit import Permit
from spwn.api.session_folders import SessionFolders
from spwn.checks import verifier
from spwn.checks.contract import Command, Contract
from spwn.checks.results import ReportJson
from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder
from spwn.core.home import Home
from spwn.core.models import DescribedAs, InputModel
from spwn.runs.attempt import Attempt
from spwn.sessions.checks import contract_from
from spwn.sessions.repositories import ProjectRepositories


class Verify(InputModel):
    contract: Annotated[dict[str, Any], DescribedAs(Contract)]
    cwd: str = "."


def _may_verify(permit: Permit, params: Verify) -> None:
    contract = contract_from(params.contract, "spwn.verify")
    if contract.changed_paths_only is not None or contract.repos_clean:
        permit.program("git", params.cwd, {})
    for clause, entry in contract.entries():
        folder = permit.project / params.cwd / (entry.repo or "")
        if isinstance(entry, Command):
            permit.program(entry.program or "bash", folder / entry.cwd, entry.env)
            for output in entry.regenerates:
                permit.write(folder / output)
        elif clause == "glob":
            permit.list_files()
        elif clause not in ("changed_paths_only", "repos_clean"):
            (permit.read_tree if clause == "source_absent" else permit.read)(folder / entry.subject)


@operation(
    workflow="spwn.verify",
    needs=_may_verify,
    effects=lambda params: bool(params.contract.get("commands")),
    waiting=lambda params: "checks",
)
async def verify(
    params: Verify,
    caller: Caller,
    attempt: Attempt,
    home: Home,
    repositories: ProjectRepositories,
    folders: SessionFolders,
) -> ReportJson:
    contract, folder = contract_from(params.contract, "spwn.verify"), caller.project.dir / params.cwd
    git = replace(repositories.git(caller.principal), launcher=attempt.launcher, folder=folder)
    workspace = Workspace(git, caller.env, may_read=caller.permit.may_read if caller.permit else None)
    async with folders.in_use(caller.principal, params.cwd), allowance_of(attempt, home).contracts:
        if not is_folder(folder):
            raise SpwnError("not-found", f"spwn.verify: there is no folder {folder}")
        return (await verifier.verify(contract, workspace)).to_json()

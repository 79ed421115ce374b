"""`spwn.verify`."""

from dataclasses import replace
from typing import Any

from spwn.checks import verifier
from spwn.checks.workspace import Workspace
from spwn.errors import SpwnError
from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.models import Written
from spwn.sessions.demands import contract_from


class Check(Written):
    contract: dict[str, Any]
    cwd: str = "."


@host_call("spwn.verify", effects=lambda given: bool(given.contract.get("commands")), waiting=lambda given: "checks")
async def verify(context: Context, given: Check) -> object:
    contract, folder = contract_from(given.contract, "spwn.verify"), context.folder / given.cwd
    if not folder.is_dir():
        raise SpwnError("not-found", f"spwn.verify: there is no folder {folder}")
    git = replace(context.sessions.shared.git(context.sponsor), processes=context.processes, folder=folder)
    return (await verifier.verify(contract, Workspace(git, context.sponsor.env))).to_json()

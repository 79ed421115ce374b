"""The interface between a packet's run and the place that it works in.

That is either the person's own checkouts (`in_checkouts.py`) or a workspace's sessions (`in_sessions.py`).
"""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from spwn.agents.protocol import Tuning
from spwn.checks.contract import Contract
from spwn.checks.report import Report
from spwn.checks.verifier import verify
from spwn.checks.workspace import Workspace
from spwn.git.command import Git
from spwn.packets import control
from spwn.packets.committing import Committed, PromptWork
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.processes import Launcher
from spwn.sessions.egress import about_refusals
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.sites import ExtraMounts, Site
from spwn.store.sessions import TurnRow


class Assignment(NamedTuple):
    """What one attempt at a prompt asks of an agent, which works in `repo`."""

    prompt: Prompt
    principal: Principal
    repo: str
    text: str
    agent: str
    model: str | None
    tuning: Tuning
    channel: control.Channel | None

    @property
    def for_its_channel(self) -> ExtraMounts:
        """What a confined agent must be shown in order to run `agent-control`."""
        return ExtraMounts(folders=[self.channel.folder], env=[control.VARIABLE]) if self.channel else ExtraMounts()


class WorkArea(Protocol):
    @property
    def folders(self) -> Mapping[str, Path]:
        """The folder to work in for each repo name that a prompt can use."""

    def opened(self, repo: str) -> AbstractAsyncContextManager[Workspace]:
        """Yields the repos for contracts and baselines, with `repo` as the default."""

    async def start(self, assignment: Assignment) -> tuple[Session, TurnRow]:
        """Sends the text in a new conversation. The caller must then call `release`."""

    async def resume(self, session: Session, assignment: Assignment) -> TurnRow:
        """Has the agent carry on with a turn that was cut off."""

    async def release(self, session: Session, assignment: Assignment) -> None: ...

    async def verify(
        self, contract: Contract, workspace: Workspace, prompt: Prompt | None, session: Session | None = None
    ) -> Report:
        """Evaluates the contract of `prompt`, or of the packet. `session` is the one that has just done the work."""

    async def commit(self, git: Git, work: PromptWork, prompt: Prompt) -> Committed:
        """Commits the prompt's own changes in the checkout that `git` runs in."""


async def verify_at(
    site: Site, principal: Principal, scope: Launcher, contract: Contract, workspace: Workspace
) -> Report:
    """Evaluates a contract, with its commands run at `site`."""
    async with site.visit(principal, scope) as visit:
        git = replace(workspace.git, launcher=visit.launcher, env=visit.env.for_child())
        report = await verify(contract, replace(workspace, git=git, env=visit.env))
        for item in (each for each in report.items if each.command and not each.ok):
            item.details += about_refusals(visit.refused_hosts)
        return report


def own_folder_to_read(packet: Packet) -> list[Path]:
    """Returns the parts of the packet's folder that a sandbox may read, when the agent does not work there.

    If the folder holds a checkout, it is shown only if a contract names it, and then without the checkout or dotfiles.
    """
    root, repos = packet.root, packet.manifest.repos.values()
    if "packet" in packet.worked_in or root in repos:
        return []
    if not ((root / ".git").exists() or any(repo.is_relative_to(root) for repo in repos)):
        return [root]
    if not any(
        "packet" in each.named_repos for each in (packet.completion, *(each.contract for each in packet.prompts))
    ):
        return []
    plain = (each for each in root.iterdir() if not (each.name.startswith(".") or each.is_symlink()))
    return sorted(each for each in plain if not any(repo.is_relative_to(each) for repo in repos))

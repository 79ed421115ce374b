"""Runs a packet in the person's own checkouts. Each attempt is a headless session there.

Agents and contracts' commands are confined where they can be. A commit never is, as it writes to the person's `.git`.
"""

import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from pathlib import Path

from spwn.checks.contract import Contract
from spwn.checks.report import Report
from spwn.checks.verifier import verify
from spwn.checks.workspace import STATE_FOLDER, Workspace
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import PACKET_MANIFEST
from spwn.git.command import Git
from spwn.packets.agents import PacketAgents
from spwn.packets.committing import Committed, PromptWork, commit_in_checkout, may_run_hooks
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.selection import RunOptions
from spwn.packets.work_area import Assignment, own_folder_to_read, verify_at
from spwn.sessions.confining import Confinement
from spwn.sessions.manager import Sessions
from spwn.sessions.session import Session
from spwn.sessions.session_options import Headless, NewSession
from spwn.sessions.sites import ExtraMounts
from spwn.store.sessions import TurnRow


def checkouts(folders: dict[str, Path], repo: str, git: Git, env: Environment) -> Workspace:
    """Returns the person's checkouts for a contract, with `repo` as the default. Their git is never confined."""
    return Workspace(
        replace(git, folder=folders[repo]), env, folders, repo, git_at=lambda top: replace(git, folder=top)
    )


class InCheckouts:
    def __init__(
        self,
        packet: Packet,
        options: RunOptions,
        agents: PacketAgents,
        git: Git,
        sessions: Sessions,
        confinement: Confinement,
        *,
        signs: bool,
    ) -> None:
        self.folders = packet.manifest.folders
        self._packet = packet
        self._options = options
        self._agents = agents
        self._principal = agents.principal
        self._git = git
        self._sessions = sessions
        self._confinement = confinement
        self._signs = signs
        self._has_warned = False

    @contextlib.asynccontextmanager
    async def opened(self, repo: str) -> AsyncIterator[Workspace]:
        yield checkouts(self.folders, repo, self._git, self._principal.env)

    async def start(self, assignment: Assignment) -> tuple[Session, TurnRow]:
        prompt = assignment.prompt
        if not self._has_warned and await self._decide(prompt) is not None and (why := await self._about_hooks(prompt)):
            self._has_warned = True
            self._principal.log("warn", f"the agent is confined, but {why}")
        options = NewSession(
            title=f"{prompt.id} {prompt.name}",
            prompt=assignment.text,
            agent=assignment.agent,
            model=assignment.model,
            permission_mode=prompt.options.permission_mode,
            confine=self._options.confine,
        )
        repos, channel = self._beside(self._packet.targets_of(prompt), prompt.contract), assignment.for_its_channel
        beside = repos._replace(folders=[*repos.folders, *channel.folders], env=channel.env)
        headless = Headless(
            self.folders[assignment.repo],
            tuning=assignment.tuning,
            beside=beside,
            obstacle=await self._obstacle(prompt),
        )
        session = await self._sessions.start_headless(assignment.principal, options, headless)
        assert session.last_turn
        return session, session.last_turn

    async def resume(self, session: Session, assignment: Assignment) -> TurnRow:
        return await session.send(assignment.principal, assignment.text, was_cut_off=True)

    async def release(self, session: Session, assignment: Assignment) -> None:
        await self._sessions.retire(session, assignment.principal)

    async def verify(
        self, contract: Contract, workspace: Workspace, prompt: Prompt | None, session: Session | None = None
    ) -> Report:
        principal, scope = self._principal, self._git.launcher
        if session:
            return await verify_at(session.worktree.site, principal, scope, contract, workspace)
        for each in ([prompt] if prompt else self._packet.prompts) if contract.commands else []:
            if (confine := await self._decide(each)) is not None:
                agent, folder = self._agents.id_for(each), workspace.git.folder
                async with self._confinement.site_for_checks(principal, agent, folder, confine) as site:
                    await site.show(self._beside(self._packet.targets_of(each), contract))
                    return await verify_at(site, principal, scope, contract, workspace)
        return await verify(contract, workspace)

    async def commit(self, git: Git, work: PromptWork, prompt: Prompt) -> Committed:
        secrets = {**self._principal.env.masks, **self._principal.env.distinctive_masks}
        return await commit_in_checkout(git, work, prompt.commit, secrets, sign=self._signs)

    async def _obstacle(self, prompt: Prompt) -> str | None:
        """Returns why a prompt cannot be confined here.

        Git's hooks count only if confinement was explicitly required.
        """
        if prompt.contract.repos_clean:
            return f"under repos_clean, the agent of prompt {prompt.id} must commit in your checkout: use --workspace"
        return await self._about_hooks(prompt) if self._options.confine or self._confinement.is_required else None

    async def _about_hooks(self, prompt: Prompt) -> str | None:
        for name in self._packet.targets_of(prompt) if self._options.commit else []:
            with contextlib.suppress(SpwnError):  # the commit will say what is wrong with the repo
                if await may_run_hooks(replace(self._git, folder=self.folders[name])):
                    return (
                        f"the git hooks of {name} run as you, on what the agent wrote: use --workspace or --no-commit"
                    )
        return None

    async def _decide(self, prompt: Prompt) -> dict[str, list[str]] | None:
        """Returns how the prompt's agent would be confined, or None if it would not be."""
        if not (agent := self._agents.real_one_for(prompt)):
            return None
        return await self._confinement.decide(
            self._principal,
            agent,
            self._options.confine,
            None,
            has_worktree=False,
            obstacle=await self._obstacle(prompt),
        )

    def _beside(self, targets: Iterable[str], contract: Contract) -> ExtraMounts:
        """Returns the other folders that the prompt's sandbox needs.

        The packet's own files are read-only even inside a target, since they say what the next run does.
        """
        packet, names = self._packet, dict.fromkeys([*targets, *sorted(contract.named_repos - {"packet"})])
        own = (packet.root / name for name in (PACKET_MANIFEST, packet.manifest.settings.prompt_dir, STATE_FOLDER))
        folders = [folder for name in names if (folder := self.folders[name]).is_dir() and folder.resolve() == folder]
        is_in_a_target = any(map(packet.root.is_relative_to, folders))
        kept = [each for each in own if each != packet.root]
        return ExtraMounts(folders=folders, read=kept if is_in_a_target else own_folder_to_read(packet))

"""`spwn doctor`: tries the things that a workflow will need, and spends nothing in doing so."""

import asyncio
import contextlib
import os
import re
import sqlite3
import tempfile
from collections.abc import Awaitable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from spwn.agents.confined import as_started, why_not_confinable
from spwn.agents.connection import AgentConnection
from spwn.agents.definitions import SIMULATED, Agents
from spwn.agents.setup import Setup
from spwn.api.caller import Person
from spwn.api.operation import operation
from spwn.cluster.lazy import LazyCluster
from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.core.project_config import ProjectConfig
from spwn.core.waiting import deadline
from spwn.git import bases
from spwn.git.command import Git
from spwn.github.client import GitHub
from spwn.github.transport import GitHubTransport
from spwn.hooks.runner import Hooks
from spwn.notify.sender import Address, Sender, addresses_in
from spwn.processes import Launcher
from spwn.runs.environments import Environments
from spwn.runs.projects import Projects
from spwn.sessions.agent import READY_SECONDS
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.confining import Confinement
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories

Verdict = Literal["ok", "warn", "fail"]
Finding = tuple[Verdict, str]

_GITHUB_SECONDS = 10
_OLDEST_GIT = (2, 38)


class DoctorCheck(TypedDict):
    name: str
    status: Verdict
    detail: str


class Diagnosis(TypedDict):
    ok: bool
    checks: list[DoctorCheck]


@operation(http="GET /doctor")
async def examine(
    caller: Person,
    home: Home,
    settings: Settings,
    projects: Projects,
    environments: Environments,
    repositories: ProjectRepositories,
    hooks: Hooks,
    catalog: AgentCatalog,
    launcher: Launcher,
    github: GitHubTransport,
    confinement: Confinement,
    sender: Sender,
    cluster: LazyCluster,
) -> Diagnosis:
    """Checks the settings, git, the agents, confinement, the cluster and the GitHub token."""
    checks = {"settings": await _check(_settings(settings, home))}
    env = environments.build(caller.project_id, caller.variables)
    try:
        project = caller.project
        here = _project(Principal(project, env, lambda level, text: None), projects, repositories, hooks)
    except SpwnError as error:
        project, here = Project.at(home.path), _say(("warn", error.message))
    agents = catalog.available(project, env)
    pending = {
        "git": _git(Git(launcher, home.path, env.for_child(), 10)),
        "SQLite": _say(("ok", sqlite3.sqlite_version)),  # the store refuses to open on one that is too old
        "project": here,
        "default agent": _default_agent(agents),
        **{f"agent {name}": _agent(launcher, env, agents, name) for name in agents.ids if name != SIMULATED},
        "confinement": _confinement(confinement, Principal(project, env, lambda level, text: None), agents, settings),
        "GitHub": _github(GitHub(github, env, lambda text: None)),
    }
    if addresses := addresses_in(settings.current):
        pending["notifications"] = _notifications(sender, addresses)
    if settings.current.cluster.address:
        pending["cluster"] = _cluster(cluster, env, agents, project)
    checks |= zip(pending, await asyncio.gather(*map(_check, pending.values())), strict=True)
    found = [DoctorCheck(name=name, status=status, detail=env.mask(said)) for name, (status, said) in checks.items()]
    return {"ok": all(status != "fail" for status, _ in checks.values()), "checks": found}


async def _check(check: Awaitable[Finding]) -> Finding:
    try:
        return await check
    except SpwnError as error:
        return "fail", error.message


async def _say(finding: Finding) -> Finding:
    return finding


async def _settings(settings: Settings, home: Home) -> Finding:
    settings.reload()
    return "ok", str(home.config) if home.config.exists() else "the defaults"


async def _notifications(sender: Sender, addresses: list[Address]) -> Finding:
    for address in addresses:
        try:
            await sender.check(address)
        except SpwnError as error:
            return "fail", f"{address.name} of [notify]: {error.message}"
    return "ok", f"they go to {', '.join(each.name for each in addresses)}. `spwn notify test` sends one"


async def _cluster(cluster: LazyCluster, env: Environment, agents: Agents, project: Project) -> Finding:
    """Says of each node whether it can take a turn of the default agent."""
    said, able = [], 0
    for member, link, problem in await cluster.get().survey(env):
        try:
            if link and not problem:
                await link.channel.call("find_agent", agents.choose(None), project.dir)
        except SpwnError as error:
            problem = error.message
        slots = f"{member.slots} slot{'s' * (member.slots != 1)}"
        said.append(f"{member.name}: {problem or slots}")
        able += not problem
    verdict: Verdict = "fail" if not able else "ok" if able == len(said) else "warn"
    return verdict, "; ".join(said) or "no machine has joined it: `spwn cluster start` prints how to"


async def _git(git: Git) -> Finding:
    version = await git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return "fail", f"{version} is too old: spwn needs {'.'.join(map(str, _OLDEST_GIT))} or newer"
    return "ok", version


async def _project(
    principal: Principal, projects: Projects, repositories: ProjectRepositories, hooks: Hooks
) -> Finding:
    await bases.resolve(git := (await repositories.open(principal)).git, None)
    if not projects.is_allowed(principal.project):
        return "warn", f"{principal.project.dir} is not allowed yet: run `spwn allow`"
    if misnamed := hooks.never_run(principal.project):
        return "warn", " ".join(misnamed)
    ProjectConfig.read(principal.project.dir / ".spwn")
    if not hooks.scripts(principal.project, "session-created") and (theirs := await _post_checkout(git)):
        advice = "put what a new worktree needs in the hook .spwn/hooks/session-created.sh"
        return "warn", f"spwn runs none of git's hooks, so {theirs} does not set its worktrees up: {advice}"
    return "ok", str(principal.project.dir)


async def _post_checkout(git: Git) -> str | None:
    """Names the repository's own post-checkout hook, unless it is only Git LFS's, whose filter does that work."""
    git = replace(git, runs_hooks=True)
    file = git.folder / await git("rev-parse", "--git-path", "hooks/post-checkout")
    if os.access(file, os.X_OK) and any(map(_sets_something_up, file.read_text(errors="replace").splitlines())):
        return str(file)
    configured = await git.attempt("config", "--get-regexp", r"^hook\..*\.event$", "^post-checkout$")
    return "the post-checkout hook in git's configuration" if configured.code == 0 else None


def _sets_something_up(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#") and "lfs" not in line


async def _default_agent(agents: Agents) -> Finding:
    return "ok", agents.choose(None).id


async def _confinement(confinement: Confinement, principal: Principal, agents: Agents, settings: Settings) -> Finding:
    """Says whether the default agent's sessions will be confined, and if not, all that stands in the way."""
    wanted, name = settings.current.confine, "an agent"
    reasons: list[str] = []
    # The check of the default agent reports this error.
    with contextlib.suppress(SpwnError):
        name = (agent := agents.choose(None)).name
        reasons += filter(None, [why_not_confinable(agent, principal.env)])
    reasons += filter(None, [await confinement.why_unable(principal)])
    if reasons:
        verb = "cannot be made, as always is set" if wanted.always else "will not be confined"
        return "fail" if wanted.always else "warn", f"sessions of {name} {verb}: {'. Also, '.join(reasons)}"
    if wanted.max_processes and os.getuid() == 0:
        return (
            "warn",
            f"sessions of {name} will be confined, but max_processes cannot bound those of root",
        )
    return "ok", f"sessions of {name} will be confined"


async def _agent(launcher: Launcher, env: Environment, agents: Agents, name: str) -> Finding:
    """Checks an agent by opening a conversation in an empty folder. It sends no prompt, so it costs nothing."""
    agent = agents.get(name)
    if not agent.installed:
        return "warn", f"not installed: {agent.how_to_install}"

    async def refuse(_: object) -> None:
        return None

    connection = AgentConnection(Setup(as_started(agent, env, None)), launcher, lambda update: None, refuse)
    with tempfile.TemporaryDirectory() as folder:
        try:
            async with deadline(READY_SECONDS, f"{agent.name} was not ready"):
                await connection.start(Path(folder), env.for_child())
                await connection.open(Path(folder))
            if await connection.is_logged_out():
                return "fail", f"{agent.name} is not logged in: {agent.how_to_log_in}"
        finally:
            await connection.close()
    return "ok", f"{agent.name} starts and opens a conversation"


async def _github(github: GitHub) -> Finding:
    try:
        token = await github.token()
        async with deadline(_GITHUB_SECONDS, "GitHub did not answer, or its rate limit did not end,"):
            # This request does not count against the rate limit, and works with every kind of token.
            await github.rest("GET", "/rate_limit")
    except SpwnError as error:
        if error.details.get("status") != 404:  # an Enterprise server with no rate limits
            return "fail" if error.code == "invalid" or error.details.get("status") == 401 else "warn", error.message
    return "ok", f"{github.server.api} accepts the token from {token.source}"

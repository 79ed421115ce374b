"""Finds the protected paths that a landing would change, which need a person's consent.

A path is protected if changing it can run code or steer an agent with nobody asking: hooks, workflows, agents'
settings. So is a change to a package manager's settings that names a new registry, since sandboxes may then reach it.
"""

import asyncio
import posixpath
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from spwn.core.errors import some_of
from spwn.core.project_config import ProjectConfig, matching
from spwn.git import comparing, listing
from spwn.git.command import Git
from spwn.store.sessions import SessionRow

_AGENTS_SETTINGS = (".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".mcp.json")
_PROTECTED = (".spwn", *_AGENTS_SETTINGS, ".envrc", ".gitmodules", ".husky", "**/.github/workflows", "node_modules")
_MAY_NAME_REGISTRIES = re.compile(
    r"\.npmrc|\.yarnrc(\.yml)?|requirements[^/]*\.txt|(pyproject|uv)\.toml|\.cargo(/config(\.toml)?)?"
)


def may_be_protected(paths: Collection[str], row: SessionRow, config: ProjectConfig) -> bool:
    """A quick test by name alone, before `Protection` is asked."""
    return bool(_protected_by_name(paths, row, config) or _naming_registries(paths, row))


def _naming_registries(paths: Collection[str], row: SessionRow) -> dict[str, str]:
    """Returns those of `paths` in which spwn looks for registries, each with its name in the project's folder."""
    folder = posixpath.join(row.subfolder, "")
    names = {path: path.removeprefix(folder) for path in paths if path.startswith(folder)}
    return {path: name for path, name in names.items() if _MAY_NAME_REGISTRIES.fullmatch(name)}


def _protected_by_name(paths: Collection[str], row: SessionRow, config: ProjectConfig) -> set[str]:
    """Returns those of `paths` that match a protected pattern. Symlinks' targets are left to `Protection`."""
    made_a_link = (path for path in paths if posixpath.basename(path).lower() == ".github")
    return {*matching(paths, _PROTECTED), *matching(paths, config.protect, row.subfolder), *made_a_link}


def why_protected(row: SessionRow, paths: list[str]) -> str:
    advice = f"they land only by a person's own `spwn session merge` or `spwn session ready {row.short_id}`"
    return f"it changes protected paths ({some_of(paths)}): {advice}"


class Protection:
    """Checks the steps of one landing, in their order."""

    def __init__(self, git: Git, config: ProjectConfig) -> None:
        self._git = git
        self._config = config
        self._targets: tuple[str, ...] | None = None
        """The targets of protected symlinks. Finding them lists the whole base, so they are cached between steps."""

    async def lacking_consent(self, row: SessionRow, base: str, result: str) -> list[str]:
        """Returns the protected paths that moving the base to `result` would change without a person's consent.

        A person consents to a commit. Whatever that commit would bring to the current base may land, so a clean sync
        keeps the consent.
        """
        git, config = self._git, self._config
        # Changes that came with a fetched base are the upstream's, not the session's.
        before = (await comparing.preview(git, base, row.upstream_commit)).tree if row.upstream_commit else base
        changed = await listing.differing(git, before, result)
        protected = _protected_by_name(changed, row, config)
        for path, name in _naming_registries(changed, row).items():
            protected |= {path} if await _adds_a_registry(git, before, result, path, name) else set()
        if self._targets is None:
            self._targets = await _link_targets(git, base, row.subfolder, config)
        protected |= {path for path in changed if f"{path}/".startswith(self._targets)}
        if protected or row.upstream_commit or not _folders_above(config, row.subfolder).isdisjoint(changed):
            self._targets = None
        protected -= set(matching(protected, config.unprotect, row.subfolder))
        if protected and row.consent_commit and await git.commit_of(row.consent_commit):
            agreed = (await comparing.preview(git, base, row.consent_commit)).tree
            protected &= set(await listing.differing(git, agreed, result))
        return sorted(protected)


async def _adds_a_registry(git: Git, before: str, after: str, path: str, name: str) -> bool:
    """A symlink counts as doing so, since the file that it leads to could then be changed freely."""
    from spwn.confinement.registries.managers import hosts_added

    old, new = [(await listing.in_commit(git, tree, path, from_top=True)).get(path) for tree in (before, after)]
    if not new or new.mode == listing.SYMLINK:
        return bool(new)
    contents = [(await git.attempt("cat-file", "blob", each.id)).stdout if each else b"" for each in (old, new)]
    return bool(await asyncio.to_thread(hosts_added, name, *contents))


def _folders_above(config: ProjectConfig, subfolder: str) -> set[str]:
    """Returns the parent folders of the project's `protect` patterns. A symlink at `ci` also decides `ci/check.sh`."""
    return {str(folder) for each in config.protect for folder in PurePosixPath(subfolder, each.lstrip("/")).parents}


async def _link_targets(git: Git, base: str, subfolder: str, config: ProjectConfig) -> tuple[str, ...]:
    """Returns the base's protected symlinks and their targets, each with a trailing slash.

    A target is protected too.
    """
    files = await listing.in_commit(git, base, from_top=True)
    links = {path: version.id for path, version in files.items() if version.mode == listing.SYMLINK}
    above = _folders_above(config, subfolder)
    pending = {*matching(links, _PROTECTED), *matching(links, config.protect, subfolder), *(above & links.keys())}
    targets: list[str] = []
    while pending:
        written = await git("cat-file", "blob", links.pop(path := pending.pop()))
        targets += [f"{path}/", posixpath.normpath(posixpath.join(posixpath.dirname(path), written)) + "/"]
        pending |= {each for each in links if f"{each}/".startswith(targets[-1])}
    return tuple(targets)

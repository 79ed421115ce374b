"""Frees disk space by removing an idle session's folder, and makes the folder again when it is next needed.

What the folder has beyond its branch is saved as a shelf (see `git/shelf.py`). A session counts as shelved while its
shelf has a record and it has no complete worktree. A crash at any step loses nothing: the shelf is complete before the
folder is removed, by one rename, and the record is deleted only once the new folder is complete.
"""

import asyncio
import contextlib
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.core.waiting import Signal, now, shielded
from spwn.git import shelf as shelves
from spwn.git.linking import link_tree
from spwn.git.rescue import is_known_to_git
from spwn.git.shelf import Shelf, Survey
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.setting_up import WorktreeSetup
from spwn.sessions.worktree import Shelved, Worktree
from spwn.store.sessions import SessionRow

TRASH_PREFIX = "trash-"
"""Starts the name of a former worktree that is being deleted. It holds no unsaved work."""
ASIDE_REFS = "refs/spwn/aside/"
"""Refs under this prefix and a session's short id keep the commits of its shelf that no branch has."""
_MAKING = "making"
"""A file on the shelf which says that the worktree is still being made again."""


class Shelving:
    """Shelves one session in `folder`. Work that needs the worktree must hold `in_use`, `looking` or its lock."""

    def __init__(self, row: SessionRow, worktree: Worktree, repositories: ProjectRepositories, folder: Path) -> None:
        self.folder = folder
        self.users = 0
        self.released = Signal()
        self._row = row
        self._worktree = worktree
        self._repositories = repositories
        self._moving = asyncio.Lock()
        """Held while the worktree is being removed or made again."""

    @property
    def is_shelved(self) -> bool:
        has_record = (self.folder / shelves.RECORD).exists()
        return has_record and (self._making.exists() or not (self._worktree.path / ".git").exists())

    @property
    def shelf(self) -> Shelf | None:
        return Shelf.read(self.folder) if self.is_shelved else None

    @contextlib.asynccontextmanager
    async def looking(self, principal: Principal) -> AsyncIterator[None]:
        """Keeps the folder from being shelved.

        A shelved one is made again only if it has work that its branch lacks.
        """
        with self._counted():
            async with self._moving:
                if (shelf := self.shelf) and (self._worktree.exists or not shelf.is_clean):
                    await self._make_again(principal, shelf)
            yield

    @contextlib.asynccontextmanager
    async def in_use(self, principal: Principal) -> AsyncIterator[None]:
        with self._counted():
            await self.bring_back(principal)
            yield

    async def bring_back(self, principal: Principal) -> None:
        """Makes the folder again if it is shelved. Either way, the session's idle time starts afresh."""
        async with self._moving:
            if shelf := self.shelf:
                await self._make_again(principal, shelf)
        if self._row.branch:
            with contextlib.suppress(OSError):  # an operation that needs a missing folder reports that itself
                os.utime(self._worktree.path, (now(), now()))

    async def survey(self, principal: Principal, *, reads_files: bool = True) -> Survey:
        worktree = self._worktree
        if not is_known_to_git(worktree.path):
            raise SpwnError("git", f"git no longer knows its folder, {worktree.path}")
        async with worktree.site.visit(principal) as visit:
            scanner = worktree.screening.scanner(principal) if reads_files else None
            return await shelves.survey(visit.git, worktree.branch, scanner, await worktree.site.side_work(visit))

    async def copy_to(self, principal: Principal, folder: Path) -> Shelf:
        """Writes a shelf with the session's work as it now is, and disturbs nothing that runs in the worktree."""
        with self._counted():
            async with self._moving:
                if shelf := self.shelf:
                    await asyncio.to_thread(link_tree, self.folder.parent, self.folder.name, folder, [folder / _MAKING])
                    # A landing can move a shelved session's branch.
                    shelf.head = await self._tip(principal) or shelf.head
                    await asyncio.to_thread(shelf.write, folder)
                    return shelf
            shelf = (await self.survey(principal, reads_files=False)).shelf
            await self._fill(principal, shelf, folder)
            return shelf

    async def put_away(self, principal: Principal, shelf: Shelf, is_untouched: Callable[[Path], bool]) -> bool:
        """Shelves the folder unless it is in use, and returns whether it did. The caller holds the worktree's lock.

        `is_untouched` is called after the folder has been renamed away, and says whether it is still as it was
        surveyed.
        """
        async with self._moving:
            if self.users:
                return False
            await asyncio.to_thread(remove_tree, self.folder)
            try:
                await self._fill(principal, shelf, self.folder)
                await self._worktree.site.stop()
                return await shielded(self._remove_folder(principal, shelf, is_untouched))
            finally:
                if not self.is_shelved:
                    await shielded(self._remove_shelf())

    async def empty_into(self, principal: Principal, recovered: Path) -> Shelved | None:
        """Copies the files of a shelved session that is being deleted to `recovered`, and returns what the
        shelf held.
        """
        if not (shelf := self.shelf):
            return None
        for path in shelf.kept:
            await asyncio.to_thread(link_tree, self.folder / shelves.FILES, path, recovered / path)
        return Shelved([await self._tip(principal) or shelf.head, *shelf.aside], shelf.kept)

    async def remove(self) -> None:
        """Removes the shelf of a session that is being deleted, so that its folder is not made again."""
        async with self._moving:
            await self._remove_shelf()

    async def _remove_shelf(self) -> None:
        (self.folder / shelves.RECORD).unlink(missing_ok=True)
        await asyncio.to_thread(remove_tree, self.folder)

    @property
    def _making(self) -> Path:
        return self.folder / _MAKING

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        self.users += 1
        try:
            yield
        finally:
            self.users -= 1
            self.released.notify()

    async def _tip(self, principal: Principal) -> str | None:
        return await self._repositories.git(principal).commit_of(f"refs/heads/{self._worktree.branch}")

    async def _fill(self, principal: Principal, shelf: Shelf, folder: Path) -> None:
        async with self._worktree.site.visit(principal) as visit:
            await shelves.fill(visit.git, shelf, folder)
        await asyncio.to_thread(shelf.write, folder)

    async def _remove_folder(self, principal: Principal, shelf: Shelf, is_untouched: Callable[[Path], bool]) -> bool:
        path, repository = self._worktree.path, await self._repositories.open(principal)
        trash = path.with_name(f"{TRASH_PREFIX}{secrets.token_hex(4)}")
        for commit in shelf.aside:
            await repository.git("update-ref", f"{ASIDE_REFS}{self._row.short_id}/{commit}", commit)
        async with repository.locks.landing:  # the branch may be another session's base
            if await self._tip(principal) != shelf.head:
                return False
            path.rename(trash)
            is_as_surveyed = False
            try:
                is_as_surveyed = await asyncio.to_thread(is_untouched, trash)
            finally:
                if not is_as_surveyed:
                    trash.rename(path)
            if not is_as_surveyed:
                return False
            await repository.forget_worktree(path)
        await self._worktree.site.drop_caches()
        await asyncio.to_thread(remove_tree, trash)
        return True

    async def _make_again(self, principal: Principal, shelf: Shelf) -> None:
        row, worktree = self._row, self._worktree
        try:
            self._set_aside_what_is_there(principal)
            self._making.touch()
            try:
                await WorktreeSetup(row, worktree, self._repositories, principal).again(shelf, self.folder)
            except BaseException:
                await shielded(self._undo(principal))
                raise
            await shielded(self._remove_shelf())
        except (SpwnError, OSError) as error:
            code = error.code if isinstance(error, SpwnError) else "store"
            raise SpwnError(code, f"the folder of session {row.short_id} could not be made again: {error}") from None

    def _set_aside_what_is_there(self, principal: Principal) -> None:
        """Moves anything at the worktree's path to the recovery folder, since someone may have worked in it."""
        worktree = self._worktree
        if worktree.exists and any(worktree.path.iterdir()):
            aside = worktree.recovered.with_name(f"{self._row.short_id}-{secrets.token_hex(4)}")
            aside.parent.mkdir(exist_ok=True)
            shutil.move(worktree.path, aside)
            if (aside / ".git").is_file():
                (aside / ".git").unlink()
            principal.log("warn", f"session {self._row.short_id}: what was in its folder has been moved to {aside}")

    async def _undo(self, principal: Principal) -> None:
        await self._worktree.background.end()
        await self._worktree.site.stop()
        await asyncio.to_thread(remove_tree, self._worktree.path)
        with contextlib.suppress(SpwnError):  # the same error may be why the folder could not be made
            await (await self._repositories.open(principal)).forget_worktree(self._worktree.path)

"""Restores a backup into an empty home, all or nothing.

Everything is unpacked, checked and prepared in `home.scratch`. Only then are files moved into place and refs created.
The store is filled last, in one transaction, and a failure rolls back the rest. If the process is killed, the store is
still empty, and a second restore accepts the identical files that the first has left.
"""

import asyncio
import contextlib
import json
import os
import re
import shlex
import sqlite3
import threading
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from spwn.checks.workspace import STATE_FOLDER
from spwn.core.checkouts import Checkout, identity_of
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file, write_atomically
from spwn.core.home import Home
from spwn.core.project import PACKET_MANIFEST
from spwn.core.waiting import shielded
from spwn.git import shelf as shelves
from spwn.git.command import Git
from spwn.git.shelf import Shelf
from spwn.packets.workspaces import NamedWorkspace
from spwn.sessions.repositories import ProjectRepositories
from spwn.store import Store
from spwn.store.copies import StoreCopy
from spwn.store.inbox import MACHINE
from spwn.store.projects import ProjectRow
from spwn.store.sessions import SessionRow
from spwn.upkeep import archive, notices, packs
from spwn.upkeep.branches import Branches
from spwn.upkeep.file_moves import FileMoves
from spwn.upkeep.manifest import CONFIG, MANIFEST, PROJECT_ID, SHORT_ID, STORE, Manifest, SavedProject
from spwn.upkeep.path_map import PathMap
from spwn.upkeep.results import Progress, Restored
from spwn.upkeep.threads import in_thread_unless_cancelled


@dataclass
class Restore:
    home: Home
    store: Store
    repositories: ProjectRepositories
    env: Environment
    progress: Progress
    file: Path
    on_filled: Callable[[], None]
    """Called once the store has been filled, even if the caller has been cancelled."""
    _moves: FileMoves = field(default_factory=FileMoves)
    _branches: dict[Path, Branches] = field(default_factory=dict)
    """The refs to create in each repository, by its git folder."""
    _found: list[ProjectRow] = field(default_factory=list)
    """The projects that have a folder here."""
    _shelves: dict[str, Shelf] = field(default_factory=dict)
    _notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The notes for the user, by project id."""

    async def fill(self, moved: Mapping[str, str | None]) -> Restored:
        scratch = self.home.scratch
        if not self.file.is_file():
            advice = "give one that `spwn backup` wrote. A deleted session is brought back by `spwn session restore`"
            raise SpwnError("not-found", f"there is no file {self.file}: {advice}")
        if not self.store.upkeep.is_empty:
            raise self._not_empty()
        try:
            self.progress(f"reading {self.file}")
            cancelled = threading.Event()
            await in_thread_unless_cancelled(cancelled, lambda: archive.unpack(self.file, scratch, cancelled))
            with self._finding_damage():
                manifest = Manifest.model_validate(json.loads((scratch / MANIFEST).read_bytes()))
                (scratch / STORE).stat()
            with contextlib.closing(StoreCopy(scratch / STORE)) as copy:
                return await self._fill_from(copy, manifest, moved)
        except OSError as error:
            raise SpwnError("store", f"nothing was restored: {error}") from None

    async def _fill_from(self, copy: StoreCopy, manifest: Manifest, moved: Mapping[str, str | None]) -> Restored:
        self.progress("checking the store")
        projects, sessions = await shielded(asyncio.to_thread(self._read, copy, manifest))
        folders = [row.dir for row in projects]
        paths = PathMap(moved, [*folders, *manifest.packets], (manifest.home, self.home.path))
        for row in projects:
            self.progress(f"checking {paths.of(row.dir)}")
            own = [each for each in sessions if each.project == row.id]
            await self._plan_project(row, manifest.projects[row.id], own, copy, paths)
        with self._finding_damage():
            config = self._plan_files(manifest, paths)
            self._note_what_is_missing(manifest)
            await shielded(asyncio.to_thread(self._prepare_the_store, copy, projects, sessions, paths))
        self.progress("putting everything in place")
        await shielded(self._apply(copy, config))
        where = {row.id: str(row.dir) for row in self._found}
        with_files = [row for row in sessions if (shelf := self._shelves.get(row.id)) and (shelf.kept or shelf.merging)]
        names = {row.id: f"{row.dir}: " for row in projects}
        return {
            "projects": len(projects),
            "sessions": len(sessions),
            "withFiles": [{"id": row.id, "project": where[row.project]} for row in with_files if row.project in where],
            "notes": [names.get(project, "") + note for project, notes in self._notes.items() for note in notes],
            "pid": os.getpid(),
        }

    def _read(self, copy: StoreCopy, manifest: Manifest) -> tuple[list[ProjectRow], list[SessionRow]]:
        """Reads and validates the backup's projects and sessions. It blocks.

        Their ids become the names of folders that spwn later removes, so an id of any other form is refused.
        """
        with self._finding_damage():
            if copy.is_from_a_newer_release:
                raise archive.too_new(self.file, "its store is of a later kind")
            copy.bring_up_to_date()
            copy.hold_everything()
            projects, sessions = copy.projects(), copy.sessions()
            for project in projects:
                if not (
                    re.fullmatch(PROJECT_ID, project.id)
                    and project.id in manifest.projects
                    and project.dir.is_absolute()
                ):
                    raise ValueError(f"{project.id!r} is no project of its own")
            for row in sessions:
                if not (
                    re.fullmatch(SHORT_ID, row.short_id)
                    and row.project in manifest.projects
                    and _is_within(row.subfolder)
                ):
                    raise ValueError(f"{row.id!r} is no session of its own")
                if (
                    row.branch
                    and ((folder := self.home.scratch / "home/shelves" / row.short_id) / shelves.RECORD).exists()
                ):
                    self._shelves[row.id] = Shelf.parse((folder / shelves.RECORD).read_bytes())
            return projects, sessions

    async def _plan_project(
        self, row: ProjectRow, saved: SavedProject, sessions: list[SessionRow], copy: StoreCopy, paths: PathMap
    ) -> None:
        old, folder, held, notes = row.dir, paths.of(row.dir), copy.held_in(row.id), self._notes[row.id]
        if not saved.was_there:
            return
        if paths.is_left_out(old) or not folder.is_dir() or (saved.repository and not Checkout.around(folder)):
            if not paths.is_left_out(old) and (saved.repository or any(held)):
                typed = shlex.quote(f"{old}=")
                advice = f"say where it is with --project {typed}FOLDER, or go on without it with --project {typed}"
                raise SpwnError("not-found", f"there is no repository in {folder}, so nothing was changed: {advice}")
            row.allowed = False
            self._notes[MACHINE].append(
                f"The project {old} is missing. Its commits are only in the backup."
                if saved.repository
                else f"The project {old} is missing."
            )
            return
        if any(other.dir == folder for other in self._found):
            raise SpwnError("invalid", f"two projects cannot both be in {folder}: give each its own --project")
        if saved.repository:
            notes += await self._plan_repository(row, saved, sessions, self.repositories.git_in(folder, self.env))
        if row.allowed and not (saved.repository or paths.is_given(old) or identity_of(folder) == row.identity):
            row.allowed = False
            notes.append("This may be another repository than the one that was allowed: `spwn allow` allows it.")
        row.dir = folder
        self._found.append(row)
        notes += [*notices.about_held(held), *notices.about_sessions(sessions)]

    async def _plan_repository(
        self, row: ProjectRow, saved: SavedProject, sessions: list[SessionRow], git: Git
    ) -> list[str]:
        assert saved.repository
        repository, folder = await self.repositories.open_at(git), self.home.scratch / "projects" / row.id
        shelved = [(each, self._shelves[each.id]) for each in sessions if each.id in self._shelves]
        try:
            await packs.unpack(repository, saved.repository, folder)
        except SpwnError as error:
            raise SpwnError(error.code, f"nothing was changed, since {error}") from None
        self._moves.add(folder / "git", repository.common_dir)
        branches = self._branches.setdefault(repository.common_dir, Branches(repository))
        return [*await branches.plan_sessions(shelved), *await branches.plan_refs(saved.repository)]

    def _plan_files(self, manifest: Manifest, paths: PathMap) -> dict[str, object] | None:
        """Plans the moves of the home's and the packets' files. Returns the backup's settings, if it has any."""
        scratch = self.home.scratch
        for workspace in (NamedWorkspace(folder) for folder in scratch.glob("home/workspaces/*")):
            workspace.follow(paths.of)
        self._moves.add(scratch / "home", self.home.path)
        for number, packet in enumerate(map(paths.of, manifest.packets)):
            if not (packet / PACKET_MANIFEST).is_file():
                self._notes[MACHINE].append(f"The packet {packet} is missing, so its progress is only in the backup.")
            elif not os.path.lexists(packet / STATE_FOLDER):
                self._moves.add(scratch / f"packets/{number}", packet / STATE_FOLDER)
        return tomllib.loads((scratch / CONFIG).read_text("utf-8")) if (scratch / CONFIG).exists() else None

    def _note_what_is_missing(self, manifest: Manifest) -> None:
        given = {(each.name, each.project) for each in self.store.vault.entries}
        for name, project in (each for each in manifest.secrets if each not in given):
            self._notes[project or MACHINE] += notices.about_secrets([name], of_a_project=bool(project))
        has = [*self._own_config(), *["token"] * self.home.token.exists()]
        self._notes[MACHINE] += notices.about_the_home(manifest, has)

    def _prepare_the_store(
        self, copy: StoreCopy, projects: list[ProjectRow], sessions: list[SessionRow], paths: PathMap
    ) -> None:
        for project in projects:
            copy.save_project(project)
        for row in sessions:
            own = self.home.worktrees / row.project / row.short_id
            row.cwd = str(own if row.branch else paths.of(Path(row.cwd)))
            copy.save_session(row)
        copy.move_packets(paths.of)
        for project_id, notes in self._notes.items():
            if notes:
                about = "This home" if project_id == MACHINE else "This project"
                copy.post(project_id, "\n".join([f"{about} has been restored from a backup.", *notes]))

    async def _apply(self, copy: StoreCopy, config: dict[str, object] | None) -> None:
        async with contextlib.AsyncExitStack() as undoing:
            undoing.push_async_callback(asyncio.to_thread, self._moves.roll_back)
            await asyncio.to_thread(self._moves.apply)
            for branches in self._branches.values():
                undoing.push_async_callback(branches.roll_back)
                await branches.apply()
            self._identify_projects(copy, undoing)
            if config:
                self._add_to_the_config(config, undoing)
            if not await self.store.upkeep.fill_from(copy.connection):
                raise self._not_empty()
            undoing.pop_all()
        self.on_filled()

    def _identify_projects(self, copy: StoreCopy, undoing: contextlib.AsyncExitStack) -> None:
        """Ties each restored project to the repository on this machine.

        One that was already allowed here stays allowed.
        """
        earlier = self.store.projects.all()
        for row in self._found:
            if (checkout := Checkout.around(row.dir)) and not checkout.read_id():
                undoing.callback(checkout.erase_id)
            row.identity = identity_of(row.dir, create=True)
            row.inode = checkout.inode if checkout and row.identity else None
            row.allowed |= any(each.dir == row.dir and self.store.projects.is_allowed(each.id) for each in earlier)
            copy.save_project(row)
        taken = {each for row in copy.projects() for each in (row.id, row.dir)}
        for row in (each for each in earlier if not {each.id, each.dir} & taken):
            copy.save_project(row)

    def _add_to_the_config(self, settings: dict[str, object], undoing: contextlib.AsyncExitStack) -> None:
        file = self.home.config.resolve()
        if file.exists():
            undoing.callback(write_atomically, file, file.read_bytes())
        else:
            undoing.callback(file.unlink, missing_ok=True)
        document = tomlkit.parse(read_text_file(file) if file.exists() else "")
        document.update({name: value for name, value in settings.items() if name not in document})
        write_atomically(file, tomlkit.dumps(document).encode(), mode=0o600)

    def _own_config(self) -> dict[str, object]:
        return tomllib.loads(read_text_file(self.home.config)) if self.home.config.exists() else {}

    def _not_empty(self) -> SpwnError:
        advice = "set SPWN_HOME to a new folder, or run `spwn shutdown` and move this one aside"
        return SpwnError(
            "conflict", f"{self.home.path} has runs or sessions of its own, so nothing was changed: {advice}"
        )

    @contextlib.contextmanager
    def _finding_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError, FileNotFoundError) as error:
            raise archive.damaged(self.file, error) from None


def _is_within(subfolder: str) -> bool:
    return not subfolder.startswith("/") and ".." not in subfolder.split("/")

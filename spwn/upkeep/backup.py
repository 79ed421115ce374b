"""Makes a backup while work goes on.

The store is copied before the repositories, so every commit that the copy mentions is also in the backup.
"""

import asyncio
import contextlib
import json
import shutil
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from spwn.checks.workspace import STATE_FOLDER
from spwn.confinement import homes
from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError, some_of
from spwn.core.files import read_text_file, remove_tree
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.home import Home
from spwn.core.waiting import shielded
from spwn.git import bases, comparing
from spwn.git.command import Git
from spwn.git.linking import link_tree
from spwn.git.shelf import Shelf
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.shelving import ASIDE_REFS
from spwn.store import Store
from spwn.store.copies import StoreCopy
from spwn.store.projects import ProjectRow
from spwn.store.sessions import SessionRow
from spwn.upkeep import archive, packs, saved_refs
from spwn.upkeep.manifest import (
    CONFIG,
    MANIFEST,
    PACKET_FILES,
    SETTINGS,
    STORE,
    Manifest,
    SavedProject,
    SavedRepository,
)
from spwn.upkeep.results import BackedUp, Progress
from spwn.upkeep.threads import in_thread_unless_cancelled

_SHORTEST_SECRET = 8  # a shorter one turns up in files by chance
_TRIES = 3


@dataclass
class Backup:
    """One backup, which is assembled in the empty folder `home.scratch`. `principals` are keyed by project id."""

    home: Home
    store: Store
    sessions: Sessions
    repositories: ProjectRepositories
    principals: Mapping[str, Principal]
    progress: Progress
    _secrets: Fingerprints = field(default_factory=Fingerprints)
    _notes: list[str] = field(default_factory=list)
    _denied: list[Path] = field(default_factory=list)

    async def write(self, file: Path, masks: Mapping[str, str]) -> BackedUp:
        """Writes the backup to `file`.

        `masks` are the caller's secrets, which are masked along with all other known ones.
        """
        _require_writable(file)
        try:
            with contextlib.closing(archive.Writer(file, self.home.scratch)) as writer:
                manifest, sessions = await self._gather(masks)
                self.progress(f"writing {file}")
                await in_thread_unless_cancelled(writer.cancelled, lambda: self._write(writer, manifest))
        except OSError as error:
            where = error.filename if error.filename and Path(error.filename).parent != file.parent else file
            raise SpwnError("store", f"no backup was written: {where}: {error.strerror or error}") from None
        projects, size = len(manifest.projects), file.stat().st_size
        return {"file": str(file), "bytes": size, "projects": projects, "sessions": sessions, "notes": manifest.notes}

    async def _gather(self, masks: Mapping[str, str]) -> tuple[Manifest, int]:
        self.progress("copying the store")
        await shielded(self.store.upkeep.copy_to(self.home.scratch / STORE))
        with contextlib.closing(StoreCopy(self.home.scratch / STORE)) as copy:
            rows, packets = await shielded(asyncio.to_thread(lambda: (copy.sessions(), copy.packets())))
            self._learn_secrets(masks, copy.fingerprints(), *(row.secrets for row in rows))
            manifest = Manifest(home=self.home.path)
            manifest.secrets = [(each.name, each.project) for each in self.store.vault.entries]
            manifest.packets = [each for each in packets if (each / STATE_FOLDER).is_dir()]
            for project in copy.projects():
                own = [row for row in rows if row.project == project.id and row.branch]
                has_packets = any(each.is_relative_to(project.dir) for each in manifest.packets)
                deleted = copy.commits_of_deleted(project.id)
                manifest.projects[project.id] = await self._save_project(project, own, deleted, has_packets=has_packets)
        self.progress("copying the settings")
        await shielded(asyncio.to_thread(self._save_files, manifest, rows))
        return manifest, len(rows)

    def _learn_secrets(self, masks: Mapping[str, str], *known: Mapping[str, str]) -> None:
        in_the_vault = self.store.vault_secrets.masks_in_the_store
        for fingerprints in (*known, fingerprints_of({**masks, **in_the_vault})):
            self._secrets.add(fingerprints, shortest=_SHORTEST_SECRET)

    async def _save_project(
        self, project: ProjectRow, rows: list[SessionRow], deleted: list[str], *, has_packets: bool
    ) -> SavedProject:
        was_there = project.dir.is_dir() and not project.is_replaced
        if not (was_there and Checkout.around(project.dir) and project.id in self.principals):
            for row in rows:
                await self._save_as_plain_files(row, f"its project is no longer in {project.dir}")
            return SavedProject(was_there=was_there)
        repository = await self.repositories.open(principal := self.principals[project.id])
        git, saved = repository.git, SavedRepository(commits=deleted)
        for row in rows:
            self.progress(f"saving session {row.short_id}")
            if shelf := await self._save_session(row, principal):
                saved.refs |= {f"{ASIDE_REFS}{row.short_id}/{commit}": commit for commit in shelf.aside}
                saved.commits += [shelf.head, *filter(None, [shelf.merging]), *_commits_named_by(row)]
        self.progress(f"saving the commits of {project.dir}")
        saved.refs |= await self._refs_to_save(git)
        if not (saved.commits or saved.refs or has_packets):
            return SavedProject(was_there=True)
        names = {await bases.checked_out(git), *(row.base_branch for row in rows)} - {row.branch for row in rows}
        tips = await comparing.tips(git, *filter(None, names)) if any(names) else {}
        saved.bases = {name: tip.commit for name, tip in tips.items() if name in names}
        saved.commits = await packs.present(git, {*saved.commits, *saved.refs.values(), *saved.bases.values()})
        await packs.save(repository, saved.commits, self.home.scratch / "projects" / project.id)
        return SavedProject(was_there=True, repository=saved if saved.commits else None)

    async def _save_session(self, row: SessionRow, principal: Principal) -> Shelf | None:
        """Saves a session's uncommitted work.

        It retries, since a working agent can remove a file just as git reads it.
        """
        folder, failure = self.home.scratch / "home/shelves" / row.short_id, None
        for _ in range(_TRIES):
            if not ((session := self.sessions.get(principal.project, row.id)) and session.has_a_folder):
                break
            try:
                return await session.shelving.copy_to(principal, folder)
            except (SpwnError, PermissionError) as error:
                failure = error
                await asyncio.to_thread(remove_tree, folder)
        if failure:
            await self._save_as_plain_files(row, str(failure))
        if head := await self.repositories.git(principal).commit_of(f"refs/heads/{row.branch}"):
            await asyncio.to_thread((shelf := Shelf(head=head)).write, folder)
            return shelf
        return None

    async def _save_as_plain_files(self, row: SessionRow, why: str) -> None:
        """Saves all of a session's files, for when git cannot say which of them have changed."""
        name = f"recovered/{row.short_id}-backed-up"
        shelved = self.home.shelves / row.short_id / "files"
        if (source := Path(row.cwd) if Path(row.cwd).is_dir() else shelved).is_dir():
            target = self.home.scratch / "home" / name
            await shielded(
                asyncio.to_thread(link_tree, source.parent, source.name, target, [target / ".git"], self._denied)
            )
        self._notes.append(
            f"session {row.short_id} has its uncommitted work saved only as files, in {name}, since {why}"
        )

    async def _refs_to_save(self, git: Git) -> dict[str, str]:
        """Returns spwn's own refs to save.

        Reflogs are not backed up, so each earlier value in one gets a ref of its own.
        """
        refs: dict[str, str] = {}
        for ref, commit in (await saved_refs.listed(git, *saved_refs.SAVED, saved_refs.RESTORED)).items():
            earlier = {*await saved_refs.earlier_values(git, ref)} - {commit}
            if ref.startswith("refs/spwn/rewritten/") and await packs.brings_a_secret(
                git, {commit, *earlier}, self._secrets
            ):
                self._notes.append(f"{ref} in {git.folder} is left out, since it holds a secret")
            else:
                refs |= {ref: commit, **{f"{ASIDE_REFS}{ref.split('/')[3]}/{each}": each for each in earlier}}
        return refs

    def _save_files(self, manifest: Manifest, rows: list[SessionRow]) -> None:
        """Copies the home's files and packets' progress. It blocks.

        Links among the user's settings are followed, since their targets would otherwise be missing from the backup.
        """
        home, scratch = self.home, self.home.scratch
        (copy := scratch / "home").mkdir(exist_ok=True)
        for source in (home.path / name for name in SETTINGS):
            if source.is_dir():
                unwanted = shutil.ignore_patterns("node_modules", ".git")
                shutil.copytree(source, copy / source.name, ignore=unwanted, copy_function=_copy_if_a_file)
            else:
                _copy_if_a_file(source, copy / source.name)
        for folder in filter(Path.is_dir, (home.recovered, home.workspaces)):
            for inside in filter(Path.is_dir, folder.iterdir()):
                link_tree(
                    folder, inside.name, target := copy / folder.name / inside.name, [target / ".git"], self._denied
                )
        for name in (f"{row.short_id}/home" for row in rows if row.confine is not None and home.confined.is_dir()):
            link_tree(home.confined, name, target := copy / "confined" / name, [target / each for each in homes.CACHES])
        for number, packet in enumerate(manifest.packets):
            (scratch / f"packets/{number}").mkdir(parents=True)
            for name in PACKET_FILES:
                _copy_if_a_file(packet / STATE_FOLDER / name, scratch / f"packets/{number}" / name)
        self._save_config(manifest)

    def _save_config(self, manifest: Manifest) -> None:
        """Saves config.toml without `[env]`, `[notify]` or comments, which is where old keys tend to end up."""
        home = self.home
        settings = tomllib.loads(read_text_file(home.config)) if home.config.exists() else {}
        had = {
            "env": settings.pop("env", None),
            "notify": settings.pop("notify", None),
            "token": home.token.exists(),
            "webhooks": home.webhook_key.exists() or home.webhook_secret.exists(),
            "packages": any((each / "node_modules").exists() for each in (home.path, home.workflows)),
        }
        manifest.left_out = [name for name, was_there in had.items() if was_there]
        if settings:
            (home.scratch / CONFIG).write_text(tomlkit.dumps(settings), "utf-8")

    def _write(self, writer: archive.Writer, manifest: Manifest) -> None:
        for name in (STORE, "projects"):
            writer.add(self.home.scratch, name)
        for name in (CONFIG, "home", "packets"):
            writer.add(self.home.scratch, name, self._secrets)
        if masked := [_display_name(name) for name in writer.masked]:
            self._notes.append(f"a secret has been replaced by its ***NAME*** in {some_of(masked, 50)}")
        if left_out := [*writer.left_out, *(str(each.relative_to(self.home.scratch)) for each in self._denied)]:
            names = some_of(list(map(_display_name, left_out)))
            self._notes.append(f"these cannot be read or have no place in a backup, and are left out: {names}")
        manifest.notes = self._notes
        writer.add_text(MANIFEST, json.dumps(manifest.model_dump(), default=str))
        writer.finish()


def _require_writable(file: Path) -> None:
    if file.is_dir():
        raise SpwnError("invalid", f"{file} is a folder: give the name of a file, such as {file / 'spwn.backup'}")
    if not file.parent.is_dir():
        raise SpwnError("not-found", f"there is no folder {file.parent} to write the backup in")
    if file.exists() and not (file.is_file() and (file.stat().st_size == 0 or archive.is_a_backup(file))):
        raise SpwnError("conflict", f"{file} is there already, and is no backup: give another name")


def _commits_named_by(row: SessionRow) -> list[str]:
    landed = [row.landed["commit"], row.landed["head"]] if row.landed else []
    named = (row.base_commit, row.upstream_commit, row.consent_commit, row.screened_commit, *landed, *row.adopted)
    return list(filter(None, named))


def _copy_if_a_file(source: str | Path, target: str | Path) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target)


def _display_name(name: str) -> str:
    match name.split("/", 4):
        case ["home", "shelves", session, "files", path]:
            return f"{path} of session {session}"
    return name.removeprefix("home/")

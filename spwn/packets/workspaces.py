"""Stores the named workspaces: for each, its packet, its sessions and its own progress.

Each has a folder in `SPWN_HOME`, with `workspace.json` and a `.prompt_runner/` like a packet's.
"""

import contextlib
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, ValidationError

from spwn.checks.workspace import STATE_FOLDER
from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import write_atomically
from spwn.core.home import Home
from spwn.core.models import Model
from spwn.core.project import PACKET_MANIFEST, Project
from spwn.packets.config_home import plain_name
from spwn.packets.packet import Packet
from spwn.packets.records import Records

_FILE = "workspace.json"
_LONGEST_NAME = 60


class Member(Model):
    """One of the person's checkouts, with the session that stands in for it once that has been made."""

    checkout: Path
    project_id: str
    project_dir: Path
    session: str | None = None
    worktree: Path | None = None

    @property
    def project(self) -> Project:
        return Project(self.project_id, self.project_dir)


class Record(Model):
    packet: Path
    members: list[Member] = Field(default_factory=list)


@dataclass(frozen=True)
class NamedWorkspace:
    """One workspace.

    Each method reads its record afresh, so a command and a run never overwrite each other's changes.
    """

    folder: Path

    @classmethod
    def called(cls, home: Home, name: str) -> "NamedWorkspace":
        """Returns the workspace of that name, which need not exist yet."""
        if len(plain_name(name, "a workspace")) > _LONGEST_NAME:
            raise SpwnError("invalid", f"a workspace's name can have {_LONGEST_NAME} characters: give a shorter one")
        return cls(home.workspaces / name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def exists(self) -> bool:
        return (self.folder / _FILE).exists()

    def read(self) -> Record:
        try:
            return Record.model_validate_json((file := self.folder / _FILE).read_bytes())
        except FileNotFoundError:
            known = [each.parent.name for each in self.folder.parent.glob(f"*/{_FILE}")]
            hint = did_you_mean(self.name, known) if known else "`spwn packet run --workspace` makes one"
            raise SpwnError("not-found", f"there is no workspace '{self.name}': {hint}") from None
        except ValidationError:
            raise SpwnError("invalid", f"{file} is damaged: remove it, and run the packet there again") from None

    def holds(self, folder: Path) -> bool:
        """Returns whether `folder` is in one of its sessions' worktrees."""
        return any(each.worktree and folder.is_relative_to(each.worktree) for each in self.read().members)

    def is_related_to(self, folder: Path) -> bool:
        """Returns whether `folder` is in its packet, or in a checkout that it stands in for."""
        record = self.read()
        return any(map(folder.is_relative_to, (record.packet, *(each.checkout for each in record.members))))

    def is_anothers(self, packet: Path) -> bool:
        """Returns whether the workspace belongs to another packet. If that one no longer exists, it counts as moved."""
        was = self.read().packet if self.exists else packet
        return was != packet and (was / PACKET_MANIFEST).exists()

    def clear(self) -> None:
        """Frees the name for another packet. All of its sessions must have been deleted."""
        shutil.rmtree(self.folder)

    def clear_if_never_used(self) -> None:
        """Undoes `bind` if the workspace's first run failed before it made any session."""
        with contextlib.suppress(SpwnError, OSError):  # the run's own failure is the one to report
            if not (any(each.session for each in self.read().members) or Records(self.folder).completed):
                self.clear()

    def bind(self, packet: Path, projects: Mapping[Path, Project]) -> None:
        """Makes the workspace, or brings it up to date with the project of each of the packet's checkouts."""
        if self.is_anothers(packet):
            raise self.taken()
        by_project = {each.project_id: each for each in (self.read().members if self.exists else [])}
        for checkout, project in projects.items():
            where = {"checkout": checkout, "project_dir": project.dir}
            member = by_project.get(project.id) or Member.model_validate({"project_id": project.id, **where})
            by_project[project.id] = member.model_copy(update=where)
        self._write(Record(packet=packet, members=list(by_project.values())))

    def taken(self) -> SpwnError:
        advice = "give another name, or delete its sessions first"
        return SpwnError("conflict", f"the workspace {self.name} is for the packet in {self.read().packet}: {advice}")

    def note_session(self, project: str, session: str, worktree: Path) -> None:
        record = self.read()
        for member in (each for each in record.members if each.project_id == project):
            member.session, member.worktree = session, worktree
        self._write(record)

    def follow(self, moved: Callable[[Path], Path]) -> None:
        """Rewrites the record's paths after folders have moved. `moved` maps an old path to its new one."""
        if self.exists:
            record = Record.model_validate_json((self.folder / _FILE).read_bytes())
            for each in record.members:
                each.checkout, each.project_dir = moved(each.checkout), moved(each.project_dir)
                each.worktree = each.worktree and moved(each.worktree)
            self._write(Record(packet=moved(record.packet), members=record.members))

    def _write(self, record: Record) -> None:
        write_atomically(self.folder / _FILE, record.model_dump_json(indent=2).encode())


def checkouts_of(packet: Packet) -> dict[str, Path]:
    """Returns the top of the checkout of each repo that gets a session, by the repo's name."""
    folders = packet.manifest.folders
    names = [*packet.manifest.repos, *["packet"] * ("packet" in packet.worked_in)]
    found = {name: Checkout.around(folders[name]) for name in names}
    if missing := [name for name, checkout in found.items() if not checkout]:
        raise SpwnError("invalid", f"a workspace needs git, and the repo {missing[0]} is in no repository")
    tops = {name: checkout.top for name, checkout in found.items() if checkout}
    return {**tops, "packet": packet.root} if packet.root in tops.values() else tops


def locate(
    home: Home, folder: Path | None, name: str | None, cwd: Path, *, infers: bool
) -> tuple[Path, NamedWorkspace | None]:
    """Returns the packet that a command is about, and its workspace if it has one.

    A folder in a workspace's worktree always means that workspace. With `infers` and no `folder`, so does a current
    folder that just one workspace is related to, unless it is a packet that has been run in the person's checkouts.
    """
    here = (folder or cwd).resolve()
    if name is not None:
        named = NamedWorkspace.called(home, name)
        is_known = named.exists and (folder is None or named.holds(here))
        return named.read().packet if is_known else here, named
    every = [NamedWorkspace(file.parent) for file in sorted(home.workspaces.glob(f"*/{_FILE}"))]
    for each in every if here.is_relative_to(home.worktrees) or cwd.is_relative_to(home.worktrees) else []:
        if each.holds(here) or (each.holds(cwd) and each.read().packet == here):
            return each.read().packet, each
    if folder or not infers or (here / STATE_FOLDER).exists():
        return here, None
    is_a_packet = (here / PACKET_MANIFEST).exists()
    related = [each for each in every if (each.read().packet == here if is_a_packet else each.is_related_to(here))]
    if len(related) > 1:
        names = ", ".join(each.name for each in related)
        raise SpwnError("invalid", f"this folder has the workspaces {names}: say which with --workspace")
    return (related[0].read().packet, related[0]) if related else (here, None)

"""Saves what a worktree has beyond its branch, so that the folder can be deleted and later rebuilt as it was.

The saved state is a folder, called a shelf. `files/` has the files that differ from the branch, `blobs/` the versions
that only the index has, and `shelf.json` says what to do with them. Caches are left out, and so is what the setup hooks
made, since they run again.
"""

import asyncio
import json
import os
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError, some_of
from spwn.core.files import remove_tree, write_atomically
from spwn.core.models import Model
from spwn.git import activity, bases, comparing, conflicts, listing, preparation, syncing
from spwn.git.command import Git, object_id
from spwn.git.commits import SortedChanges, sort_changes
from spwn.git.held_back import SecretScanner
from spwn.git.linking import link_tree
from spwn.git.loose import loose_work
from spwn.git.rescue import autostashes, link_files
from spwn.git.status import Status, status
from spwn.git.transfer import publish, stream

RECORD, FILES, _BLOBS = "shelf.json", "files", "blobs"


def _within_a_worktree(path: str) -> str:
    parts = path.split("/")
    if "\0" in path or parts[0].casefold() == ".git" or {"", ".", ".."} & {*parts}:
        raise ValueError(f"{path!r} is no path in a worktree")
    return path


WorktreePath = Annotated[str, AfterValidator(_within_a_worktree)]
ObjectId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class Staged(Model):
    """One entry of the index."""

    mode: str
    id: ObjectId
    stage: str
    path: WorktreePath


class Shelf(Model):
    head: ObjectId
    """The commit that the branch was at."""
    is_clean: bool = True
    """False if there was work that a commit would take, or a merge was open."""
    kept: list[WorktreePath] = []  # noqa: RUF012 (pydantic copies defaults)
    """Paths to restore from `files/`. One that is missing there had been deleted."""
    staged: list[WorktreePath] = []  # noqa: RUF012
    """Paths whose staged content is the same as the file's."""
    staged_apart: list[WorktreePath] = []  # noqa: RUF012
    """Paths whose staged content differs from the file's. `entries` has their index entries."""
    entries: list[Staged] = []  # noqa: RUF012
    overlooked: dict[WorktreePath, str] = {}  # noqa: RUF012
    """The skip-worktree and assume-unchanged files, each with its flag (see `IndexEntry`)."""
    merging: ObjectId | None = None
    aside: list[ObjectId] = []  # noqa: RUF012
    """Commits that are on none of the project's branches, such as a confined agent's stashes."""

    @classmethod
    def parse(cls, record: bytes) -> "Shelf":
        """Parses `shelf.json` with `json`, since Pydantic's parser refuses a file name that is not UTF-8."""
        return cls.model_validate(json.loads(record))

    @classmethod
    def read(cls, folder: Path) -> "Shelf":
        try:
            return cls.parse((folder / RECORD).read_bytes())
        except (OSError, ValueError) as error:
            why = f"{folder / RECORD} cannot be read ({str(error).splitlines()[0]})"
            raise SpwnError("store", f"{why}: the session's files are beside it") from None

    def write(self, folder: Path) -> None:
        write_atomically(folder / RECORD, json.dumps(self.model_dump()).encode())


class Survey(NamedTuple):
    shelf: Shelf
    why_unclean: str | None


async def survey(git: Git, branch: str, scanner: SecretScanner | None, side_work: Sequence[str]) -> Survey:
    """Works out what the shelf for the worktree of `git` must hold. It changes no file, index or ref.

    With no `scanner`, no file is read, so a file that a commit would hold back also counts as uncommitted work.
    """
    found, loose = await asyncio.gather(status(git), loose_work(git, preparation.ended_at(git.folder)))
    if scanner:
        changes = await sort_changes(git, found.changes, scanner)
    else:
        prepared = await asyncio.to_thread(preparation.among, git.folder, found.changes)
        changes = SortedChanges([each for each in found.changes if each not in prepared], set(), prepared)
    own = [each for each in found.changes if each not in changes.prepared]
    tip = found.head if found.branch == branch else await git.commit_of(f"refs/heads/{branch}") or found.head
    away = await listing.differing(git, tip, found.head) if tip != found.head else []
    kept = {path.rstrip("/") for path in (*(each.path for each in own), *loose, *away)}
    staged = [each for each in own if each.state[0] not in ".?"]
    apart = {each.path for each in staged if each.unmerged or each.state[1] != "." or each.state[0] == "D"}
    index = await listing.in_index(git)
    overlooked = {each.path: each.flag for each in index if each.is_overlooked and (git.folder / each.path).is_file()}
    edited = [*(each.path for each in (*changes.taken, *staged)), *changes.half_done]
    why = await _why_unclean(git, branch, found, edited)
    shelf = Shelf(
        head=tip,
        is_clean=not why,
        kept=sorted({*kept, *overlooked}),
        staged=[each.path for each in staged if each.path not in apart],
        staged_apart=sorted(apart),
        entries=[Staged.model_validate(each._asdict()) for each in index if each.path in apart],
        overlooked=overlooked,
        merging=conflicts.merge_head(git.folder),
        aside=list(dict.fromkeys([*side_work, *autostashes(git), *[found.head] * (tip != found.head)])),
    )
    return Survey(shelf, why)


async def fill(git: Git, shelf: Shelf, folder: Path) -> None:
    """Puts the shelf's files in `folder` and its commits in the project's repository. `Shelf.write` completes it."""
    await publish(git, shelf.head, *shelf.aside)
    (folder / FILES).mkdir(parents=True)
    await link_files(git, shelf.kept, folder / FILES)
    for blob in {each.id for each in shelf.entries if each.mode != listing.GITLINK}:
        (folder / _BLOBS).mkdir(exist_ok=True)
        with Path(os.devnull).open("rb") as nothing, (folder / _BLOBS / blob).open("wb") as file:
            await stream(git, ("cat-file", "blob", blob), nothing, file)


def put_files_back(shelf: Shelf, folder: Path, worktree: Path) -> None:
    """Links the shelf's files into a new worktree, in which no process may be running. Blocks."""
    for path in shelf.kept:
        target, is_there = worktree / path, os.path.lexists(folder / FILES / path)
        above = (worktree / each for each in reversed(Path(path).parents[:-1]))
        if in_the_way := next((each for each in above if each.is_symlink() or each.is_file()), None):
            if is_there:
                in_the_way.unlink()
        elif target.is_dir() and not target.is_symlink():
            remove_tree(target)
        else:
            target.unlink(missing_ok=True)
    for path in shelf.kept:
        link_tree(folder / FILES, path, worktree / path)


def reopen_merge(shelf: Shelf, worktree: Path, message: str) -> None:
    if shelf.merging:
        (git_dir_of(worktree) / "MERGE_MSG").write_bytes(os.fsencode(f"{message}\n"))
        (git_dir_of(worktree) / "MERGE_HEAD").write_text(f"{shelf.merging}\n")


async def put_index_back(git: Git, shelf: Shelf, folder: Path) -> None:
    """Restores the index that the shelf recorded. Call it after `put_files_back`."""

    async def update(paths: Sequence[str], *options: str) -> None:
        if paths:
            await git("update-index", *options, "-z", "--stdin", input="\0".join(paths))

    await update(shelf.staged_apart, "--force-remove")
    await update(shelf.staged, "--add", "--remove", "--replace")
    entries = [f"{each.mode} {await _stored(git, each, folder)} {each.stage}\t{each.path}\0" for each in shelf.entries]
    if entries:
        await git("update-index", "--add", "--replace", "-z", "--index-info", input="".join(entries))
    if shelf.merging:  # `conflicts.py` needs AUTO_MERGE to tell whether a conflict without markers has been touched
        await git("update-ref", "AUTO_MERGE", (await comparing.preview(git, "HEAD", shelf.merging)).tree)
    flags = {path: shelf.overlooked[path] for path in await _still_tracked(git, shelf.overlooked)}
    await update([path for path, flag in flags.items() if flag in "Ss"], "--skip-worktree")
    await update([path for path, flag in flags.items() if flag.islower()], "--assume-unchanged")


async def _still_tracked(git: Git, paths: Collection[str]) -> list[str]:
    """Returns those of `paths` that git still tracks. The branch may have changed while it had no worktree."""
    return (
        [each.path for each in await listing.in_index(git) if each.path in paths and each.stage == "0"] if paths else []
    )


async def _stored(git: Git, entry: Staged, folder: Path) -> str:
    """Writes an entry's content to the repository and returns its id, which differs if a backup masked a secret."""
    if entry.mode == listing.GITLINK:
        return entry.id

    with (folder / _BLOBS / entry.id).open("rb") as content, tempfile.TemporaryFile() as output:
        await stream(git, ("hash-object", "-w", "--stdin"), content, output)
        output.seek(0)
        return object_id(output.read(100).decode(errors="replace").strip())


async def _why_unclean(git: Git, branch: str, found: Status, edited: list[str]) -> str | None:
    worktree = git.folder
    if unfinished := activity.unfinished_in(git_dir_of(worktree)) or activity.unfinished_in(git.git_dir):
        return f"{unfinished} is unfinished there"
    if conflicts.may_have_any(worktree) or conflicts.sync_note(worktree).exists() or syncing.is_aborting(worktree):
        return "a sync is unfinished there"
    if {found.branch, await bases.checked_out(git.outside, git_dir_of(worktree))} != {branch}:
        return f"{branch} is not checked out there"
    return f"it has uncommitted work in {some_of(sorted({*edited}), 3)}" if edited else None

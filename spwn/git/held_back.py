"""Picks the changes that spwn's commits leave out, such as secrets and huge files.

spwn commits whatever an agent has written, without a person looking, and the branch may later be published.
"""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spwn.core.files import open_within
from spwn.core.fingerprints import Fingerprints
from spwn.core.limits import MB
from spwn.git import conflicts, credentials, submodules
from spwn.git.command import Git
from spwn.git.status import Change

LARGEST = 50 * MB


async def _none(paths: Collection[str]) -> list[str]:
    return []


@dataclass(frozen=True)
class SecretScanner:
    """Finds credentials in files. It carries the secrets to look for, and the project's exceptions."""

    secrets: Fingerprints
    """Fingerprints of the secrets of the run or person that the work was done for."""
    let_through: Callable[[Collection[str]], Awaitable[list[str]]] = _none
    """Returns those of the given paths that the project never holds back. Called only if there are suspects."""

    def credentials_in(self, path: str, content: bytes) -> set[bytes]:
        return credentials.found_in(path, content, self.secrets)


async def to_hold_back(git: Git, changes: Sequence[Change], scanner: SecretScanner) -> set[Change]:
    """Returns the changes that a commit must leave out.

    Those are new files that are secret or very large, changes that bring in a credential, nested repositories, and
    submodules with work that exists nowhere else.
    """
    if not changes:
        return set()
    odd, with_credentials = await asyncio.to_thread(_suspects, git, changes, scanner)
    held = {change for change in odd if not await _is_known(git, change.path.rstrip("/"), changes)}
    revisions = ["HEAD", *filter(None, [conflicts.merge_head(git.folder)])]
    held |= {each for each, found in with_credentials.items() if not await all_in(git, revisions, each.path, found)}
    let_through = await scanner.let_through([change.path for change in held]) if held else []
    held = {change for change in held if change.path not in let_through or (git.folder / change.path).is_dir()}
    for change in changes:
        is_submodule = change.is_submodule or change in odd
        if change.is_dirty_submodule or (is_submodule and await submodules.is_unpublished(git, change.path, "HEAD")):
            held.add(change)
    return held


async def all_in(git: Git, revisions: Sequence[str], path: str, values: Iterable[bytes]) -> bool:
    """Returns whether `revisions` already contain all of `values`, in which case committing them leaks nothing new."""
    for value in values:
        search = ("grep", "-q", "-a", "-F", "-f", "-", *revisions, "--")
        for place in ([path], []):  # the same file is the likeliest place, and much the quickest
            if revisions and (await git.attempt(*search, *place, input=os.fsdecode(value))).code == 0:
                break
        else:
            return False
    return True


def _suspects(
    git: Git, changes: Sequence[Change], scanner: SecretScanner
) -> tuple[set[Change], dict[Change, set[bytes]]]:
    """Returns the new paths whose name, size or type is suspect, and the changes that hold credentials. Blocks."""
    odd, with_credentials = set(), {}
    for change in changes:
        try:
            found = (git.folder / change.path).lstat()
            is_file = stat.S_ISREG(found.st_mode)
            is_odd_file = is_file and (found.st_size > LARGEST or credentials.has_a_secret_name(change.path))
            if change.is_new and (is_odd_file or stat.S_ISDIR(found.st_mode)):  # a folder is a nested repository
                odd.add(change)
            if is_file and found.st_size <= LARGEST:
                with open_within(git.folder, change.path) as file:
                    if values := scanner.credentials_in(change.path, file.read(found.st_size)):
                        with_credentials[change] = values
        except OSError:
            continue  # the file has gone, or else git will report why it cannot be read
    return odd, with_credentials


async def _is_known(git: Git, path: str, changes: Sequence[Change]) -> bool:
    """Returns whether a suspect is harmless: it comes with a merge, was moved, is a submodule, or goes to Git LFS."""
    theirs = conflicts.merge_head(git.folder)
    if theirs and await git.succeeds("rev-parse", "-q", "--verify", f"{theirs}:{path}"):
        return True
    if (git.folder / path).is_dir():
        return path in await submodules.listed(git)
    if not credentials.has_a_secret_name(path) and (await git("check-attr", "filter", "--", path)).endswith(": lfs"):
        return True
    deleted = [change for change in changes if "D" in change.state]
    if credentials.has_a_secret_name(path) and Path(path).name in {Path(change.path).name for change in deleted}:
        return True  # moved and edited; the edit is scanned like any other change
    return bool(deleted) and await git("hash-object", "--", path) in {change.blob_before for change in deleted}

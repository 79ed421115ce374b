"""Saves a repository's unlanded commits for a backup, and checks that another repository can take them."""

import asyncio
import os
import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.fingerprints import Fingerprints
from spwn.git.command import Git
from spwn.git.linking import link_tree
from spwn.git.repository import Repository
from spwn.git.transfer import stream
from spwn.upkeep.manifest import PACK, SavedRepository

_ON_EVERY_CLONE = ("refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master")
_LARGE_FILE = re.compile(r"^\+oid sha256:([0-9a-f]{64})$", re.MULTILINE)


async def present(git: Git, commits: Collection[str]) -> list[str]:
    """Gives those of `commits` that the repository has."""
    listed = await git("cat-file", "--batch-check=%(objectname)", input="\n".join(commits)) if commits else ""
    return [line for line in listed.split("\n") if line and " " not in line]


async def save(repository: Repository, commits: Sequence[str], folder: Path) -> None:
    """Writes a pack of `commits` and their history to `folder`, leaving out what the remote's default branch has."""
    git = repository.git
    cloned = next(iter([each for ref in _ON_EVERY_CLONE if (each := await git.commit_of(ref))]), None)
    revisions = "".join(f"{each}\n" for each in (*commits, *[f"^{cloned}"] * bool(cloned)))
    folder.mkdir(parents=True)
    with tempfile.TemporaryFile() as asked, (folder / PACK).open("wb") as pack:
        asked.write(revisions.encode())
        await stream(git, ("pack-objects", "-q", "--revs", "--stdout", "--threads=1"), asked, pack)
    paths = ["spwn-branches/remote"]
    if (repository.common_dir / "lfs/objects").is_dir():
        options = ("-p", "--format=", "--no-ext-diff", "--no-textconv", "--no-color", "-G^oid sha256:", "--stdin")
        ids = _LARGE_FILE.findall(await git("log", *options, input=revisions))
        paths += [f"lfs/objects/{each[:2]}/{each[2:4]}/{each}" for each in ids]
    for path in paths:
        await asyncio.to_thread(link_tree, repository.common_dir, path, folder / "git" / path)


async def brings_a_secret(git: Git, commits: Collection[str], secrets: Fingerprints) -> bool:
    """Tells whether `commits`, or any ancestor of theirs that is on no branch, contain a secret."""
    options = ("-p", "--text", "--format=%B", "--no-ext-diff", "--no-textconv", "--no-color")
    changes = await git.attempt("log", *options, *commits, "--not", "--branches", "--remotes", "--")
    return changes.code != 0 or bool(await asyncio.to_thread(secrets.found_in, changes.stdout))


async def unpack(repository: Repository, saved: SavedRepository, folder: Path) -> None:
    """Makes the pack in `folder` ready to be moved into the repository, which is not written to.

    Raises unless the repository would then have every commit whole.
    """
    objects, where = folder / "git/objects", repository.git.folder
    for name in ("pack", "info"):
        (objects / name).mkdir(parents=True)
    (alternates := objects / "info/alternates").write_bytes(bytes(repository.common_dir / "objects") + b"\n")
    apart = repository.git.with_env(GIT_OBJECT_DIRECTORY=str(objects))
    with (folder / PACK).open("rb") as pack, Path(os.devnull).open("wb") as nothing:
        await stream(apart, ("index-pack", "--stdin"), pack, nothing)
    own = (await apart("for-each-ref", "--count=500", "--format=%(objectname)", "refs/heads", "refs/remotes")).split()
    if not (
        own and any([await _shares_history(apart, each, own) for each in [*saved.bases.values()] or saved.commits])
    ):
        raise SpwnError("invalid", f"{where} is not a clone of the repository that was backed up")
    walk = ("rev-list", "--objects", "--quiet", "--stdin", "--not", "--branches", "--remotes")
    if (await apart.attempt(*walk, input="\n".join(saved.commits))).code != 0:
        advice = "run `git fetch` there, with --unshallow if it is a shallow clone"
        raise SpwnError("invalid", f"{where} lacks commits that the backup's work builds on: {advice}")
    alternates.unlink()
    alternates.parent.rmdir()


async def _shares_history(git: Git, commit: str, others: list[str]) -> bool:
    """Tells whether `commit` has an ancestor in common with `others`. If git cannot tell, a later check reports why."""
    return (await git.attempt("merge-base", commit, *others)).code != 1

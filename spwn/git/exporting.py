"""This module reads a folder as another branch has it, without touching the checkout or its index."""

import asyncio
import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from spwn.git.command import Git, text


class Exported(NamedTuple):
    folder: Path
    untracked: set[str]
    """These files came from the checkout. They are relative to `folder`."""


async def export(git: Git, revision: str, folder: str, scratch: Path) -> Exported:
    """Writes `folder` under `scratch` as `revision` has it, and adds the checkout's files that git does not track."""
    (exported := scratch / folder).mkdir(parents=True)
    if tree := text(await git.attempt("rev-parse", "-q", "--verify", f"{revision}:./{folder}")):
        git_dir = await git("rev-parse", "--absolute-git-dir")
        apart = git.in_worktree(exported).with_env(
            GIT_DIR=git_dir, GIT_WORK_TREE=str(exported), GIT_INDEX_FILE=str(scratch / "index")
        )
        await apart("read-tree", "--no-sparse-checkout", tree)
        await apart("checkout-index", "--all")
        for link in [path for path in exported.rglob("*") if not path.exists()]:
            await _replace_with_its_target(git, revision, link, scratch)
    listed = await git("ls-files", "-z", "--others", "--exclude=node_modules", "--", folder)
    names = [path.removeprefix(f"{folder}/") for path in listed.split("\0") if path]
    return Exported(exported, await asyncio.to_thread(_add_missing, names, git.folder / folder, exported))


async def _replace_with_its_target(git: Git, revision: str, link: Path, scratch: Path) -> None:
    """Mends a link to a file elsewhere in the repository, as a hook that is really `scripts/check.sh`."""
    path = await git("rev-parse", "--show-prefix") + str(link.relative_to(scratch))
    found = await git.attempt("cat-file", "--batch=%(objecttype)", "--follow-symlinks", input=f"{revision}:{path}\n")
    kind, _, content = found.stdout.partition(b"\n")
    if kind == b"blob":
        link.unlink()
        link.write_bytes(content[:-1])
        link.chmod(0o755 if content.startswith(b"#!") else 0o644)


def _add_missing(names: list[str], source: Path, target: Path) -> set[str]:
    """Copies those of the files that `target` lacks, and returns their names. It blocks."""
    added = set()
    for name in names:
        if not (target / name).exists() and (target / name).resolve().is_relative_to(target.resolve()):
            with contextlib.suppress(OSError):  # it is a nested repository, or has just been removed
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                if (source / name).is_symlink():
                    (target / name).symlink_to((source / name).resolve())
                else:
                    shutil.copy(source / name, target / name)
                added.add(name)
    return added

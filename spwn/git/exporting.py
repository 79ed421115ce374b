"""Copies a folder out of another branch without touching the checkout or its index.

This is how a workflow is run from a branch that is not checked out.
"""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from spwn.git.command import Git
from spwn.git.listing import GITLINK, SYMLINK, in_commit


class Exported(NamedTuple):
    folder: Path
    untracked: set[str]
    """The files that were copied from the checkout because git does not track them, relative to `folder`."""


async def export(git: Git, revision: str, folder: str, scratch: Path, *, whole: bool = False) -> Exported:
    """Writes `folder` under `scratch` as `revision` has it, and adds the checkout's files that git does not track.

    The rest of the repository is written around it if `whole` is given, or if a link in the folder may lead there.
    """
    modes = {path: version.mode for path, version in (await in_commit(git, revision, folder)).items()}
    if modes.get(folder) == GITLINK or not (modes or await git("ls-files", "--", folder)):
        return Exported(git.folder / folder, set())  # the folder is a submodule, or is untracked
    temporary, prefix = await _scratch_checkout(git, scratch)
    if modes:
        part = (f"--prefix={prefix}{folder}/", f"{revision}:{prefix}{folder}")
        await temporary(
            "read-tree", "--no-sparse-checkout", *([revision] if whole or SYMLINK in modes.values() else part)
        )
        await temporary("checkout-index", "--all")
    project = temporary.folder / prefix
    for path in (path for path, mode in modes.items() if mode in (SYMLINK, GITLINK)):
        _point_at_the_checkout(path, project, git.folder)
    (project / folder).mkdir(parents=True, exist_ok=True)
    listed = await git("ls-files", "-z", "--others", "--exclude=node_modules", "--", folder)
    names = [
        path.removeprefix(f"{folder}/").rstrip("/") for path in listed.split("\0") if path.startswith(f"{folder}/")
    ]
    return Exported(
        project / folder, await asyncio.to_thread(_add_missing, names, git.folder / folder, project / folder)
    )


async def write_out(git: Git, revision: str, scratch: Path) -> Path:
    """Writes all of `revision` under `scratch`, and returns the folder there that corresponds to `git.folder`."""
    temporary, prefix = await _scratch_checkout(git, scratch)
    await temporary("read-tree", "--no-sparse-checkout", revision)
    await temporary("checkout-index", "--all")
    return temporary.folder / prefix


async def _scratch_checkout(git: Git, scratch: Path) -> tuple[Git, str]:
    """Returns a `Git` whose work tree and index are under `scratch`, and `git.folder`'s path within its repository."""
    git_dir, prefix = (await git("rev-parse", "--absolute-git-dir", "--show-prefix")).split("\n")
    (top := scratch / "top").mkdir()
    own = {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(scratch / "index")}
    return git.in_worktree(top).with_env(**own), prefix


def _point_at_the_checkout(path: str, copy: Path, checkout: Path) -> None:
    """Replaces an exported submodule, or a dangling symlink, with a link to what the checkout has there."""
    if not (entry := copy / path).is_symlink():
        entry.rmdir()
        entry.symlink_to(checkout / path)
    elif not entry.exists():
        target = (checkout / path).parent / entry.readlink()
        entry.unlink()
        entry.symlink_to(os.path.normpath(target))


def _add_missing(names: list[str], source: Path, target: Path) -> set[str]:
    """Copies each of `names` that `target` lacks from `source`, and returns those that were copied. Blocks."""
    added = set()
    for name in names:
        if not (target / name).exists() and (target / name).resolve().is_relative_to(target.resolve()):
            with contextlib.suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                if (source / name).is_symlink() or (source / name).is_dir():  # a folder is a nested repository
                    (target / name).symlink_to((source / name).resolve())
                else:
                    shutil.copy(source / name, target / name)
                added.add(name)
    return added

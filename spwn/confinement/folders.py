"""Builds a sandbox's mounts for an agent that works directly in the user's folders, with no worktree of its own."""

import os
from collections.abc import Sequence
from pathlib import Path

from spwn.confinement.bubblewrap import Mount
from spwn.core.checkouts import Checkout
from spwn.git import private_settings
from spwn.git.command import Git


async def mounts_for_all(
    folders: Sequence[Path],
    git: Git,
    settings: Path,
    hidden: Sequence[Path],
    projects: Sequence[Path],
    shown: Sequence[Path],
) -> list[Mount]:
    """Returns the mounts for `folders`, which may share a checkout or be nested. Git gets the first one's settings."""
    mounts: list[Mount] = []
    for place, folder in enumerate(dict.fromkeys(folders)):
        (own := settings / f"beside-{place}" if place else settings).mkdir(exist_ok=True)
        for mount in await _mounts_for(folder, git, own, hidden, projects, shown):
            # The checkout around a folder is read-only, unless that checkout is itself one of `folders`.
            if not (mount == _read_only(top := Path(mount[-1])) and top in folders and top in folder.parents):
                mounts.append(mount)
    return sorted(dict.fromkeys(mounts), key=lambda mount: len(Path(mount[-1]).parts))


async def _mounts_for(
    folder: Path, git: Git, settings: Path, hidden: Sequence[Path], projects: Sequence[Path], shown: Sequence[Path]
) -> list[Mount]:
    """Returns mounts that make `folder` writable and the checkout around it readable.

    Some paths in it stay read-only: its `.git` and `.spwn`, those of any of the `projects` in it, and what is `shown`
    anyway, such as an activated virtual environment.
    """
    checkout, home = Checkout.around(folder), Path(git.env.get("HOME") or Path.home())
    if checkout and checkout.top != folder and home.is_relative_to(checkout.top):  # a repository of dotfiles
        checkout = None
    top, inside = checkout.top if checkout else folder, [each for each in projects if each.is_relative_to(folder)]
    for project in (each for each in inside if each.is_dir() and not os.path.lexists(each / ".spwn")):
        (project / ".spwn").mkdir()  # otherwise the agent could create it, with hooks in it
    own = (Path(os.path.realpath(each / name)) for each in (folder, *inside) for name in (".git", ".spwn"))
    kept = sorted({each for each in (*own, *shown) if folder in each.parents and each.exists()})
    # Their parents are mounted too: a mount point cannot be renamed, so the agent cannot swap in another folder.
    above = sorted({each for path in kept for each in path.parents if folder in each.parents} - set(kept))
    writable = [folder, *(each for each in above if not any(path in each.parents for path in kept))]
    mounts: list[Mount] = [_read_only(top)] * (top != folder)
    mounts += [*(("--bind", str(each), str(each)) for each in writable), *map(_read_only, kept)]
    if checkout:
        mounts += await _git_folder(git.in_worktree(top), settings)
    for path in (each for each in hidden if top in each.parents and each.exists()):
        mounts.append(("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path)))
    return mounts


async def _git_folder(git: Git, settings: Path) -> list[Mount]:
    """Mounts the git folder read-only, with filtered copies over its config files, which can hold passwords."""
    found = await git.attempt("rev-parse", "--path-format=absolute", "--git-common-dir")
    if found.code != 0:
        return []
    common, given = Path(os.fsdecode(found.stdout).removesuffix("\n")), await private_settings.read(git)
    private_settings.write_user_settings(given, git, common, settings)
    (harmless := settings / "repository").write_bytes(
        private_settings.as_file(private_settings.repository_settings(given).items())
    )
    patterns = ("config", "config.worktree", "modules/*/config", "modules/*/*/config", "worktrees/*/config.worktree")
    files = [file for pattern in patterns for file in common.glob(pattern) if file.is_file()]
    return [_read_only(common), *(("--ro-bind", str(harmless), str(file)) for file in files)]


def _read_only(path: Path) -> Mount:
    return "--ro-bind", str(path), str(path)

"""Saves the work that would otherwise be lost when a session's worktree and branch are deleted."""

import asyncio
import contextlib
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import git_dir_of
from spwn.core.files import is_behind_a_link, open_within
from spwn.git import preparation
from spwn.git.command import Git, object_id, text
from spwn.git.commits import commit_tree, snapshot
from spwn.git.held_back import SecretScanner
from spwn.git.linking import link_tree
from spwn.git.loose import loose_work
from spwn.git.session_branches import SessionBranches
from spwn.git.status import status
from spwn.git.transfer import publish

_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")


class Rescued(NamedTuple):
    """What `rescue` saved: the recovery ref, if one was needed, and the paths put in the recovery folder."""

    ref: str | None
    moved: list[str]
    commit: str | None
    """A commit with the worktree's files as they were, or None if git no longer had the branch."""


async def rescue(
    project: Git, git: Git, branch: str, ref: str, recovered: Path, scanner: SecretScanner, also: Sequence[str] = ()
) -> Rescued:
    """Saves a worktree's unmerged work, committed or not, and the commits in `also`, under `ref`.

    Files that no commit may hold are put in the folder `recovered`. The worktree itself is left as it is, since its
    deletion hooks have yet to run.
    """
    worktree, tips = git.folder, [await project.commit_of(f"refs/heads/{branch}"), await project.commit_of(ref)]
    moved: list[str] = []
    if is_known_to_git(worktree):
        files, held_back = await snapshot(git, "Save a deleted session's uncommitted work", scanner)
        await publish(git, *(more := [*filter(None, [await _staged(git)]), *autostashes(git), *also]))
        tips = [files, *tips, *more]
        moved = sorted({*held_back, *await loose_work(git, preparation.ended_at(worktree))})
    elif worktree.is_dir():  # git cannot say what is new, so everything is kept
        moved = [path.name for path in worktree.iterdir() if path.name != ".git"]
    else:
        tips += [await project.commit_of(each) for each in also]
    unmerged = [tip for tip in dict.fromkeys(tips) if tip and await _is_unmerged(project, tip)]
    if unmerged:
        await project("update-ref", ref, await _join(project, unmerged))
    await keep_files(git, moved, recovered)
    return Rescued(ref if unmerged else None, moved, tips[0])


def is_known_to_git(worktree: Path) -> bool:
    return (git_dir_of(worktree) / "HEAD").exists()


async def keep_files(git: Git, paths: Sequence[str], recovered: Path) -> None:
    """Copies `paths` into the folder `recovered`, each submodule together with its git folder."""
    if git.confined and paths:  # stop the agent from changing the files
        await git.confined.halt()
    await link_files(git, paths, recovered)


async def link_files(git: Git, paths: Sequence[str], recovered: Path) -> None:
    """Like `keep_files`, but leaves the sandbox's processes running."""
    worktree, own_git_dir = git.folder, git_dir_of(git.folder).resolve()
    for path in (each for each in paths if not is_behind_a_link(worktree, each)):
        for above in (recovered / each for each in reversed(Path(path).parents[:-1])):
            if above.is_symlink():  # left by an earlier rescue
                above.unlink()
        await asyncio.to_thread(link_tree, worktree, path, recovered / path)
        is_folder = (recovered / path).is_dir() and not (recovered / path).is_symlink()
        for pointer in [each for each in (recovered / path).rglob(".git") if _is_plain_file(each)] if is_folder else ():
            named = git_dir_of(worktree / pointer.parent.relative_to(recovered)).resolve()
            inner = str(named.relative_to(own_git_dir) / "config") if own_git_dir in named.parents else None
            if inner and not is_behind_a_link(git.git_dir, inner) and _is_plain_file(git.git_dir / inner):
                pointer.unlink()
                await asyncio.to_thread(link_tree, git.git_dir, str(Path(inner).parent), pointer)
                await git.outside.attempt("config", "--file", str(pointer / "config"), "--unset", "core.worktree")


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def bring_back(recovered: Path, worktree: Path) -> None:
    """Copies what `keep_files` saved into a new worktree, over whatever is there. Blocks."""
    for source in recovered.glob("*"):
        target = worktree / source.name
        if source.is_dir() and not source.is_symlink():
            if source.name == ".git":  # replace a git folder whole: merging two would corrupt it
                shutil.rmtree(target, ignore_errors=True)
            if target.is_symlink() or target.is_file():
                target.unlink()
            target.mkdir(exist_ok=True)
            bring_back(source, target)
        else:
            shutil.rmtree(target, ignore_errors=True)
            target.unlink(missing_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


async def _staged(git: Git) -> str | None:
    """Commits the index, if it has a version of some file that is neither HEAD's nor the one on disk."""
    found = await status(git)
    if not any(change.state[0] in "MAT" and change.state[1] != "." for change in found.changes):
        return None
    async with preparation.scratch_index(git, copied=True) as temporary:
        unmerged = "\0".join(change.path for change in found.changes if change.unmerged)
        await temporary("update-index", "--force-remove", "-z", "--stdin", input=unmerged)
        tree = text(await temporary.attempt("write-tree"))
    return await commit_tree(git, tree, [found.head], "Save what a deleted session had staged", sign=False)


def autostashes(git: Git) -> list[str]:
    """Returns the commits in which an unfinished merge or rebase has put uncommitted work aside."""
    commits = []
    for git_dir, name in itertools.product({git.git_dir, git_dir_of(git.folder)}, _AUTOSTASHES):
        with contextlib.suppress(OSError), open_within(git_dir, name) as file:
            commits.append(object_id(file.read(100).decode(errors="replace").strip()))
    return commits


async def _is_unmerged(git: Git, tip: str) -> bool:
    """Returns whether `tip` has commits that are on no branch, other than sessions' branches.

    Another session's branch does not count, since it may be about to be deleted too.
    """
    return bool(await git("rev-list", "-1", tip, "--not", *SessionBranches.of(git).other_branches))


async def _join(git: Git, tips: list[str]) -> str:
    """Returns one commit from which all of `tips` can be reached, and which has the files of the first."""
    independent = (await git("merge-base", "--independent", *tips)).split()
    if independent == tips[:1]:
        return tips[0]
    return await commit_tree(git, f"{tips[0]}^{{tree}}", tips, "Save a deleted session's commits", sign=False)

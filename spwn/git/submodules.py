"""Checks out a worktree's submodules, and tells whether one holds work that exists nowhere else.

Each is cloned from the project's own copy, and keeps its git folder inside it. So it needs no network, changes nothing
in the project's configuration, and can be saved or moved as one folder.
"""

from dataclasses import replace
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.git import listing
from spwn.git.command import Git, object_id, text
from spwn.git.transfer import transfer


async def listed(git: Git, revision: str | None = None) -> list[str]:
    """Returns the paths that `.gitmodules` lists, in the work tree or at `revision`."""
    source = f"--blob={revision}:.gitmodules" if revision else "--file=.gitmodules"
    entries = text(await git.attempt("config", "-z", source, "--get-regexp", r"^submodule\..*\.path$"))
    return [entry.partition("\n")[2] for entry in entries.split("\0") if entry]


async def pinned(git: Git, *paths: str) -> dict[str, str]:
    """Returns the commit that the index has for each repository inside this one, by path."""
    entries = await listing.in_index(git, *paths)
    return {each.path: each.id for each in entries if each.mode == listing.GITLINK and each.stage == "0"}


async def fill(git: Git, project: Path) -> list[str]:
    """Checks out each submodule at the commit that the index has for it, and returns the paths of those that failed.

    `project` is the top of the person's checkout. A submodule that they have not checked out is left empty here too.
    """
    if not (git.folder / ".gitmodules").is_file() or not (paths := await listed(git)):
        return []
    failed = []
    for path, commit in (await pinned(git, *paths)).items():
        inner, own_copy = git.in_worktree(git.folder / path), project / path
        if git.confined and not (is_filled(own_copy) and path in await listed(_unconfined_in(git, project))):
            continue  # the agent can name any path, and is given only what the person has as a submodule
        if not is_filled(inner.folder):
            if not is_filled(own_copy) or any(inner.folder.glob("*")):
                continue
            await (git("init", "-q", "--", path) if git.confined else _clone(git, own_copy, inner))
        if git.confined and not await inner.commit_of(commit):
            await _copy_commit_in(_unconfined_in(git, own_copy), inner, object_id(commit))
        if await _check_out(inner, commit, own_copy):
            failed += [f"{path}/{each}" for each in await fill(inner, own_copy)]
        else:
            failed.append(path)
    return failed


def is_filled(folder: Path) -> bool:
    return (folder / ".git").exists()


async def is_unpublished(git: Git, path: str, revision: str) -> bool:
    """Returns whether `revision` of the repository at `path` has commits that it did not get from elsewhere."""
    if not is_filled(git.folder / path):
        return False
    return bool(
        (await git.in_worktree(git.folder / path).attempt("rev-list", "-1", revision, "--not", "--remotes")).stdout
    )


async def _clone(git: Git, own_copy: Path, inner: Git) -> None:
    await git("clone", "-q", "--no-checkout", "--origin=project", "--", str(own_copy), str(inner.folder))
    await inner(
        "fetch",
        "-q",
        "--no-write-fetch-head",
        "project",
        "+refs/remotes/*:refs/remotes/*",
        "+HEAD:refs/remotes/spwn/checkout",
    )
    if url := text(await git.in_worktree(own_copy).attempt("remote", "get-url", "origin")):
        await inner("remote", "add", "--", "origin", url)


def _unconfined_in(git: Git, folder: Path) -> Git:
    env = {name: value for name, value in git.outside.env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    return replace(git.outside, env=env).in_worktree(folder)


async def _copy_commit_in(own_copy: Git, inner: Git, commit: str) -> None:
    """Copies `commit` from the person's copy of a submodule, which a sandbox cannot see, into a confined one.

    Cloning is not an option: the clone's objects would be hard links, through which an agent could change the
    originals.
    """
    if not await own_copy.commit_of(commit):
        return
    had = await inner.commit_of("HEAD")
    known = [f"^{had}"] if had and await own_copy.commit_of(object_id(had)) else []
    await transfer(own_copy, inner, [commit, *known], packed=True)
    if (shallow := git_dir_of(own_copy.folder) / "shallow").exists():
        await inner.run_program("tee", "-a", ".git/shallow", input=shallow.read_bytes())


async def _check_out(inner: Git, commit: str, own_copy: Path) -> bool:
    """Checks `commit` out, fetching it if need be. Work in the submodule is never overwritten or left behind."""
    is_new = not (inner.folder / ".git" / "index").exists() and (inner.folder / ".git").is_dir()
    if not is_new and await inner.commit_of("HEAD") == commit:
        return True
    if not is_new and await is_unpublished(inner, ".", "HEAD"):
        return False
    for source in (str(own_copy), "origin"):
        if not await inner.commit_of(commit):
            await inner.attempt("fetch", "-q", "--no-write-fetch-head", "--", source, commit)
    if (await inner.attempt("checkout", "-q", "--detach", commit)).code != 0:
        return False
    await inner("update-ref", f"refs/remotes/spwn/{commit}", commit)
    return True

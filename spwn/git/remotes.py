"""Fetches and pushes one branch of a remote. Nothing here forces a push."""

from typing import NamedTuple

from spwn.core.errors import SpwnError, did_you_mean
from spwn.git.command import Git, failure, text


class Destination(NamedTuple):
    """What a remote reports about a branch that is about to be pushed to."""

    tip: str | None
    """None if the remote has no such branch."""
    default_branch: str | None


async def require_known(git: Git, remote: str) -> None:
    if remote not in (known := (await git("remote")).split()):
        raise SpwnError("invalid", f"the repository has no remote '{remote}': {did_you_mean(remote, known)}")


def tracking_ref(remote: str, branch: str) -> str:
    return f"refs/remotes/{remote}/{branch}"


async def fetch_branch(git: Git, remote: str, branch: str) -> str:
    """Fetches one branch, and returns the name of its remote-tracking ref."""
    tracking = tracking_ref(remote, branch)
    await git("fetch", "-q", "--no-write-fetch-head", "--", remote, f"+refs/heads/{branch}:{tracking}")
    return tracking


async def note_tip(git: Git, remote: str, branch: str, commit: str) -> None:
    """Updates the remote-tracking ref after a push. In a single-branch clone, `git push` does not."""
    if remote in (await git("remote")).split():
        await git("update-ref", "--create-reflog", "-m", "spwn: push", tracking_ref(remote, branch), commit)


async def destination(git: Git, remote: str, branch: str) -> Destination:
    """Looks up `branch` at the remote's push URL, which may differ from its fetch URL."""
    url, ref = text(await git.attempt("config", f"remote.{remote}.pushurl")) or remote, f"refs/heads/{branch}"
    lines = [line.split("\t") for line in (await git("ls-remote", "--symref", "--", url, "HEAD", ref)).splitlines()]
    heads = (value.removeprefix("ref: refs/heads/") for value, name in lines if name == "HEAD" and " " in value)
    return Destination(
        next((value for value, name in lines if name == ref and " " not in value), None), next(heads, None)
    )


async def push(git: Git, remote: str, commit: str, branch: str, *, with_lfs: bool) -> None:
    """Pushes `commit` to `branch`. It sets no upstream, which would need the lock on `.git/config`."""
    if with_lfs:  # normally the pre-push hook does this, but spwn runs no hooks
        await git("lfs", "push", "--", remote, commit)
    arguments = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    pushed = await git.attempt(*arguments, "--", remote, f"{commit}:refs/heads/{branch}")
    if b"\t[rejected]" in pushed.stdout:
        raise moved_on(remote, branch)
    if pushed.code != 0:
        refusals = "".join(f"\n{line.split(chr(9))[-1]}" for line in text(pushed).splitlines() if line.startswith("!"))
        raise SpwnError("git", failure(arguments, pushed).message + refusals)


def moved_on(remote: str, branch: str) -> SpwnError:
    why = f"{branch} on {remote} has commits that the session lacks"
    return SpwnError("conflict", f"the push was rejected, as {why}: sync with that branch, and push again", files=[])

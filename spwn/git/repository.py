"""Makes and removes worktrees, and owns each repository's locks.

The locks are needed because git cannot safely do such work twice at once in one repository.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.git import bases, branch_names, rollback
from spwn.git.command import Git, failure, text
from spwn.git.comparing import Comparisons, Divergence, tips
from spwn.git.rewinds import Rewinds
from spwn.git.session_branches import SessionBranches, default_name

_CHECKOUTS_AT_ONCE = 4  # more checkouts at once only make all of them slower
CREATED = "spwn: created for session {}"
"""The reflog message with which a session creates a branch whose name a user chose."""


@dataclass
class Locks:
    """One repository's locks: for changing its list of worktrees, for using its remotes, and for landing."""

    worktrees: asyncio.Lock = field(default_factory=asyncio.Lock)
    remotes: asyncio.Lock = field(default_factory=asyncio.Lock)
    landing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Repositories:
    """Opens repositories, and holds the locks and caches that the whole server shares.

    Several projects can be in one repository, so locks are keyed by the repository's common `.git` folder.
    """

    def __init__(self) -> None:
        self._common_dirs: dict[Path, Path] = {}
        self._locks: dict[Path, Locks] = defaultdict(Locks)
        self._comparisons = Comparisons()
        self._rewinds = Rewinds()
        self._checkouts = asyncio.Semaphore(_CHECKOUTS_AT_ONCE)

    async def open(self, git: Git) -> "Repository":
        """Returns the repository that `git` runs in, after trying to roll back any landing that was cut short there."""
        if git.folder not in self._common_dirs or not self._common_dirs[git.folder].is_dir():
            arguments = ("rev-parse", "--path-format=absolute", "--git-common-dir")
            found = await git.attempt(*arguments)
            if b"not a git repository" in found.stderr:
                advice = "sessions work in git worktrees, so run `git init` and make a first commit"
                raise SpwnError("git", f"{git.folder} is not a git repository: {advice}")
            if found.code != 0:
                raise failure(arguments, found)
            self._common_dirs[git.folder] = Path(text(found))
        common_dir = self._common_dirs[git.folder]
        repository = Repository(
            git, common_dir, self._locks[common_dir], self._comparisons, self._rewinds, self._checkouts
        )
        if repository.landing_note.exists():
            async with repository.locks.landing:
                with contextlib.suppress(SpwnError):
                    await rollback.roll_back(repository.landing_note, git)
        return repository


@dataclass(frozen=True)
class Repository:
    git: Git
    common_dir: Path
    locks: Locks
    comparisons: Comparisons
    rewinds: Rewinds
    checkouts: asyncio.Semaphore

    @property
    def landing_note(self) -> Path:
        """Returns the path of the rollback note for a landing in this repository (see `rollback.py`)."""
        return self.common_dir / "spwn-landing"

    @property
    def has_lfs(self) -> bool:
        return (self.common_dir / "lfs/objects").exists()

    @property
    def session_branches(self) -> SessionBranches:
        return SessionBranches(self.common_dir)

    async def divergence(self, base: str, head: str) -> Divergence:
        return await self.comparisons.divergence(self.git, base, head)

    async def fetch(self, ref: str | None, credentials: Mapping[str, str]) -> bases.Base:
        async with self.locks.remotes:
            return await bases.fetch_and_resolve(self.git.with_env(**credentials), ref)

    async def add_worktree(self, path: Path, commit: str) -> None:
        """Registers an empty, detached worktree. Its files are left to `check_out`, which is slow and needs no lock."""
        async with self.locks.worktrees:
            await self.git("worktree", "add", "-q", "--no-checkout", "--detach", str(path), commit)

    async def add_session(self, session: str, path: Path, branch: str, commit: str) -> None:
        """Like `add_worktree`, on a new branch. `session` is the session's short id.

        `--no-track` keeps git from writing to `.git/config`.
        """
        async with self.locks.worktrees:
            if branch == default_name(session):
                await self.git("worktree", "add", "-q", "--no-checkout", "--no-track", "-b", branch, str(path), commit)
            else:
                await self._create_named(session, branch, commit)
                await self.git("worktree", "add", "-q", "--no-checkout", str(path), branch)

    async def add_again(self, session: str, path: Path, branch: str, head: str) -> str:
        """Registers a worktree on a session's existing branch, and returns the branch's tip.

        If the branch has been deleted, it is made again at `head`.
        """
        await self.forget_worktree(path)
        tip = (await tips(self.git, branch)).get(branch)
        if not tip:
            if not await self.git.commit_of(head):
                raise SpwnError("git", f"its branch {branch} has been deleted, and git no longer has its commits")
            await self.add_session(session, path, branch, head)
            return head
        if tip.checkout and (tip.checkout.name != session or tip.checkout.exists()):
            raise SpwnError("conflict", f"{branch} is checked out in {tip.checkout}: switch to another branch there")
        if tip.checkout:  # this session's own worktree, in a `SPWN_HOME` that no longer exists
            await self.forget_worktree(tip.checkout)
        async with self.locks.worktrees:
            await self.git("worktree", "add", "-q", "--no-checkout", str(path), branch)
        return tip.commit

    async def check_out(self, git: Git, commit: str | None = None) -> None:
        """Checks out the files of a worktree that `add_worktree` has made, but not its submodules.

        With `commit`, the files come from that commit, though HEAD stays where it is.
        """
        # git-crypt looks for its keys in each worktree's git folder.
        if (keys := self.common_dir / "git-crypt").is_dir():
            (git_dir_of(git.folder) / keys.name).symlink_to(Path("../..") / keys.name)
        async with self.checkouts:
            how = ("read-tree", "--reset", "-u", commit) if commit else ("reset", "-q", "--hard")
            await git("-c", "checkout.workers=0", *how)

    async def remove_worktree(self, path: Path) -> None:
        """Removes a worktree, which may be missing."""
        await asyncio.to_thread(remove_tree, path)
        await self.forget_worktree(path)

    async def forget_worktree(self, path: Path) -> None:
        """Has git forget a worktree whose folder is gone."""
        async with self.locks.worktrees:
            await self.git.attempt("worktree", "remove", "--force", "--force", str(path))

    async def remove_session(self, session: str, path: Path, branch: str) -> None:
        """Removes a worktree and its branch. Either may be missing, so this also clears up after a failed creation.

        The branch is kept if somebody else made it, or if a person has it checked out.
        """
        is_named, marks = branch != default_name(session), self.session_branches
        is_its_own = not is_named or await self._has_made(session, path, branch)
        await self.remove_worktree(path)
        async with self.locks.worktrees:
            ref = f"refs/heads/{branch}"
            if is_its_own and is_named and await self.git("for-each-ref", f"refs/remotes/*/{branch}"):
                marks.mark("remote", branch, session)
            if is_its_own and not await self.git("for-each-ref", "--format=%(worktreepath)", ref):
                await self.git("update-ref", "--no-deref", "-d", ref)  # `git branch -D` would lock `.git/config`
            marks.unmark("local", branch, session)

    async def _create_named(self, session: str, branch: str, commit: str) -> None:
        """Creates a branch whose name a user chose. It is marked first, so that it is never mistaken for a person's."""
        await branch_names.require_new(self.git, branch)
        self.session_branches.mark("local", branch, session)
        arguments = ("update-ref", "--no-deref", "--create-reflog", "-m", CREATED.format(session))
        made = await self.git.attempt(*arguments, f"refs/heads/{branch}", commit, "")
        if made.code != 0:
            # This raises a clearer error if another program has just taken the name.
            await branch_names.require_new(self.git, branch)
            raise failure(arguments, made)

    async def _has_made(self, session: str, path: Path, branch: str) -> bool:
        """Returns whether the session created `branch`.

        Its mark alone is no proof, since a crash can come between marking the branch and creating it.
        """
        if not self.session_branches.is_marked("local", branch, session):
            return False
        if (path / ".git").exists() and await bases.checked_out(self.git.in_worktree(path)) == branch:
            return True
        moves = await self.git.attempt("log", "-g", "--no-show-signature", "--format=%gs", f"refs/heads/{branch}", "--")
        return CREATED.format(session) in text(moves).split("\n")

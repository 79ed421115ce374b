"""This module keeps a confined worktree's private git folder and its real one in step.

Only the session's branch and an open merge come out. Those go in too, with the index, when a person has changed them.
"""

import asyncio
import contextlib
import hashlib
import os
import re
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import stamp
from spwn.core.models import Model
from spwn.git import comparing, listing
from spwn.git.command import Git, object_id, text
from spwn.git.commits import commit_tree
from spwn.git.private import PrivateFolder
from spwn.git.transfer import keep_large_files, transfer

_NO_MONITOR = ("-c", "core.fsmonitor=false")


class Agreed(Model):
    """This is what both folders had when they were last in step. Whichever differs from it has changed since."""

    tip: str
    merging: str | None = None
    index_stamp: str = ""
    index_digest: str = ""
    """With `index_stamp`, this is of the real index. A person's `git status` changes only the stamp."""


class Mirror:
    def __init__(self, private: PrivateFolder) -> None:
        self._private = private
        self._ref = private.ref
        self._note = private.note
        self._lock = asyncio.Lock()

    async def bring_in_step(self, git: Git, *, is_in_use: bool) -> None:
        """Carries each side's changes to the other. While it `is_in_use`, the agent keeps its own index."""
        private = self._private
        async with self._lock:
            if (tip := await self._real_tip(git.outside)) is None:
                return  # the branch has been deleted, which whoever needs it will report
            if not (agreed := self._agreed()):
                await private.create(git.outside, tip)
                agreed = Agreed(tip=tip)
            await private.lend_refs(git.outside)
            inner, merging = await self._inner_tip(git, agreed), private.id_in("MERGE_HEAD")
            if inner not in (agreed.tip, tip) and tip != agreed.tip:
                tip = await self._join(git, inner, tip, agreed)
            elif (inner, merging) != (agreed.tip, agreed.merging) and tip in (agreed.tip, inner):
                await self._carry_out(git, agreed, inner, merging, tip)
                tip = agreed.tip
            if self._is_checked_out:
                await self._carry_in(git, agreed, tip, with_index=not is_in_use)

    async def carry_out(self, git: Git) -> None:
        """Like `bring_in_step`, at the end of some work. It starts no process if that has made no commit or merge."""
        agreed, private = self._agreed(), self._private
        if agreed and (private.id_in(self._ref), private.id_in("MERGE_HEAD")) != (agreed.tip, agreed.merging):
            await self.bring_in_step(git, is_in_use=True)

    def borrowed_tips(self) -> set[str]:
        """Returns the objects of the project's from which all that the private folder borrows can be reached."""
        agreed = self._agreed()
        return {*self._private.lent_tips(), *filter(None, (agreed.tip, agreed.merging) if agreed else ())}

    def forget_the_index(self) -> None:
        """Has the next visit copy the real index in, since the worktree has been checked out anew."""
        if agreed := self._agreed():
            self._save(agreed.model_copy(update={"index_stamp": ""}))

    async def show_the_index(self, git: Git) -> None:
        """Gives the real folder the branch's index, once the branch's files have been checked out inside."""
        async with self._lock:
            if agreed := self._agreed():
                await self._show(git.outside, agreed.tip, agreed.merging)
                await self._note_the_real_index(git.outside, agreed)
                self._save(agreed)

    @property
    def _is_checked_out(self) -> bool:
        """While a person has another commit checked out, as in a rebase, the real index is theirs alone."""
        head = (self._private.real / "HEAD").read_bytes().strip()
        return self._ref == "HEAD" or head in (os.fsencode(f"ref: {self._ref}"), b"ref: refs/heads/.invalid")

    def _agreed(self) -> Agreed | None:
        with contextlib.suppress(FileNotFoundError):
            return Agreed.model_validate_json(self._note.read_bytes())
        return None

    def _save(self, agreed: Agreed) -> None:
        (draft := self._note.with_suffix(".new")).write_text(agreed.model_dump_json())
        draft.replace(self._note)

    async def _real_tip(self, outside: Git) -> str | None:
        folder = self._private.real if self._ref == "HEAD" else self._private.common
        return _id_in(folder / self._ref) or await outside.commit_of(self._ref)

    async def _inner_tip(self, git: Git, agreed: Agreed) -> str:
        """A branch that the agent has renamed or deleted is put back where it was."""
        if tip := self._private.id_in(self._ref) or await git.commit_of(self._ref):
            return object_id(tip)
        await git("update-ref", self._ref, agreed.tip)
        return agreed.tip

    async def _carry_out(self, git: Git, agreed: Agreed, inner: str, merging: str | None, real: str) -> None:
        await self._take(git, agreed, inner, merging)
        if inner != real:
            await git.outside("update-ref", "-m", "spwn: from the sandbox", self._ref, inner, real)
        if self._is_checked_out:
            await self._show(git.outside, inner, merging)
            await self._note_the_real_index(git.outside, agreed)
        agreed.tip, agreed.merging = inner, merging
        self._save(agreed)

    async def _take(self, git: Git, agreed: Agreed, inner: str, merging: str | None) -> None:
        """Commits that git refuses are undone inside, or nothing could ever come out again. Their files stay."""
        try:
            await transfer(git, git.outside, [*filter(None, (inner, merging)), f"^{agreed.tip}"])
        except SpwnError as error:
            if error.details.get("reason") != "malformed":
                raise
            await git("update-ref", self._ref, agreed.tip)
            await git("reset", "-q")
            raise SpwnError("git", f"the agent's commits were refused, and are undone: {error}") from None
        if (git.git_dir / "lfs").exists():
            await asyncio.to_thread(keep_large_files, git)

    async def _join(self, git: Git, inner: str, real: str, agreed: Agreed) -> str:
        """Both the agent and a person have committed. The files hold the work of both, and so now does the history.

        If the person has rewritten the branch, the agent's commits would bring the old ones back, so they go aside.
        """
        outside = git.outside
        await self._take(git, agreed, inner, None)
        if not await outside.succeeds("merge-base", "--is-ancestor", agreed.tip, real):
            await outside("update-ref", "--create-reflog", f"refs/spwn/rewritten/{self._private.folder.name}", inner)
            return real
        tree, conflicts = await comparing.preview(outside, real, inner)
        message = "Join the agent's commits to those made beside it"
        joined = await commit_tree(
            outside, f"{real}^{{tree}}" if conflicts else tree, [real, inner], message, sign=False
        )
        await outside("update-ref", "-m", "spwn: join", self._ref, joined, real)
        if self._is_checked_out:
            await self._show(outside, joined, None)
        return joined

    async def _show(self, outside: Git, tip: str, merging: str | None) -> None:
        """Gives the real folder the index, and any open merge, that git would have left there."""
        tree, stages = tip, list[str]()
        if merging:
            merged = await outside.attempt("merge-tree", "--write-tree", "-z", "--no-messages", tip, merging)
            tree, *stages = filter(None, text(merged).split("\0")) if merged.stdout else [tip]
        await outside(*_NO_MONITOR, "read-tree", "--reset", "-i", tree)
        if stages:
            paths = (entry.partition("\t")[2] for entry in stages)
            entries = [*(f"0 {'0' * len(tip)} 0\t{path}" for path in paths), *stages, ""]
            await outside(*_NO_MONITOR, "update-index", "-z", "--index-info", input="\0".join(entries))
        for name, content in {"MERGE_HEAD": merging, "MERGE_MSG": f"Merge {self._private.base or merging}"}.items():
            if merging:
                (self._private.real / name).write_bytes(os.fsencode(f"{content}\n"))
            else:
                (self._private.real / name).unlink(missing_ok=True)

    async def _note_the_real_index(self, outside: Git, agreed: Agreed) -> list[str]:
        """Returns the paths of repositories inside this one, having told the real git not to look into them.

        The agent writes their settings, and a person's own `git status` would run the programs that those name.
        """
        listed = await outside(*_NO_MONITOR, "ls-files", "-z", "--stage")
        has_any = f"{listing.GITLINK} " in listed
        inner = re.findall(rf"(?:^|\0){listing.GITLINK} \w+ 0\t([^\0]+)", listed) if has_any else []
        if inner:
            await outside(*_NO_MONITOR, "update-index", "--skip-worktree", "-z", "--stdin", input="\0".join(inner))
        agreed.index_stamp = stamp(self._private.real / "index")
        agreed.index_digest = hashlib.sha256(os.fsencode(listed)).hexdigest()
        return inner

    async def _carry_in(self, git: Git, agreed: Agreed, tip: str, *, with_index: bool) -> None:
        before, merging = agreed.model_copy(), _id_in(self._private.real / "MERGE_HEAD")
        if tip != agreed.tip:
            await git("update-ref", "-m", "reset: as it is outside the sandbox", self._ref, tip)
        has_moved = (tip, merging) != (agreed.tip, agreed.merging) or not agreed.index_stamp
        if has_moved or (with_index and stamp(self._private.real / "index") != agreed.index_stamp):
            inner = await self._note_the_real_index(git.outside, agreed)
            if is_narrowed := self._private.copy_sparse_patterns():  # as `session-created` may have it
                for name in ("core.sparseCheckout", "core.sparseCheckoutCone"):
                    await git("config", name, text(await git.outside.attempt("config", "--bool", name)) or "false")
            if has_moved or is_narrowed or agreed.index_digest != before.index_digest:
                await self._copy_the_index(git, inner, merging)
        agreed.tip, agreed.merging = tip, merging
        if agreed != before:
            self._save(agreed)

    async def _copy_the_index(self, git: Git, inner: list[str], merging: str | None) -> None:
        private = self._private
        if not merging and private.id_in("MERGE_HEAD"):
            await git("merge", "--quit")
        for file in (*private.real.glob("sharedindex.*"), private.real / "index", private.real / "MERGE_HEAD"):
            private.copy_in(file)
        if inner:
            await git("update-index", "--no-skip-worktree", "-z", "--stdin", input="\0".join(inner))
        await git.attempt("update-index", "-q", "--unmerged", "--refresh")


def _id_in(file: Path) -> str | None:
    """Reads a file of the real repository's that starts with an object's id, which saves a process."""
    with contextlib.suppress(OSError, IndexError, SpwnError):
        return object_id(file.read_text(errors="replace").split()[0])
    return None

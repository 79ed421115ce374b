"""Reconciles a confined worktree's private git folder (see `private.py`) with its real one.

The agent commits in the private folder, while people and the rest of spwn use the real one. Only the session's branch
and an open merge are exported from the sandbox. When a person changes those or the index, they are imported into it.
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


class Baseline(Model):
    """What both git folders held when they were last reconciled. A side that differs from this has changed since."""

    tip: str
    merging: str | None = None
    index_stamp: str = ""
    index_digest: str = ""
    """A hash of the real index's entries. A person's `git status` changes `index_stamp`, but not this."""


class Mirror:
    def __init__(self, private: PrivateFolder) -> None:
        self._private = private
        self._ref = private.ref
        self._note = private.note
        self._lock = asyncio.Lock()

    async def reconcile(self, git: Git, *, is_in_use: bool) -> None:
        """Copies each side's changes to the other. While the worktree `is_in_use`, the agent keeps its own index."""
        private = self._private
        async with self._lock:
            if (tip := await self._real_tip(git.outside)) is None:
                return  # the branch has been deleted; the operation that needs it will report that
            if not (baseline := self._baseline()):
                await private.create(git.outside, tip)
                baseline = Baseline(tip=tip)
            await private.lend_refs(git.outside)
            inner, merging = await self._inner_tip(git, baseline), private.id_in("MERGE_HEAD")
            if inner not in (baseline.tip, tip) and tip != baseline.tip:
                tip = await self._join(git, inner, tip, baseline)
            elif (inner, merging) != (baseline.tip, baseline.merging) and tip in (baseline.tip, inner):
                await self._export(git, baseline, inner, merging, tip)
                tip = baseline.tip
            if self._is_checked_out:
                await self._import(git, baseline, tip, with_index=not is_in_use)

    async def export_changes(self, git: Git) -> None:
        """Like `reconcile`, after work in the sandbox. It starts no process unless that work committed or merged."""
        baseline, private = self._baseline(), self._private
        if baseline and (private.id_in(self._ref), private.id_in("MERGE_HEAD")) != (baseline.tip, baseline.merging):
            await self.reconcile(git, is_in_use=True)

    def borrowed_tips(self) -> set[str]:
        """Returns the project's commits and tags that the private folder depends on, through its alternates."""
        baseline = self._baseline()
        return {*self._private.lent_tips(), *filter(None, (baseline.tip, baseline.merging) if baseline else ())}

    def forget_index(self) -> None:
        """Makes the next `reconcile` import the real index, after the worktree has been checked out afresh."""
        if baseline := self._baseline():
            self._save(baseline.model_copy(update={"index_stamp": ""}))

    async def reset_real_index(self, git: Git) -> None:
        """Resets the real index to the branch, after the branch's files have been checked out in the sandbox."""
        async with self._lock:
            if baseline := self._baseline():
                await self._write_real_index(git.outside, baseline.tip, baseline.merging)
                await self._record_real_index(git.outside, baseline)
                self._save(baseline)

    @property
    def _is_checked_out(self) -> bool:
        """False while a person has another commit checked out, as in a rebase. The real index is then left alone."""
        head = (self._private.real / "HEAD").read_bytes().strip()
        return self._ref == "HEAD" or head in (os.fsencode(f"ref: {self._ref}"), b"ref: refs/heads/.invalid")

    def _baseline(self) -> Baseline | None:
        with contextlib.suppress(FileNotFoundError):
            return Baseline.model_validate_json(self._note.read_bytes())
        return None

    def _save(self, baseline: Baseline) -> None:
        (draft := self._note.with_suffix(".new")).write_text(baseline.model_dump_json())
        draft.replace(self._note)

    async def _real_tip(self, outside: Git) -> str | None:
        folder = self._private.real if self._ref == "HEAD" else self._private.common
        return _id_in(folder / self._ref) or await outside.commit_of(self._ref)

    async def _inner_tip(self, git: Git, baseline: Baseline) -> str:
        """Returns the branch's tip in the private folder.

        If the agent renamed or deleted the branch, it is restored.
        """
        if tip := self._private.id_in(self._ref) or await git.commit_of(self._ref):
            return object_id(tip)
        await git("update-ref", self._ref, baseline.tip)
        return baseline.tip

    async def _export(self, git: Git, baseline: Baseline, inner: str, merging: str | None, real: str) -> None:
        await self._export_objects(git, baseline, inner, merging)
        if inner != real:
            await git.outside("update-ref", "-m", "spwn: from the sandbox", self._ref, inner, real)
        if self._is_checked_out:
            await self._write_real_index(git.outside, inner, merging)
            await self._record_real_index(git.outside, baseline)
        baseline.tip, baseline.merging = inner, merging
        self._save(baseline)

    async def _export_objects(self, git: Git, baseline: Baseline, inner: str, merging: str | None) -> None:
        """Copies the agent's new objects to the project's repository.

        Commits that git refuses as malformed are undone in the sandbox, or they would block every later export. Their
        files stay in the worktree.
        """
        try:
            await transfer(git, git.outside, [*filter(None, (inner, merging)), f"^{baseline.tip}"])
        except SpwnError as error:
            if error.details.get("reason") != "malformed":
                raise
            await git("update-ref", self._ref, baseline.tip)
            await git("reset", "-q")
            raise SpwnError("git", f"the agent's commits were refused, and are undone: {error}") from None
        if (git.git_dir / "lfs").exists():
            await asyncio.to_thread(keep_large_files, git)

    async def _join(self, git: Git, inner: str, real: str, baseline: Baseline) -> str:
        """Merges the two tips when both the agent and a person have committed, and returns the branch's new tip.

        If the person has rewritten the branch, merging would bring the old commits back, so the agent's commits are
        saved under `refs/spwn/rewritten/` instead.
        """
        outside = git.outside
        await self._export_objects(git, baseline, inner, None)
        if not await outside.succeeds("merge-base", "--is-ancestor", baseline.tip, real):
            await outside("update-ref", "--create-reflog", f"refs/spwn/rewritten/{self._private.folder.name}", inner)
            return real
        tree, conflicts = await comparing.preview(outside, real, inner)
        message = "Join the agent's commits to those made beside it"
        joined = await commit_tree(
            outside, f"{real}^{{tree}}" if conflicts else tree, [real, inner], message, sign=False
        )
        await outside("update-ref", "-m", "spwn: join", self._ref, joined, real)
        if self._is_checked_out:
            await self._write_real_index(outside, joined, None)
        return joined

    async def _write_real_index(self, outside: Git, tip: str, merging: str | None) -> None:
        """Gives the real folder the index, and any open merge, that git would have left had it worked there."""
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

    async def _record_real_index(self, outside: Git, baseline: Baseline) -> list[str]:
        """Records the real index in `baseline`. Returns the paths of nested repositories, now marked skip-worktree.

        The agent writes their configuration, and a person's `git status` would otherwise run the programs that it
        names.
        """
        listed = await outside(*_NO_MONITOR, "ls-files", "-z", "--stage")
        has_any = f"{listing.GITLINK} " in listed
        inner = re.findall(rf"(?:^|\0){listing.GITLINK} \w+ 0\t([^\0]+)", listed) if has_any else []
        if inner:
            await outside(*_NO_MONITOR, "update-index", "--skip-worktree", "-z", "--stdin", input="\0".join(inner))
        baseline.index_stamp = stamp(self._private.real / "index")
        baseline.index_digest = hashlib.sha256(os.fsencode(listed)).hexdigest()
        return inner

    async def _import(self, git: Git, baseline: Baseline, tip: str, *, with_index: bool) -> None:
        before, merging = baseline.model_copy(), _id_in(self._private.real / "MERGE_HEAD")
        if tip != baseline.tip:
            await git("update-ref", "-m", "reset: as it is outside the sandbox", self._ref, tip)
        has_moved = (tip, merging) != (baseline.tip, baseline.merging) or not baseline.index_stamp
        if has_moved or (with_index and stamp(self._private.real / "index") != baseline.index_stamp):
            inner = await self._record_real_index(git.outside, baseline)
            if is_narrowed := self._private.copy_sparse_patterns():  # a `session-created` hook may have set these
                for name in ("core.sparseCheckout", "core.sparseCheckoutCone"):
                    await git("config", name, text(await git.outside.attempt("config", "--bool", name)) or "false")
            if has_moved or is_narrowed or baseline.index_digest != before.index_digest:
                await self._import_index(git, inner, merging)
        baseline.tip, baseline.merging = tip, merging
        if baseline != before:
            self._save(baseline)

    async def _import_index(self, git: Git, inner: list[str], merging: str | None) -> None:
        private = self._private
        if not merging and private.id_in("MERGE_HEAD"):
            await git("merge", "--quit")
        for file in (*private.real.glob("sharedindex.*"), private.real / "index", private.real / "MERGE_HEAD"):
            private.copy_in(file)
        if inner:
            await git("update-index", "--no-skip-worktree", "-z", "--stdin", input="\0".join(inner))
        await git.attempt("update-index", "-q", "--unmerged", "--refresh")


def _id_in(file: Path) -> str | None:
    """Returns the object id at the start of a file in the real git folder. Reading it saves starting git."""
    with contextlib.suppress(OSError, IndexError, SpwnError):
        return object_id(file.read_text(errors="replace").split()[0])
    return None

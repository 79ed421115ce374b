"""This module gives a confined worktree a git folder of its own, and keeps the real one in step with it.

The real folder would let an agent move any branch, or write a hook. So inside the sandbox, a private one is mounted
where the worktree's `.git` file points, and borrows the project's objects. Outside, the folder stays a linked worktree.

Only three things cross: the session's branch, an open merge, and inward, the index and the base. The agent can write
anything in the private folder, so the server follows no link there, and runs no git on it outside the sandbox.
"""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.core.files import is_behind_a_link, open_within, stamp
from spwn.core.models import Model
from spwn.git import listing, private_settings
from spwn.git.command import Git, text
from spwn.git.commits import commit_tree
from spwn.git.transfer import keep_large_files, transfer

_OBJECT_ID = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")
_WRECKED = re.compile(
    r"not a git repository|bad (config|object)|index file|corrupt|work ?tree|repository format|repo version"
)
_ALTERNATES = "objects/info/alternates"
_NO_MONITOR = ("-c", "core.fsmonitor=false")


class Agreed(Model):
    """This is what both folders had when they were last in step. Whichever differs from it has changed since."""

    tip: str
    merging: str | None = None
    index_stamp: str = ""
    index_digest: str = ""
    """With `index_stamp`, this is of the real index. A person's `git status` changes only the stamp."""
    bases: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)


class PrivateRepository:
    """`folder` is the server's own. `branch` is None for a worktree that is thrown away, of which nothing comes out."""

    def __init__(self, folder: Path, worktree: Path, branch: str | None, base: str | None) -> None:
        self.git_dir = folder / "git"
        self._folder = folder
        self._worktree = worktree
        self._ref = f"refs/heads/{branch}" if branch else "HEAD"
        self._base = base
        self._note = folder / "agreed.json"
        self._first_refs = folder / "first-refs"
        self._lock = asyncio.Lock()
        self._last_listing: tuple[object, str] = None, ""

    @property
    def _real(self) -> Path:
        return Path(os.path.normpath(git_dir_of(self._worktree)))

    def outside(self, git: Git) -> Git:
        """Returns git for the real folder, with an empty work tree, so that it touches nothing of the agent's."""
        (empty := self._folder / "empty").mkdir(parents=True, exist_ok=True)
        return git.in_worktree(empty).with_env(GIT_DIR=str(self._real), GIT_WORK_TREE=str(empty))

    async def mounts(self, outside: Git, settings_folder: Path) -> list[tuple[str, str, str]]:
        """Returns bubblewrap's arguments for the worktree and its git, having written the settings that git reads."""
        common = self._real.parent.parent
        private_settings.write_the_persons(await private_settings.read(outside), outside, common, settings_folder)
        self.git_dir.mkdir(exist_ok=True)
        if not is_behind_a_link(self.git_dir, _ALTERNATES):  # the project may have been moved
            with contextlib.suppress(OSError):
                (draft := self._folder / "alternates").write_bytes(bytes(common / "objects") + b"\n")
                draft.replace(self.git_dir / _ALTERNATES)
        stores = await asyncio.to_thread(_object_stores, common / "objects")
        shown = [self._worktree / ".git", *stores, common / "lfs/objects", common / "git-crypt"]
        return [
            ("--bind", str(self._worktree), str(self._worktree)),
            ("--bind", str(self.git_dir), str(self._real)),
            *(("--ro-bind", str(path), str(path)) for path in shown if path.exists()),
        ]

    async def bring_in_step(self, git: Git, *, is_in_use: bool) -> None:
        """Carries each side's changes to the other. While it `is_in_use`, the agent keeps its own index."""
        async with self._lock:
            tip, bases = await self._real_tips(git.outside)
            if tip is None:  # the branch has been deleted, which whoever needs it will report
                return
            agreed = self._agreed() or await self._create(git, tip)
            inner, merging = await self._inner_tip(git, agreed), self._inner_id("MERGE_HEAD")
            if inner not in (agreed.tip, tip) and tip != agreed.tip:
                tip = await self._join(git, inner, tip, agreed)
            elif (inner, merging) != (agreed.tip, agreed.merging) and tip in (agreed.tip, inner):
                await self._carry_out(git, agreed, inner, merging, tip)
                tip = agreed.tip
            await self._carry_in(git, agreed, tip, bases, with_index=not is_in_use)

    async def carry_out(self, git: Git) -> None:
        """Like `bring_in_step`, at the end of some work. It starts no process if that has made no commit or merge."""
        agreed = self._agreed()
        if agreed and (self._inner_id(self._ref), self._inner_id("MERGE_HEAD")) != (agreed.tip, agreed.merging):
            await self.bring_in_step(git, is_in_use=True)

    async def side_work(self, git: Git) -> list[str]:
        """Returns the commits of the agent's own branches, tags and stashes, which go with the private folder."""
        agreed = self._agreed()
        if agreed is None:
            return []
        known = {*self._first_refs.read_text(errors="replace").split(), *agreed.bases.values()}
        tips = await git("for-each-ref", "--format=%(objectname) %(objecttype)", "refs/heads", "refs/tags")
        stashes = text(await git.attempt("rev-list", "-g", "refs/stash", "--")).split()
        commits = [line.split()[0] for line in tips.splitlines() if line.endswith(" commit")]
        return [each for each in [*commits, *stashes] if each not in known and _OBJECT_ID.match(f"{each}\n".encode())]

    def mend(self, failure: SpwnError) -> bool:
        """Repairs what the agent has wrecked, if `failure` says so, and returns whether it did. Nothing may run."""
        if not (self._note.exists() and _WRECKED.search(failure.message)):
            return False
        if (first := self._folder / "first-config").exists() and not (self.git_dir / "config").is_dir():
            first.replace(self.git_dir / "config")  # which may be enough, and keeps its branches
        else:
            self._note.unlink()
            self.git_dir.rename(self._folder / f"wrecked-{os.urandom(4).hex()}")
        return True

    def _agreed(self) -> Agreed | None:
        with contextlib.suppress(FileNotFoundError):
            return Agreed.model_validate_json(self._note.read_bytes())
        return None

    def _save(self, agreed: Agreed) -> None:
        (draft := self._note.with_suffix(".new")).write_text(agreed.model_dump_json())
        draft.replace(self._note)

    async def _real_tips(self, outside: Git) -> tuple[str | None, dict[str, str]]:
        if self._ref == "HEAD":
            return await outside.commit_of("HEAD"), {}
        bases = [f"refs/heads/{self._base}", f"refs/remotes/*/{self._base}"] if self._base else []
        if (stored := self._refs_as_stored([self._ref, *bases])) != self._last_listing[0]:
            listed = await outside("for-each-ref", "--format=%(refname) %(objectname)", self._ref, *bases)
            self._last_listing = stored, listed
        tips = dict(line.split() for line in self._last_listing[1].splitlines())
        return tips.pop(self._ref, None), tips

    def _refs_as_stored(self, patterns: list[str]) -> object:
        """Returns a value that changes whenever one of these refs does. Reading it saves a process at most visits."""
        common = self._real.parent.parent
        with contextlib.suppress(OSError):
            files = [file for each in (*patterns, "reftable/tables.list") for file in common.glob(each)]
            return common, stamp(common / "packed-refs"), {file: file.read_bytes() for file in files}
        return object()

    def _inner_id(self, name: str) -> str | None:
        with contextlib.suppress(OSError), open_within(self.git_dir, name) as file:
            if found := _OBJECT_ID.match(file.read(65)):
                return found[1].decode()
        return None

    async def _inner_tip(self, git: Git, agreed: Agreed) -> str:
        """A branch that the agent has renamed or deleted is put back where it was."""
        if not (tip := self._inner_id(self._ref)):
            tip = await git.commit_of(self._ref)
            if not (tip and _OBJECT_ID.fullmatch(f"{tip}\n".encode())):
                await git("update-ref", self._ref, tip := agreed.tip)
        return tip

    async def _create(self, git: Git, tip: str) -> Agreed:
        common, draft = self._real.parent.parent, self._folder / "draft"
        shown = ("--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        settings, refs = await asyncio.gather(private_settings.read(git.outside), git.outside("for-each-ref", *shown))
        own = {
            name: value
            for name, value in private_settings.of_the_repository(settings).items()
            if "refstorage" not in name
        }
        own.pop("extensions.worktreeconfig", None)
        listed = "".join(f"{line}\n" for line in refs.splitlines() if " refs/heads/spwn/" not in line)
        files = {
            "HEAD": f"{tip}\n" if self._ref == "HEAD" else f"ref: {self._ref}\n",
            "packed-refs": listed,
            _ALTERNATES: f"{common / 'objects'}\n",
            **({} if self._ref == "HEAD" else {self._ref: f"{tip}\n"}),
        }
        shutil.rmtree(draft, ignore_errors=True)
        for name in ("refs/heads", "refs/tags", "objects/pack", "info"):
            (draft / name).mkdir(parents=True)
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(os.fsencode(content))
        (draft / "config").write_bytes(private_settings.as_file({**own, "core.logallrefupdates": "true"}.items()))
        shutil.copyfile(draft / "config", self._folder / "first-config")
        for source, name in ((common, "shallow"), (self._real, "info/sparse-checkout")):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(source / name, draft / name)
        if (common / "git-crypt").is_dir():
            (draft / "git-crypt").symlink_to("../../git-crypt")
        self.git_dir.mkdir(exist_ok=True)
        for entry in draft.iterdir():
            if (there := self.git_dir / entry.name).is_dir():  # from a try that was cut short
                shutil.rmtree(there, ignore_errors=True)
            entry.replace(there)
        self._first_refs.write_bytes(os.fsencode(listed))
        return Agreed(tip=tip)

    async def _carry_out(self, git: Git, agreed: Agreed, inner: str, merging: str | None, real: str) -> None:
        outside = git.outside
        await self._take(git, agreed, inner, merging)
        if inner != real:
            await outside("update-ref", "-m", "spwn: from the sandbox", self._ref, inner, real)
        await self._show(outside, inner, merging)
        agreed.tip, agreed.merging = inner, merging
        await self._note_the_real_index(outside, agreed)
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
        if (self.git_dir / "lfs").exists():
            await asyncio.to_thread(keep_large_files, git)

    async def _join(self, git: Git, inner: str, real: str, agreed: Agreed) -> str:
        """Both the agent and a person have committed. The files hold the work of both, and so now does the history."""
        await self._take(git, agreed, inner, None)
        message = "Join the agent's commits to those made beside it"
        joined = await commit_tree(git.outside, f"{real}^{{tree}}", [real, inner], message, sign=False)
        await git.outside("update-ref", "-m", "spwn: join", self._ref, joined, real)
        return joined

    async def _show(self, outside: Git, tip: str, merging: str | None) -> None:
        """Gives the real folder the index, and any open merge, that git would have left there."""
        tree, stages = tip, list[str]()
        if merging:
            merged = await outside.attempt("merge-tree", "--write-tree", "-z", "--no-messages", tip, merging)
            tree, *stages = filter(None, text(merged).split("\0")) if merged.stdout else [tip]
        await outside(*_NO_MONITOR, "read-tree", "--reset", "-i", tree)
        if stages:
            removals = (f"0 {'0' * len(tip)} 0\t{entry.partition(chr(9))[2]}" for entry in stages)
            await outside(*_NO_MONITOR, "update-index", "-z", "--index-info", input="\0".join([*removals, *stages, ""]))
        for name, content in {"MERGE_HEAD": merging, "MERGE_MSG": f"Merge {self._base or merging}"}.items():
            if merging:
                (self._real / name).write_bytes(os.fsencode(f"{content}\n"))
            else:
                (self._real / name).unlink(missing_ok=True)

    async def _note_the_real_index(self, outside: Git, agreed: Agreed) -> list[str]:
        """Returns the paths of repositories inside this one, having told the real git not to look into them.

        The agent writes their settings, and a person's own `git status` would run the programs that those name.
        """
        listed = await outside(*_NO_MONITOR, "ls-files", "-z", "--stage")
        inner = re.findall(rf"(?:^|\0){listing.GITLINK} \w+ 0\t([^\0]+)", listed) if listing.GITLINK in listed else []
        if inner:
            await outside(*_NO_MONITOR, "update-index", "--skip-worktree", "-z", "--stdin", input="\0".join(inner))
        agreed.index_stamp = stamp(self._real / "index")
        agreed.index_digest = hashlib.sha256(os.fsencode(listed)).hexdigest()
        return inner

    async def _carry_in(self, git: Git, agreed: Agreed, tip: str, bases: dict[str, str], *, with_index: bool) -> None:
        before, merging = agreed.model_copy(), None
        with contextlib.suppress(FileNotFoundError):
            merging = (self._real / "MERGE_HEAD").read_text().split()[0]
        moves = {ref: commit for ref, commit in bases.items() if agreed.bases.get(ref) != commit}
        moves |= {self._ref: tip} if tip != agreed.tip else {}
        if moves:
            lines = "".join(f"update {ref} {commit}\n" for ref, commit in moves.items())
            await git("update-ref", "-m", "reset: as it is outside the sandbox", "--stdin", input=lines)
        has_moved = (tip, merging) != (agreed.tip, agreed.merging) or not agreed.index_stamp
        if has_moved or (with_index and stamp(self._real / "index") != agreed.index_stamp):
            inner = await self._note_the_real_index(git.outside, agreed)
            if has_moved or agreed.index_digest != before.index_digest:
                await self._copy_the_index(git, inner, merging)
        agreed.tip, agreed.merging, agreed.bases = tip, merging, bases
        if agreed != before:
            self._save(agreed)

    async def _copy_the_index(self, git: Git, inner: list[str], merging: str | None) -> None:
        if not merging and self._inner_id("MERGE_HEAD"):
            await git("merge", "--quit")
        names = ["index", *(each.name for each in self._real.glob("sharedindex.*")), *["MERGE_HEAD"] * bool(merging)]
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                Path(shutil.copy2(self._real / name, self._folder / "copy")).replace(self.git_dir / name)
        if inner:
            await git("update-index", "--no-skip-worktree", "-z", "--stdin", input="\0".join(inner))
        await git.attempt("update-index", "-q", "--unmerged", "--refresh")


def _object_stores(objects: Path) -> list[Path]:
    """Returns a folder of objects, with those that it borrows from."""
    stores = [objects]
    for store in stores:
        with contextlib.suppress(OSError):
            lines = os.fsdecode((store / "info/alternates").read_bytes()).splitlines()
            named = (Path(os.path.normpath(store / line)) for line in lines if line and not line.startswith("#"))
            stores += [each for each in named if each not in stores]
    return stores

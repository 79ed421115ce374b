"""Gives a confined worktree a git folder of its own.

The real folder would let an agent move any branch, or write a hook. So inside the sandbox, a private one is mounted
where the worktree's `.git` file points, and borrows the project's objects and refs. Outside, the folder stays a linked
worktree, and `mirror.py` reconciles the two.

The agent can write anything in the private folder. So the server follows no symlink there, writes only by renaming a
file into it, and runs no git on it outside the sandbox.
"""

import asyncio
import contextlib
import os
import re
import shutil
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.core.files import is_behind_a_link, open_within, stamp
from spwn.core.limits import MB
from spwn.git import private_settings
from spwn.git.command import Git, text
from spwn.git.session_branches import PREFIX, SessionBranches

_OBJECT_ID = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")
_CORRUPTED = re.compile(
    r"not a git repository|bad (config|object)|index file|corrupt|work ?tree|repo\w* (format|version)"
)
_ALTERNATES, _SPARSE = "objects/info/alternates", "info/sparse-checkout"
_MOST_PACKED_REFS = 64 * MB


class PrivateFolder:
    """A confined worktree's private git folder, `git_dir`, and the server's records of it.

    Both are in `folder`, of which the sandbox sees only `git_dir`. `ref` is the session's branch, or HEAD for a
    throwaway worktree.
    """

    def __init__(self, folder: Path, worktree: Path, ref: str, base: str | None) -> None:
        self.git_dir = folder / "git"
        self.folder = folder
        self.ref = ref
        self.base = base
        self.note = folder / "agreed.json"
        """Where `Mirror` stores its baseline. If this file is missing, the private folder is made afresh."""
        self._worktree = worktree
        self._lent = folder / "lent-refs"
        self._first_config = folder / "first-config"
        self._refs_when_lent: object = None

    @property
    def real(self) -> Path:
        """Returns the worktree's real git folder. The `.git` file that names it is read-only in the sandbox."""
        return Path(os.path.normpath(git_dir_of(self._worktree)))

    @property
    def common(self) -> Path:
        return self.real.parent.parent

    def outside(self, git: Git) -> Git:
        """Returns a `Git` for the real folder, with an empty work tree so that it reads none of the agent's files."""
        (empty := self.folder / "empty").mkdir(parents=True, exist_ok=True)
        return git.in_worktree(empty).with_env(GIT_DIR=str(self.real), GIT_WORK_TREE=str(empty))

    async def mounts(self, outside: Git, settings_folder: Path) -> list[tuple[str, str, str]]:
        """Writes the sandbox's git settings, and returns bubblewrap's mounts for the worktree and its git folders."""
        common = self.common
        private_settings.write_user_settings(await private_settings.read(outside), outside, common, settings_folder)
        self.git_dir.mkdir(exist_ok=True)
        with contextlib.suppress(OSError):  # the project may have been moved
            if not is_behind_a_link(self.git_dir, _ALTERNATES):
                self._put(_ALTERNATES, bytes(common / "objects") + b"\n")
        stores = await asyncio.to_thread(_object_stores, common / "objects")
        shown = [self._worktree / ".git", *stores, common / "lfs/objects", common / "git-crypt"]
        return [
            ("--bind", str(self._worktree), str(self._worktree)),
            ("--bind", str(self.git_dir), str(self.real)),
            *(("--ro-bind", str(path), str(path)) for path in shown if path.exists()),
        ]

    def id_in(self, name: str) -> str | None:
        """Returns the object id in one of the private folder's files, such as MERGE_HEAD or a loose ref."""
        found = _OBJECT_ID.match(self._read(name, 65))
        return found[1].decode() if found else None

    def copy_in(self, source: Path) -> None:
        """Copies a file to the top of the private folder, if there is such a file."""
        with contextlib.suppress(FileNotFoundError):
            Path(shutil.copy2(source, self.folder / "copy")).replace(self.git_dir / source.name)

    def copy_sparse_patterns(self) -> bool:
        """Copies the real folder's sparse-checkout patterns to the private one, and returns whether they changed."""
        with contextlib.suppress(FileNotFoundError):
            patterns = (self.real / _SPARSE).read_bytes()
            if patterns != self._read(_SPARSE, len(patterns) + 1) and not is_behind_a_link(self.git_dir, _SPARSE):
                self._put(_SPARSE, patterns)
                return True
        return False

    async def create(self, outside: Git, tip: str) -> None:
        settings = private_settings.repository_settings(await private_settings.read(outside))
        own = {name: value for name, value in settings.items() if not name.endswith(("refstorage", "worktreeconfig"))}
        files = {"HEAD": f"ref: {self.ref}", self.ref: tip, _ALTERNATES: str(self.common / "objects")}
        shutil.rmtree(draft := self.folder / "draft", ignore_errors=True)
        for name in ("refs/heads", "refs/tags", "objects/pack", "info"):
            (draft / name).mkdir(parents=True)
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(os.fsencode(f"{content}\n"))
        for file in (draft / "config", self._first_config):
            file.write_bytes(private_settings.as_file({**own, "core.logallrefupdates": "true"}.items()))
        if (self.common / "git-crypt").is_dir():
            (draft / "git-crypt").symlink_to("../../git-crypt")
        self.git_dir.mkdir(exist_ok=True)
        for entry in draft.iterdir():
            shutil.rmtree(self.git_dir / entry.name, ignore_errors=True)  # left by an interrupted `create`
            entry.replace(self.git_dir / entry.name)
        self._refs_when_lent = None

    async def lend_refs(self, outside: Git) -> None:
        """Copies the project's branches and tags into the private `packed-refs`, keeping any that the agent packed."""
        if (stored := self._refs_as_stored()) == self._refs_when_lent:
            return
        listed = await outside(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"
        )
        named = SessionBranches(self.common).marked("local")

        def is_lent(line: str) -> bool:
            branch = line.partition(" refs/heads/")[2]
            return branch == self.base or not (branch.startswith(PREFIX) or branch in named)

        lent = [os.fsencode(line) for line in listed.split("\n") if line and is_lent(line)]
        packed = {each for each in self._read("packed-refs", _MOST_PACKED_REFS).splitlines() if each[:1] not in b"#^"}
        by_name = {each.partition(b" ")[2]: each for each in [*lent, *packed - self._lent_lines()]}
        self._put("packed-refs", b"".join(each + b"\n" for each in by_name.values()))
        self._lent.write_bytes(b"\n".join(lent))
        self.copy_in(self.common / "shallow")
        self._refs_when_lent = stored

    def lent_tips(self) -> set[str]:
        return {each.partition(b" ")[0].decode() for each in self._lent_lines()}

    async def side_work(self, git: Git) -> list[str]:
        """Returns the commits of the agent's own branches, tags and stashes, which only the private folder has."""
        listed = await git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags")
        lent, refs = self.lent_tips(), [line.partition(" ") for line in listed.split("\n") if line]
        commits = [await git.commit_of(tip) for tip, _, ref in refs if tip not in lent and ref != self.ref]
        return [*filter(None, commits), *text(await git.attempt("rev-list", "-g", "refs/stash", "--")).split()]

    def repair(self, failure: SpwnError) -> bool:
        """Repairs the private folder if `failure` shows that the agent corrupted it, and returns whether it did.

        No process may be running in the sandbox.
        """
        if not (self.note.exists() and _CORRUPTED.search(failure.message)):
            return False
        if self._first_config.exists() and not (self.git_dir / "config").is_dir():
            self._first_config.replace(self.git_dir / "config")  # the gentler repair, which keeps the agent's branches
        else:
            self.note.unlink()
            self.git_dir.rename(self.folder / f"wrecked-{os.urandom(4).hex()}")
        return True

    def _read(self, name: str, most: int) -> bytes:
        with contextlib.suppress(OSError), open_within(self.git_dir, name) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, most))
        return b""

    def _put(self, name: str, content: bytes) -> None:
        (draft := self.folder / "copy").write_bytes(content)
        draft.replace(self.git_dir / name)

    def _lent_lines(self) -> set[bytes]:
        return set(self._lent.read_bytes().splitlines()) if self._lent.exists() else set()

    def _refs_as_stored(self) -> object:
        """Returns a value that changes whenever a lent ref does. Updating a loose ref changes its folder's mtime."""
        common, times = self.common, {}
        for top in ("heads", "remotes", "tags"):
            for folder, inside, _ in os.walk(common / "refs" / top):
                inside[:] = [each for each in inside if Path(folder, each) != common / "refs/heads" / PREFIX]
                with contextlib.suppress(FileNotFoundError):
                    times[folder] = Path(folder).stat().st_mtime_ns
        files = ("packed-refs", "shallow", "reftable/tables.list", f"refs/heads/{self.base}")
        return times, [stamp(common / name) for name in files]


def _object_stores(objects: Path) -> list[Path]:
    """Returns an object folder together with all of its alternates."""
    stores = [objects]
    for store in stores:
        with contextlib.suppress(OSError):
            lines = os.fsdecode((store / "info/alternates").read_bytes()).splitlines()
            named = (Path(os.path.normpath(store / line)) for line in lines if line and not line.startswith("#"))
            stores += [each for each in named if each not in stores]
    return stores

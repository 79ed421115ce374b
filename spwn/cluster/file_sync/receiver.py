"""Applies the changes that the other end has sent. Each record of kind NAME is handled by `_take_NAME`."""

import contextlib
import marshal
import os
import stat
import subprocess
import time
from collections.abc import Iterable, Iterator
from io import BufferedIOBase

from spwn.cluster.file_sync.job import (
    FOLDER,
    GIT,
    GIT_COMMAND,
    OVERWRITTEN,
    PIECE,
    TREE,
    Job,
    Stamp,
    as_index,
    checked,
    entries_of,
    is_within,
    path_in,
    stamp_of,
)


class Receiver:
    def __init__(self, job: Job, source: BufferedIOBase) -> None:
        self.overwritten: list[str] = []
        """The worktree's files that were changed at both ends. This end's versions are saved in `OVERWRITTEN`."""
        self.left_behind: list[str] = []
        self.sender_had_state = True
        self._job = job
        self._source = _buffered(source, job) if job.is_fetch else source
        self._folders = set[str]()
        """Keys that are known to be real folders, not symlinks."""
        self._mentioned = set[str]()
        self._deferred: list[tuple[str, str]] = []
        """Git files, such as refs, that are moved into place only after the objects have arrived."""

    def receive(self) -> None:
        if TREE in self._job.roots and not self._job.is_first:
            _clear_stale_locks(self._job.roots[GIT])
        for record in _records(self._source):
            getattr(self, f"_take_{record[0]}")(*record[1:])

    def _take_done(self, sender_had_state: bool, left_behind: list[str]) -> None:
        self._place_the_deferred()
        self.sender_had_state, self.left_behind = sender_had_state, left_behind
        if self._job.is_fetch and not sender_had_state:  # so it has sent every file that it has
            for key in sorted(self._job.stamps.keys() - self._mentioned, reverse=True):
                if is_within(key, [TREE]) and not is_within(key, left_behind):
                    self._take_remove(key)

    def _take_remove(self, key: str) -> None:
        job, path = self._job, self._job.path_of(key)
        was = job.stamps.pop(key, None)
        if not self._is_reachable(key) or (now := _stamp_at(path)) is None:
            return
        if now != FOLDER:
            self._keep_if_changed(key, was)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        elif job.is_fetch:
            with contextlib.suppress(OSError):  # the folder holds files that the sender never had
                os.rmdir(path)
        else:
            _remove_tree(path)
        self._folders.clear()

    def _take_folder(self, key: str, is_noted: bool) -> None:
        self._make_folder(key)
        self._mentioned.add(key)
        if is_noted:
            self._job.stamps[key] = FOLDER

    def _take_link(self, key: str, is_noted: bool, target: str) -> None:
        os.symlink(target, draft := self._draft_for(key))
        self._place(key, draft, is_noted)

    def _take_file(self, key: str, is_noted: bool, mode: int, modified_ns: int) -> None:
        draft = self._draft_for(key)
        try:
            with open(draft, "xb") as file:
                while piece := marshal.load(self._source)[0]:
                    file.write(piece)
                os.fchmod(file.fileno(), mode & 0o777)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise
        if self._job.is_first:  # later copies keep the current time, so that builds see them as new
            os.utime(draft, ns=(modified_ns, modified_ns))
        if is_within(key, [GIT]) and not is_within(key, [f"{GIT}/objects"]):
            self._deferred.append((key, draft))
        else:
            self._place(key, draft, is_noted)

    def _take_checkout(self, tree: str, others: list[str]) -> None:
        self._place_the_deferred()
        job, not_wanted = self._job, set(others)
        entries = list(entries_of(job, tree))
        job.index = as_index(entries)
        checked(job.git("read-tree", tree))
        with subprocess.Popen(
            [*GIT_COMMAND, "cat-file", "--batch"], cwd=job.roots[TREE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as blobs:
            assert blobs.stdin and blobs.stdout
            for key, mode, blob in (each for each in entries if each[0] not in not_wanted):
                blobs.stdin.write(blob + b"\n")
                blobs.stdin.flush()
                left = int(blobs.stdout.readline().split()[2])
                self._make_folder(key.rpartition("/")[0])
                with open(os.open(job.path_of(key), os.O_WRONLY | os.O_CREAT, int(mode, 8) & 0o777), "wb") as file:
                    while left:
                        left -= file.write(blobs.stdout.read(min(left, PIECE)))
                blobs.stdout.read(1)
                job.stamps[key] = stamp_of(os.lstat(job.path_of(key)))

    def _take_index(self, paths: set[bytes], entries: list[bytes]) -> None:
        self._place_the_deferred()
        job = self._job
        zeros = b"0" * len(next(iter([*entries, *job.index]), b"H 0 0").split()[2])
        lines = [*(b"0 %s 0\t%s" % (zeros, path) for path in paths), *(each[2:] for each in entries)]
        for _ in range(40):  # another git may hold the index's lock for a moment
            if (done := job.git("update-index", "-z", "--index-info", input=_joined(lines))).returncode == 0:
                break
            time.sleep(0.05)
        checked(done)
        if absent := [path_in(each) for each in entries if each.startswith(b"S")]:
            checked(job.git("update-index", "--skip-worktree", "-z", "--stdin", input=_joined(absent)))
        if job.is_first:  # otherwise each git command would read every file
            job.git("update-index", "-q", "--unmerged", "--refresh")
        job.index = {each for each in job.index if path_in(each) not in paths}.union(entries)

    def _draft_for(self, key: str) -> str:
        if "/" in key:
            self._make_folder(key.rpartition("/")[0])
        return f"{os.path.dirname(self._job.path_of(key))}/.spwn-{os.urandom(6).hex()}.lock"

    def _place_the_deferred(self) -> None:
        while self._deferred:
            self._place(*self._deferred.pop(), is_noted=True)

    def _place(self, key: str, draft: str, is_noted: bool) -> None:
        job, path = self._job, self._job.path_of(key)
        self._keep_if_changed(key, job.stamps.get(key), draft)
        if _stamp_at(path) == FOLDER:
            _remove_tree(path)
            self._folders.clear()
        os.replace(draft, path)
        self._mentioned.add(key)
        if is_noted:
            job.stamps[key] = stamp_of(os.lstat(path))

    def _keep_if_changed(self, key: str, was: Stamp | None, replacement: str | None = None) -> None:
        """Moves a file to `OVERWRITTEN` if it has changed here since the last sync, before the sender's replaces it."""
        job, path = self._job, self._job.path_of(key)
        if not (job.is_fetch and is_within(key, [TREE])) or is_within(f"{key}/", job.also):
            return
        if (now := _stamp_at(path)) is None or (not os.listdir(path) if now == FOLDER else now == was):
            return
        import filecmp
        import shutil

        if not (
            replacement
            and stat.S_ISREG(now[0])
            and os.path.isfile(replacement)
            and filecmp.cmp(path, replacement, False)
        ):
            kept = f"{job.roots[GIT]}/{OVERWRITTEN}/{key[len(TREE) + 1 :]}"
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            shutil.move(path, kept)
            self._folders.clear()
            self.overwritten.append(key[len(TREE) + 1 :])

    def _is_reachable(self, key: str) -> bool:
        above = key.rpartition("/")[0]
        return "/" not in above or (self._is_reachable(above) and _stamp_at(self._job.path_of(above)) == FOLDER)

    def _make_folder(self, key: str) -> None:
        if key in self._folders:
            return
        path = self._job.path_of(key)
        if "/" in key:
            self._make_folder(key.rpartition("/")[0])
        if _stamp_at(path) not in (None, FOLDER):
            self._keep_if_changed(key, self._job.stamps.get(key))
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        os.makedirs(path, exist_ok=True)
        self._folders.add(key)


def _clear_stale_locks(git_dir: str) -> None:
    """Removes the lock files that a killed git has left, unless a git is running in the sandbox."""
    places = [(git_dir, os.listdir(git_dir)), *((above, names) for above, _, names in os.walk(f"{git_dir}/refs"))]
    locks = [f"{above}/{name}" for above, names in places for name in names if name.endswith(".lock")]
    for pid in filter(str.isdigit, os.listdir("/proc") if locks else ()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as name:
            if name.read().startswith("git"):
                return
    for lock in locks:
        with contextlib.suppress(OSError):
            os.unlink(lock)


def _stamp_at(path: str) -> Stamp | None:
    try:
        return stamp_of(os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _remove_tree(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)


def _joined(lines: Iterable[bytes]) -> bytes:
    return b"".join(each + b"\0" for each in lines)


def _records(source: BufferedIOBase) -> Iterator[tuple[str, ...]]:
    """Yields records up to "done". The input never closes, since the sender's parent holds the pipe open."""
    while (record := marshal.load(source))[0] != "done":
        yield record
    yield record


def _buffered(source: BufferedIOBase, job: Job) -> BufferedIOBase:
    """Buffers all of the input on disk first, so that a node which is lost halfway changes nothing here."""
    os.makedirs(folder := os.path.dirname(job.state_file), exist_ok=True)
    spool = open(name := f"{folder}/spool", "w+b")  # noqa: SIM115
    os.unlink(name)
    for record in _records(source):
        marshal.dump(record, spool)
    spool.seek(0)
    return spool

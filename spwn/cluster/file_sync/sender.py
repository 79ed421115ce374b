"""Finds what has changed at this end, and writes it out as records for `receiver.py`."""

import contextlib
import marshal
import os
import stat
import subprocess
import time
from io import BufferedIOBase

from spwn.cluster.file_sync.job import (
    FOLDER,
    GIT,
    GIT_COMMAND,
    PIECE,
    TREE,
    Job,
    Stamp,
    Stamps,
    as_index,
    checked,
    entries_of,
    is_within,
    path_in,
    scan,
    stamp_of,
)

_TICK_SECONDS = 0.011
_LIST_INDEX = ("ls-files", "-z", "-t", "--stage")


class Sender:
    def __init__(self, job: Job, out: BufferedIOBase) -> None:
        self._job = job
        self._out = out
        self._left_behind: list[str] = []

    def send(self) -> None:
        """Sends the changes.

        Git's objects are scanned last, so they include every one that a ref or the index names.
        """
        job = self._job
        if TREE not in job.roots:
            for root in job.roots:
                self._send_changes(root, *self._scan_root(root))
        elif job.is_first:
            self._send_the_first_copy()
        else:
            listing = subprocess.Popen(
                [*GIT_COMMAND, *_LIST_INDEX], cwd=job.roots[TREE], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            for root in job.roots.keys() - {GIT}:
                self._send_changes(root, *self._scan_root(root))
            listed = listing.communicate()[0]
            if job.has_state:
                self._send_git()
                if listing.returncode == 0:
                    self._send_index(listed)
        self._put("done", job.has_state, self._left_behind)

    def _send_the_first_copy(self) -> None:
        """Sends a new replica everything but the files that it can check out itself.

        Caches are sent too, this once, since setup hooks have filled them.
        """
        job = self._job
        listed = checked(job.git(*_LIST_INDEX))
        tree = checked(job.git("rev-parse", "HEAD^{tree}")).strip().decode()
        self._send_git()
        stamps, unseen = self._scan_root(TREE)
        entries = list(entries_of(job, tree))
        others = [key for key, mode, blob in entries if not _is_blob(job.path_of(key), stamps.get(key), mode, blob)]
        self._put("checkout", tree, others)
        job.stamps |= {key: stamps[key] for key in {key for key, _, _ in entries}.difference(others)}
        job.index = as_index(entries)
        self._send_changes(TREE, stamps, unseen)
        for cache in self._left_behind:
            list(scan(cache, job.path_of(cache), inside := Stamps(), lambda key, names: False))
            for key in inside:
                self._send(key, inside[key], is_noted=False)
        self._send_index(listed)
        for root in job.roots.keys() - {TREE, GIT}:
            self._send_changes(root, *self._scan_root(root))

    def _scan_root(self, root: str, inner: str = "", besides: str = "") -> tuple[Stamps, list[str]]:
        """Scans a root. Returns its stamps, and the folders that were skipped."""
        job, stamps, top = self._job, Stamps(), root + inner
        skipped = job.skipped | {besides}

        def may_be_a_cache(key: str, names: set[str]) -> bool:
            is_named_so = key.rpartition("/")[2] in job.cache_names or not job.cache_marks.isdisjoint(names)
            return key in skipped or (root == TREE and key != top and is_named_so)

        with contextlib.suppress(OSError):
            if stat.S_ISREG((found := os.stat(job.path_of(top))).st_mode):
                stamps[top] = stamp_of(found)
        unseen = list(scan(top, job.path_of(top), stamps, may_be_a_cache))
        if root == TREE and (candidates := [each for each in unseen if each not in skipped]):
            asked = b"".join(os.fsencode(f"./{each[len(TREE) + 1 :]}/\0") for each in candidates)
            ignored = os.fsdecode(job.git("check-ignore", "-z", "--stdin", input=asked).stdout).split("\0")
            self._left_behind = [f"{TREE}/{each[2:-1]}" for each in ignored if each]
            unseen = list(self._left_behind)
            for key in set(candidates).difference(self._left_behind):
                unseen += scan(key, job.path_of(key), stamps, lambda key, names: False)
            self._scan_wanted(stamps)
        for key in skipped:
            stamps.pop(key, None)
        return {key: each for key, each in stamps.items() if root != GIT or not _is_machine_specific(key)}, unseen

    def _scan_wanted(self, stamps: Stamps) -> None:
        job = self._job
        for key in (each for each in job.also if is_within(f"{each}/", self._left_behind)):
            with contextlib.suppress(OSError):
                stamps[key] = stamp_of(os.lstat(job.path_of(key)))
                if stamps[key] == FOLDER:
                    list(scan(key, job.path_of(key), stamps, lambda key, names: False))

    def _send_git(self) -> None:
        objects = f"{GIT}/objects"
        self._send_changes(GIT, *self._scan_root(GIT, besides=objects))
        self._send_changes(objects, *self._scan_root(GIT, "/objects"))

    def _send_changes(self, top: str, stamps: Stamps, unseen: list[str]) -> None:
        known, wanted = self._job.stamps, self._job.also
        gone = [key for key in known.keys() - stamps.keys() if is_within(f"{key}/", [top])]
        for key in sorted(gone, reverse=True):
            if not is_within(key, unseen) or is_within(f"{key}/", wanted):
                self._put("remove", key)
                del known[key]
        changed = [key for key, stamp in stamps.items() if known.get(key) != stamp]
        # A write in the same tick of the clock as the last one would leave the stamp as it is.
        latest = max((stamps[key][3] for key in changed), default=0) / 1e9
        time.sleep(min(max(latest + _TICK_SECONDS - time.time(), 0), _TICK_SECONDS))
        for key in changed:
            self._send(key, stamps[key])

    def _send(self, key: str, stamp: Stamp, *, is_noted: bool = True) -> None:
        path = self._job.path_of(key)
        try:
            if stamp == FOLDER:
                self._put("folder", key, is_noted)
            elif stat.S_ISLNK(stamp[0]):
                self._put("link", key, is_noted, os.readlink(path))
            else:
                self._send_file(key, path, stamp, is_noted)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            return  # the file has changed since the scan, or is unreadable; the next scan tries again
        if is_noted:
            self._job.stamps[key] = stamp

    def _send_file(self, key: str, path: str, stamp: Stamp, is_noted: bool) -> None:
        with open(path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
            self._put("file", key, is_noted, stat.S_IMODE(stamp[0]), stamp[2])
            left = os.fstat(file.fileno()).st_size
            while left and (piece := file.read(min(left, PIECE))):
                self._put(piece)
                left -= len(piece)
            self._put(b"")

    def _send_index(self, listed: bytes) -> None:
        job, entries = self._job, set(filter(None, listed.split(b"\0")))
        if (paths := {path_in(each) for each in entries ^ job.index}) or job.is_first:
            self._put("index", paths, [each for each in entries if path_in(each) in paths])
        job.index = entries

    def _put(self, *record: object) -> None:
        self._out.write(marshal.dumps(record))  # type: ignore[arg-type]


def _is_blob(path: str, stamp: Stamp | None, mode: bytes, blob: bytes) -> bool:
    import hashlib

    if not (stamp and stat.S_ISREG(stamp[0]) and stamp[0] & 0o170100 == int(mode, 8) & 0o170100):
        return False
    begun = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % stamp[1])
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        while piece := file.read(min(stamp[1] + 1, PIECE)):
            begun.update(piece)
    return begun.hexdigest().encode() == blob


def _is_machine_specific(key: str) -> bool:
    """Returns whether a git file must not be copied. The index holds inode numbers, so only its entries are sent."""
    return key.endswith(".lock") or key == f"{GIT}/index" or key.startswith(f"{GIT}/sharedindex.")

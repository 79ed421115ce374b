"""The options and saved state of one sync, and the file scanning that both ends share."""

import contextlib
import json
import marshal
import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator

Stamp = tuple[int, int, int, int]
Stamps = dict[str, Stamp]
"""Each file's stamp, by its key: a root's name and then the path inside that root."""

TREE, GIT = "tree", "git"
"""The names of the roots that are a worktree and its git folder."""
STATE = "spwn-carrier"
"""The folder for this program's own files, inside the git folder."""
OVERWRITTEN = f"{STATE}/overwritten"
STATE_MISSING = 3
"""The exit code for when the saved stamps are missing."""

FOLDER: Stamp = (stat.S_IFDIR, 0, 0, 0)
PIECE = 1 << 20
GIT_COMMAND = ("git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")


class Job:
    def __init__(self, text: str) -> None:
        given = json.loads(text)
        self.name: str = given["name"]
        """The replica's name. Stamps that were saved under another name are ignored."""
        self.state_file: str = given["stateFile"]
        self.roots: dict[str, str] = {name: os.path.expanduser(path) for name, path in given["roots"].items()}
        self.skipped = set[str](given.get("skipped", []))
        self.cache_names = set[str](given.get("cacheNames", []))
        self.cache_marks = set[str](given.get("cacheMarks", []))
        self.also: list[str] = given.get("also", [])
        """Keys inside cache folders that are copied even so."""
        self.is_first: bool = given.get("isFirst", False)
        self.is_fetch: bool = given.get("isFetch", False)
        self.stamps: Stamps = {}
        self.index = set[bytes]()
        self.has_state = False
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(self.state_file, "rb") as file:
            name, stamps, index = marshal.loads(file.read())
            if name == self.name and not self.is_first:
                self.stamps, self.index, self.has_state = stamps, set(filter(None, index.split(b"\0"))), True

    def path_of(self, key: str) -> str:
        root, _, inside = key.partition("/")
        if inside and not {"", ".", ".."}.isdisjoint(inside.split("/")):
            raise ValueError(f"{key!r} leads out of its folder")
        return f"{self.roots[root]}/{inside}" if inside else self.roots[root]

    def save(self) -> None:
        os.makedirs(os.path.dirname(self.state_file), exist_ok=True)
        with open(draft := f"{self.state_file}.new", "wb") as file:
            file.write(marshal.dumps((self.name, self.stamps, b"\0".join(self.index))))
        os.replace(draft, self.state_file)

    def git(self, *arguments: str, input: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run([*GIT_COMMAND, *arguments], cwd=self.roots[TREE], input=input, capture_output=True)


def stamp_of(found: os.stat_result) -> Stamp:
    return (
        FOLDER if stat.S_ISDIR(found.st_mode) else (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    )


def scan(key: str, path: str, stamps: Stamps, is_passed_over: Callable[[str, set[str]], bool]) -> Iterator[str]:
    """Adds the stamps of everything in a folder to `stamps`, and yields the keys of the folders that it skipped."""
    try:
        with os.scandir(path) as listing:
            entries = list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        yield key
        return
    if is_passed_over(key, {entry.name for entry in entries}):
        yield key
        return
    for entry in entries:
        try:
            found = entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue
        if (kind := stat.S_IFMT(found.st_mode)) == stat.S_IFDIR:
            stamps[inner := f"{key}/{entry.name}"] = FOLDER
            yield from scan(inner, entry.path, stamps, is_passed_over)
        elif kind in (stat.S_IFREG, stat.S_IFLNK):
            stamps[f"{key}/{entry.name}"] = (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def is_within(key: str, folders: Iterable[str]) -> bool:
    return key.startswith(tuple(f"{each}/" for each in folders))


def entries_of(job: Job, tree: str) -> Iterator[tuple[str, bytes, bytes]]:
    """Returns the key, the mode and the object of each path in a tree."""
    for entry in filter(None, checked(job.git("ls-tree", "-r", "-z", tree)).split(b"\0")):
        mode, _, blob = entry.partition(b"\t")[0].split()
        yield f"{TREE}/{os.fsdecode(path_in(entry))}", mode, blob


def as_index(entries: Iterable[tuple[str, bytes, bytes]]) -> set[bytes]:
    """Returns a tree's entries as `git ls-files -t --stage` would list them."""
    return {b"H %s %s 0\t%s" % (mode, blob, os.fsencode(key[len(TREE) + 1 :])) for key, mode, blob in entries}


def path_in(entry: bytes) -> bytes:
    return entry.partition(b"\t")[2]


def checked(done: "subprocess.CompletedProcess[bytes]") -> bytes:
    if done.returncode != 0:
        raise OSError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout

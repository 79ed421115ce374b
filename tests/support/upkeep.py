"""Shelving sessions, and moving a scratch project to another home."""

import copy
import os
from pathlib import Path

from spwn.client.transport import Transport
from spwn.core.home import Home


def with_its_own_cache(spwn):
    """`spwn gc` would empty the one that all tests share."""
    (spwn.home / "cache").unlink()
    spwn.configure(keep_worktrees_days=0)
    return spwn


def shelved_by_gc(spwn, *arguments):
    return [each["name"] for each in spwn.json("gc", *arguments)["removed"] if each["kind"] == "worktree"]


def elsewhere(spwn, name, *, clone_of=None):
    """The same project with another home. With `clone_of`, it is a new clone that has only `main`."""
    other = copy.copy(spwn)
    other.home = spwn.scratch / f"{name} home"
    other.home.mkdir()
    other.env = {**spwn.env, "SPWN_HOME": str(other.home)}
    if clone_of:
        other.dir = spwn.scratch / f"{name} clone"
        spwn.git("clone", "-q", "--no-local", "--single-branch", "-b", "main", str(clone_of), str(other.dir))
        other.git("config", "user.name", "Test")
        other.git("config", "user.email", "test@example.com")
    return other


def request(spwn, method, path, **given):
    """Saves the start of a command, where the caller's variables do not matter."""
    return Transport(Home(spwn.home), str(spwn.dir)).request(method, path, **given)


def files_in(folder, *, but=()):
    """Each file's bytes and whether it is executable, and where each link leads, by path."""
    found = {}
    for above, folders, names in os.walk(folder):
        for path in (Path(above, name) for name in (*folders, *names)):
            if (name := str(path.relative_to(folder))).startswith(tuple(but)) or name == ".git":
                continue
            if path.is_symlink():
                found[name] = os.readlink(path)  # noqa: PTH115 (which would tidy it)
            elif path.is_file():
                found[name] = path.read_bytes(), os.access(path, os.X_OK)
    return found

"""Finds and ends whole process trees.

No single sign finds a tree. Agents' shell commands leave the process group, a daemon leaves its parent too, and `env
-i` drops every variable. So a process belongs to a tree if it carries the tree's mark in its environment, is one of its
recorded roots, shares a session with a member, or descends from one.

A process whose environment cannot be read belongs if it has the tree's marker file open (see `marker_files.py`).
Node.js does not pass that descriptor on. So a process with no marker file also belongs if it is an orphan with no
terminal, runs in a root's worktree, and started after that root.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import psutil

from spwn.core.environment import OWNER
from spwn.processes import marker_files

_GRACE_SECONDS = 2.0
_FINISH_SECONDS = 20.0
_SAME_START_SECONDS = 2.0  # start times are derived from the boot time, which is known to about a second


def sweep(marks: Collection[str], roots: Mapping[int, float], worktrees: Path) -> set[str]:
    """Ends the processes that carry one of `marks` or a mark nested in one, and returns the marks found. Blocks.

    `roots` maps pids to when they were started.
    """
    prefixes = tuple(marks)
    places = _worktrees_of(roots, worktrees)
    members = _members(prefixes, roots, places, set())
    found = set()
    # Parents go first, or a script would see its command end and go on to the next.
    for member in sorted(members, key=lambda each: (each.create_time(), each.pid)):
        with contextlib.suppress(psutil.Error):
            found.add(member.environ().get(OWNER, ""))
        with contextlib.suppress(psutil.Error):
            member.terminate()
    wait_for_exit(members)
    for _ in range(5):  # a member may have forked since the last look
        if not members or not (members := _members(prefixes, roots, places, members)):
            break
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.kill()
        wait_for_exit(members)
    return found


def wait_for(roots: Mapping[int, float]) -> None:
    """Waits a while for processes that should not be interrupted, such as a landing's merge, to finish. Blocks."""
    found = set()
    for pid in roots:
        with contextlib.suppress(psutil.Error):
            if _is_root(process := psutil.Process(pid), roots):
                found.add(process)
    wait_for_exit(found, _FINISH_SECONDS)


def _is_root(process: psutil.Process, roots: Mapping[int, float]) -> bool:
    return abs(process.create_time() - roots.get(process.pid, 0)) < _SAME_START_SECONDS


def _worktrees_of(roots: Mapping[int, float], worktrees: Path) -> dict[Path, float]:
    """Returns the working directory of each root that runs under `worktrees`, with when that root started."""
    places = {}
    for pid in roots:
        with contextlib.suppress(psutil.Error):
            if _is_root(root := psutil.Process(pid), roots) and Path(root.cwd()).is_relative_to(worktrees):
                places[Path(root.cwd())] = root.create_time()
    return places


def _is_marked(process: psutil.Process, marks: tuple[str, ...], places: Mapping[Path, float]) -> bool:
    with contextlib.suppress(psutil.AccessDenied):
        if variables := process.environ():
            return variables.get(OWNER, "").startswith(marks)
    if process.uids().real != os.getuid():
        return False
    if held := [mark for file in process.open_files() if (mark := marker_files.mark_on(file.path))]:
        return any(mark.startswith(marks) for mark in held)
    is_an_orphan = process.ppid() in (1, os.getppid())  # under `systemd --user`, that adopts orphans in place of init
    if not places or not is_an_orphan or process.terminal():
        return False
    folder = Path(process.cwd())
    return any(folder.is_relative_to(place) and process.create_time() >= since for place, since in places.items())


def _members(
    marks: tuple[str, ...], roots: Mapping[int, float], places: Mapping[Path, float], known: set[psutil.Process]
) -> set[psutil.Process]:
    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = defaultdict(list)
    sessions: dict[int, list[psutil.Process]] = defaultdict(list)
    session_of: dict[int, int] = {}
    own_session = os.getsid(0)
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            session_of[pid] = os.getsid(pid)
            if session_of[pid] in (0, own_session):
                continue
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children[process.ppid()].append(process)
            sessions[session_of[pid]].append(process)
            if _is_root(process, roots) or process in known or _is_marked(process, marks, places):
                found.append(process)
    members: set[psutil.Process] = set()
    while found:
        if (process := found.pop()) not in members:
            members.add(process)
            found += children.pop(process.pid, []) + sessions.pop(session_of[process.pid], [])
    return members


def wait_for_exit(processes: set[psutil.Process], seconds: float = _GRACE_SECONDS) -> None:
    """Waits for processes to exit.

    `psutil.wait_procs` would reap the exit codes that asyncio is waiting for, and counts zombies as alive.
    """
    give_up, pause = time.monotonic() + seconds, 0.001
    while (processes := set(filter(_alive, processes))) and time.monotonic() < give_up:
        time.sleep(pause)
        pause = min(pause * 2, 0.02)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

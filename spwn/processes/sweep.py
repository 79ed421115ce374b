"""Finds and ends whole process trees.

No single sign finds a tree. Agents' shell commands leave the process group, a daemon leaves its parent too, and
`env -i` drops every variable. So a process belongs to a tree if it carries the tree's mark in its environment, is one
of its recorded roots, shares a session with a member, or descends from one.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Mapping

import psutil

from spwn.core.environment import OWNER

_GRACE_SECONDS = 2.0
_FINISH_SECONDS = 20.0
_SAME_START_SECONDS = 2.0  # start times are derived from the boot time, which is known to about a second


def sweep(marks: Collection[str], roots: Mapping[int, float]) -> None:
    """Ends what carries one of `marks` or a mark below it. `roots` maps pids to when they were started. Blocks."""
    prefixes = tuple(marks)
    members = _members(prefixes, roots, set())
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.terminate()
    _wait(members)
    for _ in range(5):  # a member may have forked since the last look
        if not members or not (members := _members(prefixes, roots, members)):
            return
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.kill()
        _wait(members)


def wait_for(roots: Mapping[int, float]) -> None:
    """Gives processes that are better not cut short a while to finish. Blocks."""
    found = set()
    for pid in roots:
        with contextlib.suppress(psutil.Error):
            if _is_root(process := psutil.Process(pid), roots):
                found.add(process)
    _wait(found, _FINISH_SECONDS)


def _is_root(process: psutil.Process, roots: Mapping[int, float]) -> bool:
    return abs(process.create_time() - roots.get(process.pid, 0)) < _SAME_START_SECONDS


def _members(marks: tuple[str, ...], roots: Mapping[int, float], known: set[psutil.Process]) -> set[psutil.Process]:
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
            if _is_root(process, roots) or process in known or process.environ().get(OWNER, "").startswith(marks):
                found.append(process)
    members: set[psutil.Process] = set()
    while found:
        if (process := found.pop()) not in members:
            members.add(process)
            found += children.pop(process.pid, []) + sessions.pop(session_of[process.pid], [])
    return members


def _wait(processes: set[psutil.Process], seconds: float = _GRACE_SECONDS) -> None:
    """Not `psutil.wait_procs`, which would take the exit codes that asyncio waits for, and counts zombies as alive."""
    give_up, pause = time.monotonic() + seconds, 0.001
    while (processes := set(filter(_alive, processes))) and time.monotonic() < give_up:
        time.sleep(pause)
        pause = min(pause * 2, 0.02)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

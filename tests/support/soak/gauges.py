"""What the server holds while it has no work, and whether that has grown."""

import contextlib
import os
import time
from typing import NamedTuple

import psutil

from tests.support.processes import processes_of
from tests.support.soak.audit import read_store


class Gauges(NamedTuple):
    memory_mb: int
    threads: int
    descriptors: int
    processes: int
    disk_kb: int
    """Of `SPWN_HOME`."""
    files: int
    """In `SPWN_HOME`, and in the repository's git folder apart from its objects."""
    rows: int
    """In the store, apart from runs' logs and attempts, of which each run keeps only the latest."""


# Pools of threads and the logs of the three keep-alive runs are still filling, up to their bounds. Each allowance is
# less than an hour's jobs would leave if each left one thread, descriptor, file, row or block, or 30 KB of memory.
ALLOWED_GROWTH = Gauges(memory_mb=8, threads=6, descriptors=4, processes=0, disk_kb=768, files=5, rows=30)


def growth(first, last):
    """Describes each gauge that has risen by more than it may."""
    compared = zip(Gauges._fields, first, last, ALLOWED_GROWTH, strict=True)
    return [f"{name} rose from {was} to {now}" for name, was, now, allowed in compared if now - was > allowed]


def lasting_processes(spwn):
    """Gives the command lines of the server's processes, and of any that a killed server has left behind.

    The pollers' commands, which come and go, are not among them.
    """
    server = spwn.server()

    def look():
        found = {*server.children(True), *processes_of(spwn)}
        for process in psutil.process_iter(["cmdline"]):  # a sandbox has none of the server's variables
            if process != server and str(spwn.home) in " ".join(process.info["cmdline"] or []):
                found.add(process)
        return found

    lasting, commands = look(), []
    for _ in range(3):
        time.sleep(0.1)
        lasting &= look()
    for process in lasting:
        with contextlib.suppress(psutil.NoSuchProcess):
            commands.append(" ".join(process.cmdline()) or process.name())
    return commands


def read_gauges(spwn):
    """Takes the least of several looks, since the pollers are always at work."""
    server, looks = spwn.server(), []
    for _ in range(20):
        in_the_home = _sizes_under(spwn.home)
        files = len(in_the_home) + len(_sizes_under(spwn.dir / ".git", but="objects"))
        memory = round(server.memory_info().rss / 1e6)
        looks.append((memory, server.num_threads(), server.num_fds(), sum(in_the_home) >> 10, files))
        time.sleep(0.05)
    memory, threads, descriptors, disk, files = map(min, zip(*looks, strict=True))
    tables = read_store(spwn, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('log', 'attempts')")
    rows = sum(read_store(spwn, f"SELECT count(*) FROM {table}")[0][0] for (table,) in tables)
    return Gauges(memory, threads, descriptors, len(lasting_processes(spwn)), disk, files, rows)


def _sizes_under(folder, but=None):
    sizes = []
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != but]
        for name in (*folders, *names):
            with contextlib.suppress(FileNotFoundError):
                sizes.append(os.lstat(f"{above}/{name}").st_blocks * 512)
    return sizes

"""Tells the files that a packet's own agents left uncommitted from a person's uncommitted work.

A prompt that is run again must commit what it left the last time, and must never commit what a person wrote.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from spwn.checks.workspace import Workspace
from spwn.core.errors import SpwnError
from spwn.core.files import stamp
from spwn.packets.records import PromptState, Stamps
from spwn.processes import Launcher


class Leftovers:
    """The files that one prompt's agents have changed and that are not committed yet.

    `entries` are those of `state.json`, where each prompt's leftovers are kept between runs, as `uncommitted`.
    """

    def __init__(self, prompt: str, entries: dict[str, PromptState], workspace: Workspace) -> None:
        self.own: Stamps = entries.get(prompt, {}).get("uncommitted") or {}
        self.of_other_prompts: dict[str, set[str]] = {}
        """Paths that other prompts left, which this prompt may commit if it changes them."""
        self.taken_over: set[str] = set()
        """Paths that this prompt left in an earlier run, and that someone else has changed since."""
        self._entries = entries
        self._workspace = workspace

    def claim(self) -> None:
        """Removes the prompt's unchanged leftovers from the baselines, so that they count as its work again."""
        recorded = [entry["uncommitted"] for entry in self._entries.values() if entry.get("uncommitted")]
        for top, baseline in self._workspace.baselines.items():
            own = self.own.get(top, {})
            baseline.dirty = {path: found for path, found in baseline.dirty.items() if own.get(path) != found}
            self.of_other_prompts[top] = {
                path
                for left in recorded
                for path, found in left.get(top, {}).items()
                if baseline.dirty.get(path) == found
            }
            self.taken_over |= (own.keys() & baseline.dirty.keys()) - self.of_other_prompts[top]

    async def note(self) -> None:
        """Sets `own` to the files that have changed since the baselines and hold none of a person's work."""
        for git in self._workspace.checkouts():
            top, changed = str(git.folder), await self._workspace.changed_paths(git)
            persons = self._workspace.baselines[top].dirty.keys() - self.of_other_prompts.get(top, set())
            self.own[top] = {path: stamp(git.folder / path) for path in changed if path not in persons}


def left_by_a_crash(dirty_before: Stamps, dirty_now: Stamps, marker: Path) -> Stamps:
    """Returns the files that became dirty between a prompt's start and a crash.

    The time of the crash is that of `marker`. With no marker the whole machine went down, so its boot time is used.
    """
    ended = marker.stat().st_mtime if marker.exists() else psutil.boot_time()

    def changed_before_the_crash(path: Path) -> bool:
        return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_ctime <= ended

    return {
        top: {
            path: found
            for path, found in dirty_now.get(top, {}).items()
            if path not in before and changed_before_the_crash(Path(top, path))
        }
        for top, before in dirty_before.items()
    }


async def start_crash_marker(marker: Path, launcher: Launcher) -> None:
    """Starts a shell that writes `marker` if the server is killed, so that the file's time says when that was."""
    marker.unlink(missing_ok=True)
    script = ["/bin/sh", "-c", 'read -r _; : > "$0"', str(marker)]
    await launcher.scope().start(script, cwd=marker.parent, env={}, stdout=lambda _: None, stderr=lambda _: None)


@contextlib.contextmanager
def lock_checkouts(checkouts: Iterable[Path]) -> Iterator[None]:
    """Locks each checkout for the block, or raises if another packet has one: they would commit each other's work."""
    with contextlib.ExitStack() as held:
        for folder in checkouts:
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SpwnError("conflict", f"another packet is running in {folder}: wait for it to end") from None
        yield

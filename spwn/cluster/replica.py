"""Syncs a confined worktree with its replica on a node: the files, the private git folder and the conversation.

The project's commits go to a cache on the node as git packs. Everything else is copied by `file_sync`.
"""

import asyncio
import json
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import spwn
from spwn.cluster.channel import feeding
from spwn.cluster.file_sync.job import GIT, STATE, STATE_MISSING, TREE
from spwn.cluster.launcher import NodeLauncher
from spwn.cluster.link import Link
from spwn.cluster.protocol import ReplicaLayout
from spwn.confinement import homes
from spwn.core.errors import SpwnError
from spwn.git.command import Git
from spwn.git.loose import CACHES, MARKS_OF_A_CACHE
from spwn.git.transfer import transfer
from spwn.processes import Launcher, Process
from spwn.processes.launcher import Sink

_START = "import sys; sys.path.append(sys.argv[1]); from spwn.cluster.file_sync.main import main; main(*sys.argv[2:])"
_MOST_PACKS, _EARLIER_TIPS_KEPT = 50, 200


class OutOfSync(Exception):
    """One end has lost its record of the last sync, so the replica must be made again."""


class Fetched(NamedTuple):
    overwritten: list[str]
    """The files that had been changed on this machine too."""
    left_behind: list[str]
    is_in_sync: bool


class _End(NamedTuple):
    name: str
    launcher: Launcher
    env: Mapping[str, str]
    folder: Path
    python: str
    package: Path


@dataclass(frozen=True)
class Replica:
    """One worktree's replica.

    `inside` starts processes in the worktree's sandbox on this machine, with `env`. `git` runs on the project's
    repository.
    """

    link: Link
    layout: ReplicaLayout
    inside: Launcher
    env: Mapping[str, str]
    git: Git
    conversations: str | None
    also: Collection[str]
    """Paths in dependency folders that are copied even so."""

    async def send_commits(self, tips: Collection[str]) -> None:
        """Sends the node's cache whatever it lacks of the history of `tips`."""
        link, repository = self.link, self.layout.repository
        if repository in link.tips and link.tips[repository].keys() >= set(tips):
            return
        cache = link.folder / "repositories" / repository
        there = Git(NodeLauncher(link, None, self.git.launcher), cache, {"GIT_DIR": str(cache)}, self.git.timeout)
        async with link.caching:
            try:
                known = link.tips.pop(repository, None) or await self._open_the_cache(there, len(next(iter(tips))))
                if wanted := [each for each in tips if each not in known]:
                    await transfer(self.git, there, [*wanted, *(f"^{each}" for each in known)], packed=True)
                kept = [*[each for each in known if each not in tips][-_EARLIER_TIPS_KEPT:], *tips]
                if await link.call("note_tips", repository, kept) > _MOST_PACKS:
                    await there("repack", "-q", "-d", "--geometric=2")
            except SpwnError as error:
                raise link.channel.failure or SpwnError("machine", f"on {link.name}, {error}") from None
            link.tips[repository] = dict.fromkeys(kept)

    async def send_files(self, *, is_first: bool) -> None:
        job = {**self._job(), "isFirst": is_first}
        await self._copy(self._here, job, self._there, job)

    async def send_read_only_paths(self, skipped: Sequence[str]) -> None:
        """Copies the read-only paths. The receiver runs outside the node's sandbox, which cannot write to them."""
        layout, own = self.layout, self.link.folder / "replicas" / self.layout.replica
        job = {"name": layout.replica, "stateFile": f"{layout.git_dir}/{STATE}/shown", "skipped": skipped}
        theirs = {name: str(own / "shown" / name) for name in layout.shown}
        outside = self._there._replace(launcher=NodeLauncher(self.link, None, self.git.launcher), folder=own)
        await self._copy(
            self._here,
            {**job, "roots": {name: str(path) for name, path in layout.shown.items()}},
            outside,
            {**job, "roots": theirs, "stateFile": str(own / "shown.stamps")},
        )

    async def fetch(self) -> Fetched:
        job = {**self._job(), "isFetch": True}
        report = await self._copy(self._there, job, self._here, job)
        left_behind = [each.removeprefix(f"{TREE}/") for each in report["leftBehind"]]
        return Fetched(report["overwritten"], left_behind, report["isInSync"])

    @property
    def _here(self) -> _End:
        return _End(
            "this machine", self.inside, self.env, self.layout.worktree, sys.executable, Path(spwn.__file__).parent
        )

    @property
    def _there(self) -> _End:
        link = self.link
        return _End(
            link.name,
            NodeLauncher(link, self.layout, self.git.launcher),
            {},
            self.layout.worktree,
            link.python,
            link.package,
        )

    def _job(self) -> dict[str, object]:
        layout = self.layout
        roots = {TREE: str(layout.worktree), GIT: str(layout.git_dir)}
        return {
            "name": layout.replica,
            "stateFile": f"{layout.git_dir}/{STATE}/work",
            "roots": {**roots, "talk": self.conversations} if self.conversations else roots,
            "skipped": [f"{TREE}/.git", f"{GIT}/{STATE}", *(f"talk/{each}" for each in homes.CACHES)],
            "cacheNames": list(CACHES),
            "cacheMarks": MARKS_OF_A_CACHE,
            "also": [f"{TREE}/{each}" for each in self.also],
        }

    async def _open_the_cache(self, there: Git, id_length: int) -> dict[str, None]:
        """Initializes the node's cache, and returns those of its tips that the project still has."""
        tips = await self.link.call("tips_in", self.layout.repository)
        await there("init", "-q", "--bare", "--template=", f"--object-format={'sha1' if id_length == 40 else 'sha256'}")
        found = await self.git("cat-file", "--batch-check=%(objectname)", input="".join(f"{each}\n" for each in tips))
        return dict.fromkeys(line for line in found.split("\n") if line and " " not in line)

    async def _copy(self, source: _End, sending: object, target: _End, receiving: object) -> Any:
        """Runs a sender at `source` piped to a receiver at `target`, and returns the receiver's report."""
        source, target = (each._replace(launcher=each.launcher.scope()) for each in (source, target))
        report, complaints = bytearray(), {source.name: bytearray(), target.name: bytearray()}
        sender: Process | None = None

        async def start(end: _End, role: str, job: object, stdout: Sink) -> Process:
            argv = [end.python, "-IS", "-c", _START, str(end.package.parent), role, json.dumps(job)]
            return await end.launcher.start(
                argv, cwd=end.folder, env=end.env, stdout=stdout, stderr=complaints[end.name].extend
            )

        try:
            async with asyncio.timeout(self.git.timeout):
                receiver = await start(target, "receive", receiving, report.extend)
                feed = feeding(receiver.stdin, lambda is_paused: sender.pause_output(is_paused) if sender else None)
                sender = await start(source, "send", sending, feed)
                received = await receiver.wait()
                sender.stdin.write(b"delivered" * (received == 0))
                sender.stdin.close()
                sender.pause_output(False)
                codes = await sender.wait(), received
        except BaseException as error:
            await asyncio.gather(source.launcher.end(), target.launcher.end())
            if isinstance(error, TimeoutError):
                took = f"took over {self.git.timeout:g} s (git_timeout_seconds in config.toml)"
                raise SpwnError("machine", f"copying from {source.name} to {target.name} {took}") from None
            raise
        if STATE_MISSING in codes:
            raise OutOfSync
        for end, code in zip((source, target), codes, strict=True):
            if code != 0:
                why = complaints[end.name].decode(errors="replace").strip()[-500:] or "it was killed"
                raise SpwnError("machine", f"copying from {source.name} to {target.name} failed on {end.name}: {why}")
        return json.loads(report)

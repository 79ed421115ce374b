"""Tracks where one confined folder runs in the cluster: the node that has its replica, and the slot that it holds."""

import asyncio
import contextlib
import posixpath
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from spwn.cluster.cluster import Cluster, Slot
from spwn.cluster.link import Host, Link
from spwn.cluster.read_only_paths import ReadOnlyPaths
from spwn.cluster.record import Record
from spwn.cluster.replica import Fetched, OutOfSync, Replica
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded


class Original(Host, Protocol):
    """The folder on this machine, of which a node has a replica."""

    @property
    def env(self) -> Environment: ...

    @property
    def labels(self) -> Mapping[str, str]: ...

    def tips(self) -> Collection[str]:
        """Returns the project's commits that the folder's private git refers to."""

    def shown(self) -> ReadOnlyPaths:
        """Returns the read-only paths to copy to the node. Blocks."""

    def opening(self, link: Link, name: str, shown: ReadOnlyPaths) -> AbstractAsyncContextManager[Replica]: ...

    def note_wait(self, why: str | None) -> None:
        """Reports why no node can take the folder's work, or None once one can."""

    async def note_machine(self, name: str) -> None: ...

    async def note_fetch(self, fetched: Fetched) -> None: ...


class Placement:
    """One folder's node and slot.

    Each piece of work holds a `Claim`. All of a folder's claims share one slot, so its work never waits for itself.
    With `is_thrown_away`, changes in the replica are never fetched.
    """

    def __init__(self, cluster: Cluster, folder: Path, original: Original, *, is_thrown_away: bool) -> None:
        self.record = Record.read(folder)
        self.claims: set[object] = set()
        self.wanted_machine: str | None = None
        self.moves = 0
        self._cluster = cluster
        self._folder = folder
        self._original = original
        self._is_thrown_away = is_thrown_away
        self._link: Link | None = None
        self._slot: Slot | None = None
        self._shown: ReadOnlyPaths | None = None
        self._is_fetched = False
        self._placing, self._copying = asyncio.Lock(), asyncio.Lock()

    async def settle(self) -> Link:
        """Waits for a slot, moves the replica to that slot's node if need be, and returns it.

        The caller must hold a claim.
        """
        async with self._placing:
            if self._slot and self._slot.link.is_lost:
                self._release_the_slot()
            if self._link and self._link.is_lost:
                await self._link.wait_for_lease_expiry()
            original, machine = self._original, self.record.machine if self.record else self.wanted_machine
            self._slot = self._slot or await self._cluster.slot(
                original.env, original.labels, machine, original.note_wait
            )
            if (link := self._slot.link) is not self._link:
                await self._move_to(link)
            self.note_work()
            return link

    async def reach(self) -> Link | None:
        """Returns the node that has the replica, if it can be reached. It waits for no slot."""
        if not ((record := self.record) and record.is_complete):
            return None
        if self._link and not self._link.is_lost:
            return self._link
        with contextlib.suppress(SpwnError):
            link = await self._cluster.link_to(record.machine, self._original.env)
            if link and await link.call("has", record.replica) and record is self.record:
                self._link = link
                return link
        return None

    def release(self, claim: object) -> None:
        self.claims.discard(claim)
        if not self.claims:
            self._release_the_slot()
            self._note_whether_ahead()

    def note_work(self) -> None:
        """Records that the replica may have changes which have not been fetched."""
        self._is_fetched = False
        self._note_whether_ahead()

    async def send(self, link: Link) -> Replica:
        """Sends this machine's changes to the replica, which is made first if need be."""
        async with self._copying:
            try:
                return await self._send(link)
            except OutOfSync:
                await self._start_afresh(link)
                return await self._send(link)

    async def fetch(self, link: Link) -> None:
        """Fetches the replica's changes to this machine."""
        async with self._copying:
            if link.channel.failure:
                raise link.channel.failure
            await shielded(self._fetch(link))

    async def catch_up(self, *, also_from: Callable[[], bool] | None = None) -> None:
        """Fetches the replica's changes, if it has any and its node can be reached. Otherwise it does nothing.

        With `also_from`, it also fetches if a background process is running in the replica, or if `also_from` returns
        True.
        """
        if not self._is_thrown_away and (record := self.record) and (record.is_ahead or also_from):
            link = await self.reach()
            async with self._copying:
                with contextlib.suppress(SpwnError):
                    if link and (record.is_ahead or (also_from and (also_from() or await self.is_in_use(link)))):
                        await shielded(self._fetch(link))

    async def is_in_use(self, link: Link) -> bool:
        return self.record is not None and not await link.call("is_idle", self.record.replica)

    def is_left_behind(self, path: str) -> bool:
        """Returns whether `path` is in a dependency or cache folder that stays on the node.

        The folder itself exists here too, though it may be empty. A trailing `/` asks about its contents.
        """
        return (posixpath.normpath(path) + "/" * path.endswith("/")).startswith(
            tuple(f"{each}/" for each in (self.record.left_behind if self.record else ()))
        )

    async def stop(self) -> None:
        """Ends whatever runs in the replica."""
        async with self._copying:
            with contextlib.suppress(SpwnError):
                if self.record and self._link and await self._link.call("stop", self.record.replica):
                    self.note_work()

    async def remove(self) -> None:
        """Deletes the replica. A node that cannot be reached deletes it at its next handshake."""
        async with self._copying:
            await self._remove()

    async def _remove(self) -> None:
        record, self.record, self._shown = self.record, None, None
        Record.erase(self._folder)
        if record and (link := self._cluster.known_link_to(record.machine)):
            with contextlib.suppress(SpwnError):
                await link.call("remove", record.replica)

    async def _move_to(self, link: Link) -> None:
        record = self.record
        if not (record and record.is_complete and record.machine == link.machine and await self.reach()):
            if record and record.is_complete:
                self.moves += 1
                await self.catch_up()
                if record.is_ahead and not await self.reach():
                    await self._cluster.wait_for_earlier_leases()
            await self.remove()
        self._link = link
        await self._original.note_machine(link.name)

    async def _start_afresh(self, link: Link) -> None:
        await self._remove()
        self.record = Record(replica=secrets.token_hex(6), machine=link.machine)
        self.record.write(self._folder)

    async def _send(self, link: Link) -> Replica:
        if link.channel.failure:
            raise link.channel.failure
        if not (self.record and self.record.is_complete):
            await self._start_afresh(link)
        record, original, before = self.record, self._original, self._shown
        assert record
        link.hosts[record.replica], shown = original, await asyncio.to_thread(original.shown)
        async with original.opening(link, record.replica, shown) as replica:
            if not record.is_complete:
                await link.call("create_replica", replica.layout)
                await replica.send_commits(original.tips())
            if not (before and before.stamps == shown.stamps):
                await replica.send_read_only_paths(shown.skipped)
            await _wait_for_all(
                replica.send_commits(original.tips()), replica.send_files(is_first=not record.is_complete)
            )
        self._shown = shown
        if not record.is_complete:
            record.is_complete = record.is_ahead = True
            record.write(self._folder)
        return replica

    async def _fetch(self, link: Link) -> None:
        if self._is_thrown_away or not ((record := self.record) and record.is_complete and link is self._link):
            return
        self._is_fetched = True
        try:
            shown = self._shown or await asyncio.to_thread(self._original.shown)
            async with self._original.opening(link, record.replica, shown) as replica:
                fetched = await replica.fetch()
        except BaseException:
            self._is_fetched = False
            raise
        if fetched.left_behind != record.left_behind:
            record.left_behind = fetched.left_behind
            record.write(self._folder)
        self._note_whether_ahead()
        await self._original.note_fetch(fetched)
        if not fetched.is_in_sync:
            await self._remove()

    def _note_whether_ahead(self) -> None:
        is_ahead = bool(self.claims) or not self._is_fetched
        if (record := self.record) and record.is_ahead != is_ahead:
            record.is_ahead = is_ahead
            with contextlib.suppress(OSError):  # if the disk is full, the flag is lost only by a restart
                record.write(self._folder)

    def _release_the_slot(self) -> None:
        if slot := self._slot:
            self._slot = None
            slot.release()


class Claim:
    """One piece of work's share in its folder's slot. Like a local slot, it can be released and acquired again."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._link: Link | None = None
        self._settling: asyncio.Task[Link] | None = None

    async def acquire(self) -> None:
        self._placement.claims.add(self)
        settling = self._settling = asyncio.create_task(self._placement.settle())
        try:
            await asyncio.wait([settling])
        finally:
            settling.cancel()
        if not settling.cancelled():
            self._link = self._link or settling.result()

    def release(self) -> None:
        """Gives the slot up, or ends the wait for it."""
        if self._settling:
            self._settling.cancel()
        if self in self._placement.claims:
            self._placement.note_work()
            self._placement.release(self)

    async def send(self) -> None:
        """Sends changes for a process that is already running. Starting a process sends them by itself."""
        if self._link:
            await self._placement.send(self._link)

    async def fetch(self) -> None:
        """Fetches the replica's changes. Raises if the node that the work began on has been lost."""
        if self._link:
            await self._placement.fetch(self._link)


async def _wait_for_all(*works: Awaitable[None]) -> None:
    """Waits for all of `works`, even if one fails, and then raises the first failure."""
    for failure in filter(None, await asyncio.gather(*works, return_exceptions=True)):
        raise failure

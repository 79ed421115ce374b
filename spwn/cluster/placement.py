"""One confined folder's place in the cluster: the node that has its replica, and the slot that its work holds there."""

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
from spwn.cluster.record import Record
from spwn.cluster.replica import Fetched, OutOfStep, Replica
from spwn.cluster.shown import Shown
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded


class Original(Host, Protocol):
    """The folder on this machine, of which a node has the replica."""

    @property
    def env(self) -> Environment: ...

    @property
    def labels(self) -> Mapping[str, str]: ...

    def tips(self) -> Collection[str]:
        """Gives the project's commits that its git folder names."""

    def shown(self) -> Shown:
        """It blocks."""

    def opening(self, link: Link, name: str, shown: Shown) -> AbstractAsyncContextManager[Replica]: ...

    def note_wait(self, why: str | None) -> None:
        """Is told why no node can take its work, or None when one can."""

    async def note_machine(self, name: str) -> None: ...

    async def note_fetch(self, fetched: Fetched) -> None: ...


class Placement:
    """Work holds a claim. All of a folder's claims share one slot, so none of its work waits for another part of it.

    With `is_thrown_away`, nothing is fetched.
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
        self._shown: Shown | None = None
        self._is_fetched = False
        self._placing, self._carrying = asyncio.Lock(), asyncio.Lock()

    async def settle(self) -> Link:
        """Waits for a slot, and gives the node that it is on. The caller holds a claim."""
        async with self._placing:
            if self._slot and self._slot.link.is_lost:
                self._release_the_slot()
            if self._link and self._link.is_lost:
                await self._link.outlast_the_lease()
            original, machine = self._original, self.record.machine if self.record else self.wanted_machine
            self._slot = self._slot or await self._cluster.slot(
                original.env, original.labels, machine, original.note_wait
            )
            if (link := self._slot.link) is not self._link:
                await self._move_to(link)
            self.note_work()
            return link

    async def reach(self) -> Link | None:
        """Gives the node that has the replica, if it can be reached. It waits for no slot."""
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
        """Is told that the replica may change, or may have."""
        self._is_fetched = False
        self._note_whether_ahead()

    async def send(self, link: Link) -> Replica:
        """Gives the replica all that has changed here."""
        async with self._carrying:
            try:
                return await self._send(link)
            except OutOfStep:
                await self._start_afresh(link)
                return await self._send(link)

    async def fetch(self, link: Link) -> None:
        """Takes all that has changed in the replica."""
        async with self._carrying:
            if link.channel.failure:
                raise link.channel.failure
            await shielded(self._fetch(link))

    async def catch_up(self, *, also_from: Callable[[], bool] | None = None) -> None:
        """Fetches, if there is anything to fetch and the node can be reached. Otherwise the last state stands.

        With `also_from`, that is also done for a process that has been left running there, or if it gives True.
        """
        if not self._is_thrown_away and (record := self.record) and (record.is_ahead or also_from):
            link = await self.reach()
            async with self._carrying:
                with contextlib.suppress(SpwnError):
                    if link and (record.is_ahead or (also_from and (also_from() or await self.is_in_use(link)))):
                        await shielded(self._fetch(link))

    async def is_in_use(self, link: Link) -> bool:
        return self.record is not None and not await link.call("is_idle", self.record.replica)

    def is_left_behind(self, path: str) -> bool:
        """A folder of dependencies is itself always here, if empty. With a `/` at its end, its content is meant."""
        return (posixpath.normpath(path) + "/" * path.endswith("/")).startswith(
            tuple(f"{each}/" for each in (self.record.left_behind if self.record else ()))
        )

    async def stop(self) -> None:
        """Ends whatever runs in the replica."""
        async with self._carrying:
            with contextlib.suppress(SpwnError):
                if self.record and self._link and await self._link.call("stop", self.record.replica):
                    self.note_work()

    async def remove(self) -> None:
        """Drops the replica. A node that cannot be reached removes it when it is next greeted."""
        async with self._carrying:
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
                    await self._cluster.outlast_earlier_leases()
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
                await link.call("make_room", replica.layout)
                await replica.send_commits(original.tips())
            if not (before and before.stamps == shown.stamps):
                await replica.send_what_is_shown(shown.skipped)
            await _both(replica.send_commits(original.tips()), replica.send_files(is_first=not record.is_complete))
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
        if not fetched.is_in_step:
            await self._remove()

    def _note_whether_ahead(self) -> None:
        is_ahead = bool(self.claims) or not self._is_fetched
        if (record := self.record) and record.is_ahead != is_ahead:
            record.is_ahead = is_ahead
            with contextlib.suppress(OSError):  # on a full disk, only a restart would miss it
                record.write(self._folder)

    def _release_the_slot(self) -> None:
        if slot := self._slot:
            self._slot = None
            slot.release()


class Claim:
    """One piece of work's hold on its folder's slot. Like a turn's slot here, it can be released and taken again."""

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
        """For a process that is running already. One that is started is sent what it needs."""
        if self._link:
            await self._placement.send(self._link)

    async def fetch(self) -> None:
        """Raises if the node that the work began on has been lost."""
        if self._link:
            await self._placement.fetch(self._link)


async def _both(*works: Awaitable[None]) -> None:
    """Neither is left running when the other has failed."""
    for failure in filter(None, await asyncio.gather(*works, return_exceptions=True)):
        raise failure

"""Tracks which of the cluster's nodes can take work, and hands out slots on them."""

import asyncio
import contextlib
import itertools
import os
import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from spwn.cluster.channel import Channel, Message, framed, unframing
from spwn.cluster.link import Link
from spwn.cluster.membership import Membership, Role
from spwn.cluster.protocol import GRACE_SECONDS, LEASE_SECONDS, Member
from spwn.cluster.record import replicas_in
from spwn.core.config import Settings
from spwn.core.environment import CLUSTER_TOKEN, Environment
from spwn.core.errors import SpwnError, some_of
from spwn.core.files import write_atomically
from spwn.core.home import Home
from spwn.core.waiting import Signal, Tasks, shielded
from spwn.processes import Launcher, Process

_CONNECT_SECONDS, _REJOIN_SECONDS, _RETRY_SECONDS = 45, 90, 5
_LOST = "it has been lost"


class Slot(NamedTuple):
    link: Link
    release: Callable[[], None]


class NodeState(NamedTuple):
    member: Member
    link: Link | None
    problem: str | None
    """Why the node cannot take work, or None if it can."""

    @property
    def is_alive(self) -> bool:
        return self.problem != _LOST


class Cluster:
    """The server's connection to its cluster, made on first use. `on_change` is called when a node's state changes."""

    def __init__(self, home: Home, settings: Settings, launcher: Launcher, on_change: Callable[[], None]) -> None:
        self._home = home
        self._settings = settings
        self._launcher = launcher
        self._membership = Membership(home)
        self._changed = Signal(on_change)
        self._connecting = asyncio.Lock()
        self._address: str | None = None
        self._driver: Channel | None = None
        self._scope = launcher.scope()
        self._members: list[Member] | None = None
        self._links: dict[str, Link] = {}
        self._problems: dict[str, str] = {}
        self._numbers = itertools.count()
        self._tasks = Tasks()
        self._rejoined_by = 0.0
        self._others_leases_end_at = time.monotonic() + LEASE_SECONDS + GRACE_SECONDS

    @property
    def address(self) -> str | None:
        return self._settings.current.cluster.address

    @property
    def nodes(self) -> list[NodeState]:
        """The nodes, sorted by name.

        Ray keeps a dead entry for each restart, which is hidden while the node is alive.
        """
        members = self._members or []
        alive = [each for each in members if each.is_alive]
        names = {each.name for each in alive}
        dead = {each.name: each for each in members if each.name not in names}
        return [self._state_of(each) for each in sorted([*alive, *dead.values()], key=lambda each: each.name)]

    async def connect(self, env: Environment) -> None:
        """Connects, unless already connected.

        `env` may hold the cluster's token, which only the first connection needs.
        """
        async with self._connecting:
            if self._driver and self._address == self.address:
                return
            await self._disconnect()
            if not (address := self.address):
                raise SpwnError("machine", "there is no cluster: `spwn cluster start` starts one", reason="no-cluster")
            token = env.secret(CLUSTER_TOKEN) or env.get(CLUSTER_TOKEN)
            await shielded(asyncio.to_thread(self._ensure_ray, address, token))
            try:
                await self._start_driver(address)
            except BaseException:
                await shielded(self._disconnect())
                raise

    async def survey(self, env: Environment) -> list[NodeState]:
        """Returns the nodes once each has answered, or has failed to."""
        await self.connect(env)
        await self._changed.until(lambda: not self._is_opening_any())
        return self.nodes

    async def require_able(self, env: Environment, labels: Mapping[str, str]) -> None:
        """Raises unless some node has `labels` and could take work. One that is down may come back, and so counts."""

        def could_take_it() -> bool:
            return any((each.link and not each.problem) or not each.is_alive for each in with_labels())

        def with_labels() -> list[NodeState]:
            return [each for each in self.nodes if labels.items() <= each.member.labels.items()]

        await self.connect(env)
        await self._changed.until(lambda: could_take_it() or not self._is_opening_any())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.until(could_take_it), max(self._rejoined_by - time.monotonic(), 0))
        if not could_take_it():
            raise SpwnError("machine", self._why_none_has(labels))

    def known_link_to(self, machine: str) -> Link | None:
        return next((each.link for each in self.nodes if each.link and each.link.machine == machine), None)

    async def link_to(self, machine: str, env: Environment) -> Link | None:
        await self.connect(env)
        await self._changed.until(lambda: self.known_link_to(machine) or not self._is_opening_any())
        return self.known_link_to(machine)

    async def slot(
        self, env: Environment, labels: Mapping[str, str], machine: str | None, report: Callable[[str | None], None]
    ) -> Slot:
        """Waits for a slot on a node with `labels`. The slot is on `machine` if that node can take work.

        `report` is called with the reason while no node qualifies, and with None when one does.
        """
        while True:
            try:
                if machine:
                    await self.link_to(machine, env)
                await self.connect(env)
                await self._changed.until(lambda: self._choices(labels, machine) or not self._is_opening_any())
                why = None if self._choices(labels, machine) else self._why_none_has(labels)
            except SpwnError as error:
                if not self.address:
                    raise SpwnError("machine", "the cluster has been left", reason="lost") from None
                why = error.message
            report(why)
            if why:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.changed(), _RETRY_SECONDS)
            elif slot := await self._claim(lambda: self._choices(labels, machine)):
                return slot

    async def wait_for_earlier_leases(self) -> None:
        """Waits until the previous server's leases have expired.

        Until then, an unreachable node may be working for it.
        """
        await asyncio.sleep(self._others_leases_end_at - time.monotonic())

    async def close(self) -> None:
        await self._disconnect(lease_seconds=0)
        await self._tasks.cancel()

    def note_members(self, members: list[Member]) -> None:
        self._members = members
        self._changed.notify()

    def note_link(self, node: str, machine: str) -> None:
        driver = self._driver
        assert driver
        name = next(each.name for each in self._members or [] if each.id == node)
        link = Link(
            name,
            machine,
            self._membership.ray_folder,
            lambda message: driver.tell("pass_on", node, message),
            self._changed.notify,
        )
        self._links[node] = link
        self._problems.pop(node, None)
        self._tasks.start(link.handshake(replicas_in(self._home.confined)))

    def note_refusal(self, node: str, why: str) -> None:
        """Records why a node cannot be used. `why` is empty if the node does not answer."""
        self._problems[node] = why or _LOST
        self._changed.notify()

    def note_loss(self, node: str, lease_seconds: float) -> None:
        self._problems[node] = _LOST
        self._links.pop(node).lose(lease_seconds)
        self._changed.notify()

    def pass_on(self, node: str, messages: list[Message]) -> None:
        for message in messages:
            self._links[node].channel.receive(message)

    def _state_of(self, member: Member) -> NodeState:
        if (link := self._links.get(member.id)) and link.is_ready:
            return NodeState(member, link, link.problem)
        return NodeState(member, None, self._problems.get(member.id) if member.is_alive else _LOST)

    def _is_opening_any(self) -> bool:
        return any(not (each.link or each.problem) for each in self.nodes)

    def _choices(self, labels: Mapping[str, str], machine: str | None) -> dict[str, Link]:
        able = {
            member.id: link
            for member, link, problem in self.nodes
            if link and not problem and labels.items() <= member.labels.items()
        }
        return {node: link for node, link in able.items() if link.machine == machine} or able

    def _why_none_has(self, labels: Mapping[str, str]) -> str:
        if not (nodes := self.nodes):
            return f"no machine has joined the cluster at {self.address}: `spwn cluster start` prints how to"
        if fitting := [each for each in nodes if labels.items() <= each.member.labels.items()]:
            return f"no machine can take work: {some_of([f'{each.member.name}: {each.problem}' for each in fitting])}"
        known = sorted({f"{name}={value}" for each in nodes for name, value in each.member.labels.items()})
        wanted = ", ".join(f"{name}={value}" for name, value in labels.items())
        return f"no machine has the labels {wanted}: theirs are {some_of(known) or 'none'}"

    async def _claim(self, choices: Callable[[], dict[str, Link]]) -> Slot | None:
        """Waits for a slot on one of `choices`. Returns None if the choices change first."""
        driver, number, links = self._driver, next(self._numbers), choices()
        assert driver
        claim = asyncio.create_task(driver.call("claim", number, list(links)))
        change = asyncio.create_task(self._changed.until(lambda: choices() != links))
        link = None
        try:
            await asyncio.wait([claim, change], return_when=asyncio.FIRST_COMPLETED)
            if claim.done() and not claim.exception():
                link = links.get(claim.result())
            elif claim.done():
                await asyncio.wait([change], timeout=1)
        finally:
            claim.cancel()
            change.cancel()
            if not link:
                asyncio.get_running_loop().call_soon(driver.tell, "release", number)
        return self._hold(link, lambda: driver.tell("release", number)) if link else None

    def _hold(self, link: Link, give_back: Callable[[], None]) -> Slot:
        def release() -> None:
            link.busy -= 1
            give_back()
            self._changed.notify()

        link.busy += 1
        self._changed.notify()
        return Slot(link, release)

    def _ensure_ray(self, address: str, token: str | None) -> None:
        """Starts Ray on this machine, as a driver needs.

        A machine outside the cluster joins it with no slots. Blocks.
        """
        membership = self._membership
        role = membership.role
        if role and role.address != address and (role.is_head or role.slots):
            advice = "run `spwn cluster leave`, or correct [cluster] address"
            raise SpwnError("machine", f"this machine is in the cluster at {role.address}, and not {address}: {advice}")
        if role and role.address == address and membership.is_kept:
            return
        if not (role and role.is_head):
            if not (token := token or (role and role.address == address and membership.token) or None):
                raise SpwnError("machine", f"the cluster at {address} needs its token: set {CLUSTER_TOKEN}")
            membership.take(role if role and role.address == address else Role(address=address), token)
        membership.start()
        if role and role.is_head:
            self._rejoined_by = time.monotonic() + _REJOIN_SECONDS

    async def _start_driver(self, address: str) -> None:
        if not (name := self._home.cluster / "id").exists():
            write_atomically(name, secrets.token_hex(8).encode())
        membership, stderr = self._membership, bytearray()
        argv = [
            sys.executable,
            "-P",
            "-m",
            "spwn.cluster.driver",
            address,
            str(membership.ray_folder),
            name.read_text(),
        ]

        def send(message: Message) -> None:
            if not process.stdin.is_closing():
                process.stdin.write(framed(message))

        def keep_output(chunk: bytes) -> None:
            stderr[:] = stderr[-2000:] + chunk

        self._address, self._driver, self._scope = address, (driver := Channel(send, self)), self._launcher.scope()
        feed = unframing(lambda message: None if driver.failure else driver.receive(message))
        env = {**os.environ, **membership.ray_variables}
        process = await self._scope.start(argv, cwd=Path("/"), env=env, stdout=feed, stderr=keep_output)
        self._tasks.start(self._watch(driver, process))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._changed.until(lambda: self._members is not None or driver.failure)
        if self._members is None:
            lines = (membership.log.read_text(errors="replace") if membership.log.exists() else "").splitlines()
            why = stderr.decode(errors="replace").strip().rpartition("\n")[2][:300] or "it does not answer"
            raise SpwnError(
                "machine", f"the cluster at {address} cannot be used: {lines[-1] + '; ' if lines else ''}{why}"
            )

    async def _watch(self, driver: Channel, process: Process) -> None:
        await process.wait()
        if driver is self._driver:
            await self._disconnect()

    def _disconnect(self, lease_seconds: float = LEASE_SECONDS + GRACE_SECONDS) -> Awaitable[object]:
        driver, links, self._driver, self._links = self._driver, self._links, None, {}
        self._members, self._problems = None, {}
        for link in links.values():
            link.lose(lease_seconds)
        if driver:
            driver.close(SpwnError("machine", "the cluster has gone"))
            self._changed.notify()
        return self._scope.end()

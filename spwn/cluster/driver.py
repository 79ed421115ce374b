"""The server's Ray driver, run as `python -m spwn.cluster.driver ADDRESS RAY_FOLDER COORDINATOR`.

Its standard input and output are a channel to the server, and it exits when they close. Ray then ends its actors and
frees its slots. A slot is one of Ray's CPUs, held by a placement group, which needs no process.
"""

import asyncio
import contextlib
import logging
import os
import sys
import time
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spwn import __version__
from spwn.cluster.actor import Actor, Outbox
from spwn.cluster.channel import Channel, Message, framed, unframing
from spwn.cluster.protocol import GRACE_SECONDS, LEASE_SECONDS, NAME_LABEL, SILENCE_SECONDS, Member
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks

_LOOK_SECONDS, _OPEN_SECONDS, _RETRY_SECONDS = 1, 40, 30
_NODE_ID = "ray.io/node-id"
_HAS_LEFT = 1  # the `DeathReason` of a node that was shut down
_INSTALL = f"install spwn {__version__} there, with the extra `cluster`"


class Driver:
    def __init__(self, coordinator: str, to_server: asyncio.WriteTransport) -> None:
        self.server = Channel(lambda message: to_server.write(framed(message)), self)
        self._coordinator = coordinator
        self._actor: Any = ray.remote(num_cpus=0)(Actor)
        self._outboxes: dict[str, Outbox] = {}
        self._slots: dict[int, PlacementGroup] = {}
        self._tasks = Tasks()

    async def watch(self) -> None:
        """Tells the server which nodes have slots, and keeps an actor on each that is alive."""
        known: list[Member] | None = None
        kept: dict[str, asyncio.Task[None]] = {}
        while True:
            members = _members(await asyncio.to_thread(ray.nodes), {each.id: each.slots for each in known or []})
            if members != known:
                self.server.tell("note_members", known := members)
            alive = {each.id for each in members if each.is_alive}
            for node in alive - kept.keys():
                kept[node] = self._tasks.start(self._keep_linked(node))
            for node in kept.keys() - alive:
                kept.pop(node).cancel()
            await asyncio.sleep(_LOOK_SECONDS)

    def pass_on(self, node: str, message: Message) -> None:
        if outbox := self._outboxes.get(node):
            outbox.put(message)

    async def claim(self, number: int, nodes: list[str]) -> str:
        """Waits until Ray has a free slot on one of `nodes`, and gives that node."""
        group = placement_group([{"CPU": 1}], bundle_label_selector=[{_NODE_ID: f"in({','.join(nodes)})"}])
        self._slots[number] = group
        await group.ready()
        return str(placement_group_table(group)["bundles_to_node_id"][0])

    def release(self, number: int) -> None:
        if group := self._slots.pop(number, None):
            remove_placement_group(group)

    async def _keep_linked(self, node: str) -> None:
        while True:
            actor = self._actor.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote()
            pause = _LOOK_SECONDS
            try:
                await self._relay(node, actor, await self._open(actor))
            except SpwnError as refusal:
                self.server.tell("note_refusal", node, refusal.message)
                pause = _RETRY_SECONDS if refusal.message else pause
            finally:
                ray.kill(actor)
            await asyncio.sleep(pause)

    async def _open(self, actor: Any) -> str:
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                if (version := await actor.version.remote()) != __version__:
                    raise SpwnError("machine", f"it has spwn {version}: {_INSTALL}")
                machine, why_not = await actor.open.remote(self._coordinator)
        except TimeoutError:
            raise SpwnError("machine", "") from None
        except RayError as error:
            if "No module named" in (message := str(error).strip()):
                raise SpwnError("machine", f"Ray's Python there cannot import this spwn: {_INSTALL}") from None
            raise SpwnError("machine", f"Ray could not start spwn there: {message.splitlines()[-1][:300]}") from None
        if why_not:
            raise SpwnError("machine", why_not)
        return str(machine)

    async def _relay(self, node: str, actor: Any, machine: str) -> None:
        """Relays messages until the node is lost. Each direction has one call at a time, which keeps them in order."""
        outbox = self._outboxes[node] = Outbox()
        heard_at, their_time = time.monotonic(), 0.0

        async def put() -> None:
            with contextlib.suppress(RayError):
                while True:
                    await actor.put.remote(await outbox.take())

        putting = asyncio.create_task(put())
        self.server.tell("note_link", node, machine)
        try:
            with contextlib.suppress(RayError, TimeoutError):
                while not putting.done():
                    async with asyncio.timeout(SILENCE_SECONDS):
                        their_time, messages = await actor.take.remote(their_time)
                    heard_at = time.monotonic()
                    if messages:
                        self.server.tell("pass_on", node, messages)
        finally:
            putting.cancel()
            del self._outboxes[node]
            self.server.tell("note_loss", node, heard_at + LEASE_SECONDS + GRACE_SECONDS - time.monotonic())


def _members(nodes: list[dict[str, Any]], slots_seen: dict[str, int]) -> list[Member]:
    """Lists the nodes that have slots and have not left.

    Ray forgets a dead node's slots, so `slots_seen` gives those.
    """
    members = []
    for node in sorted(nodes, key=lambda each: each["NodeID"]):
        labels = {name: value for name, value in node["Labels"].items() if name != _NODE_ID}
        name, slots = labels.pop(NAME_LABEL, None), node["Resources"].get("CPU") or slots_seen.get(node["NodeID"], 0)
        if (slots or name) and (node["Alive"] or node["DeathReason"] != _HAS_LEFT):
            name = name or node["NodeManagerHostname"]
            members.append(Member(node["NodeID"], name, node["Alive"], int(slots), labels))
    return members


async def _serve(coordinator: str, output: int) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    to_server, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(output, "wb"))
    driver = Driver(coordinator, to_server)
    watching, feed = asyncio.create_task(driver.watch()), unframing(driver.server.receive)
    watching.add_done_callback(lambda _: os._exit(1))  # Ray has gone, and the server starts another driver
    while chunk := await reader.read(1 << 20):
        feed(chunk)
    os._exit(0)


def main(address: str, ray_folder: str, coordinator: str) -> None:
    output = os.dup(1)
    os.dup2(2, 1)  # keep Ray's own output out of the channel
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR, _temp_dir=ray_folder)
    asyncio.run(_serve(coordinator, output))


if __name__ == "__main__":
    main(*sys.argv[1:])

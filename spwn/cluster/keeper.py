"""Supervises this machine's Ray until it gets SIGTERM. It runs as `python -m spwn.cluster.keeper [--detach]`.

Ray gives up on a node that has been cut off, and a node gives up on a head that has restarted. So the keeper starts Ray
again whenever it exits. With `--detach`, the first start must succeed, and its outcome is all that is printed.
"""

import asyncio
import contextlib
import fcntl
import json
import os
import signal
import socket
import sys
from collections.abc import Callable

import psutil

from spwn.cluster.membership import READY, Membership, Role
from spwn.cluster.protocol import NAME_LABEL
from spwn.core.environment import CLUSTER_TOKEN
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.core.home import Home
from spwn.core.limits import MB
from spwn.processes import Launcher, PlainLauncher
from spwn.processes.sweep import wait_for_exit

_CONNECT_SECONDS, _START_SECONDS, _PAUSE_SECONDS = 5, 90, 2
_STARTED = b"Ray runtime started"
_SETTINGS = {
    "RAY_ROTATION_MAX_BYTES": str(10 * MB),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_memory_monitor_refresh_ms": "0",  # Ray would kill the actor, and every turn, when a build fills memory
    "RAY_enable_worker_prestart": "0",  # Ray would keep an idle process for each slot
    "RAY_prestart_worker_first_driver": "0",
    "RAY_gcs_create_placement_group_retry_min_interval_ms": "20",  # how long a free slot can go unnoticed
    "RAY_gcs_create_placement_group_retry_max_interval_ms": "100",
}


async def keep(membership: Membership, role: Role, *, is_detached: bool) -> None:
    launcher = await PlainLauncher.open(membership.home.cluster / "processes")
    must_start, last_said = is_detached, ""

    def note_start() -> None:
        nonlocal must_start
        if must_start:
            print(READY, flush=True)
            os.dup2(2, 1)
        must_start = False
        say(f"joined the cluster at {role.address}")

    def say(text: str) -> None:
        nonlocal last_said
        if text != last_said:
            print(last_said := text, file=sys.stderr, flush=True)

    while True:
        try:
            await _run_ray(scope := launcher.scope(), membership, role, note_start)
        except SpwnError as error:
            if must_start:
                return print(error)
            say(error.message)
        finally:
            await scope.end()
        await asyncio.sleep(_PAUSE_SECONDS)


async def _run_ray(scope: Launcher, membership: Membership, role: Role, on_start: Callable[[], None]) -> None:
    """Runs Ray until it exits, and then raises an error that says why."""
    argv, output = [sys.executable, "-P", "-m", "ray.scripts.scripts", *await _arguments(membership, role)], bytearray()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")}
    env = {**_SETTINGS, **inherited, **membership.ray_variables}
    remove_tree(membership.ray_folder)

    def keep_output(chunk: bytes) -> None:
        output[:] = output[-8000:] + chunk
        if _STARTED in output and limit.when():
            limit.reschedule(None)
            on_start()

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS) as limit:
            ray = await scope.start(
                argv, cwd=membership.home.cluster, env=env, stdout=keep_output, stderr=keep_output, stdin=False
            )
            try:
                await ray.wait()
            finally:
                ray.ignore_output()
                _stop_raylet(ray.pid)
    if b"AuthenticationError" in output:
        advice = f"set {CLUSTER_TOKEN} to the one that `spwn cluster start` prints on its head"
        raise SpwnError("machine", f"the cluster at {role.address} refused the token: {advice}")
    last_words = output.decode(errors="replace").strip().rpartition("Error: ")[2][-600:]
    raise SpwnError("machine", f"Ray {'has ended' if _STARTED in output else f'did not start: {last_words}'}")


def _stop_raylet(pid: int) -> None:
    """Stops the raylet before Ray's other processes. Otherwise the head would list this node as lost."""
    with contextlib.suppress(psutil.Error, OSError):
        for raylet in (each for each in psutil.Process(pid).children() if each.name() == "raylet"):
            raylet.terminate()
            wait_for_exit({raylet}, _CONNECT_SECONDS)


async def _arguments(membership: Membership, role: Role) -> list[str]:
    host, _, port = role.address.rpartition(":")
    labels = {**role.labels, **({NAME_LABEL: role.name} if role.name else {})}
    common = [
        *("start", "--block", "--include-log-monitor=false", f"--temp-dir={membership.ray_folder}"),
        *(
            f"--num-cpus={role.slots}",
            f"--object-store-memory={200 * MB}",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ),
        *[f"--labels={json.dumps(labels)}"] * bool(labels),
    ]
    try:
        if role.is_head:
            socket.create_server((host, int(port))).close()
            head = ["--head", "--include-dashboard=false", "--no-monitor", f"--port={port}"]
            return [*common, *head, f"--node-ip-address={host}"]
        with await asyncio.to_thread(socket.create_connection, (host, int(port)), _CONNECT_SECONDS) as connection:
            return [*common, f"--address={role.address}", f"--node-ip-address={connection.getsockname()[0]}"]
    except OSError as error:
        what = "a head cannot listen on {}" if role.is_head else "the cluster at {} cannot be reached"
        raise SpwnError("machine", f"{what.format(role.address)}: {error.strerror or error}") from None


async def _main(*, is_detached: bool) -> None:
    membership, task = Membership(Home()), asyncio.current_task()
    role = membership.role
    assert task and role
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, task.cancel)
    with membership.lock.open("a") as lock, contextlib.suppress(asyncio.CancelledError):
        fcntl.flock(lock, fcntl.LOCK_EX)
        membership.lock.write_text(str(os.getpid()))
        await keep(membership, role, is_detached=is_detached)


if __name__ == "__main__":
    if not ("--detach" in sys.argv and os.fork()):  # fork, so that the caller has no child to wait for
        asyncio.run(_main(is_detached="--detach" in sys.argv))

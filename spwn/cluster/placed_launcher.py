"""The launcher for a folder that has a replica: it sends changes to the node, runs there, and fetches the result."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from spwn.cluster.launcher import NodeLauncher
from spwn.cluster.placement import Placement
from spwn.processes import Launcher, Process, TerminalCommand
from spwn.processes.launcher import Remote, Sink


class ReplicaLauncher:
    """`here` is the folder's confined launcher on this machine, and `variables` are those of its sandbox.

    Work that holds a claim always runs on a node. A hook holds none, so it runs on the node only if a replica is there.
    """

    def __init__(self, placement: Placement, here: Launcher, variables: Mapping[str, str]) -> None:
        self._placement = placement
        self._here = here
        self._variables = variables

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Sink,
        stderr: Sink,
        stdin: bool = True,
        descriptors: Sequence[int] = (),
    ) -> Process:
        placement, launcher = self._placement, self._here
        if link := await (placement.settle() if placement.claims else placement.reach()):
            layout = (await placement.send(link)).layout
            placement.note_work()
            launcher = NodeLauncher(
                link, layout, self._here, online=True, afterwards=functools.partial(placement.fetch, link)
            )
            env = {name: value for name, value in env.items() if self._variables.get(name) != value}
        return await launcher.start(argv, cwd=cwd, env=env, stdout=stdout, stderr=stderr, stdin=stdin)

    async def for_terminal(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> TerminalCommand:
        return await self._here.for_terminal(argv, cwd=cwd, env=env)

    def scope(self, *, must_finish: bool = False) -> "ReplicaLauncher":
        return ReplicaLauncher(self._placement, self._here.scope(), self._variables)

    def extend_to(self, remote: Remote) -> str:
        return self._here.extend_to(remote)

    async def end(self) -> bool:
        return await self._here.end()

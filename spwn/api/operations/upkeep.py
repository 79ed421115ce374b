"""The operations behind `spwn gc`, `spwn backup` and `spwn restore`, which stream their progress."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from spwn.api.lifetime import Lifetime
from spwn.api.operation import Lines, operation
from spwn.core.environment import OWNER, Environment
from spwn.core.errors import SpwnError
from spwn.core.files import real_path
from spwn.core.models import InputModel
from spwn.upkeep.results import BackedUp, Collected, Progress, Restored
from spwn.upkeep.upkeep import Upkeep

T = TypeVar("T")


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("give a whole path, from /")
    return path


WholePath = Annotated[str, AfterValidator(_absolute)]


class Collect(InputModel):
    dry_run: bool = False
    """Only say what would be removed."""


class BackupFile(InputModel):
    file: WholePath


class RestoreFrom(BackupFile):
    projects: dict[WholePath, WholePath | None] = Field(default_factory=dict)
    """The new folder of each project that has moved, by its old one. With null, the restore goes on without it."""


class ProgressLine(TypedDict):
    progress: str


@operation(http="POST /gc")
async def gc(params: Collect, upkeep: Upkeep) -> Lines[ProgressLine | Collected]:
    """Frees disk space in every project, and loses no work. The last line says what was removed."""
    return _reporting(lambda progress: upkeep.collect(progress, dry_run=params.dry_run))


@operation(http="POST /backup", socket_only=True)
async def backup(params: BackupFile, env: Environment, upkeep: Upkeep) -> Lines[ProgressLine | BackedUp]:
    """Writes the store, the settings and all unlanded work to a file."""
    return _reporting(lambda progress: upkeep.back_up(progress, real_path(Path(params.file)), env))


@operation(http="POST /restore", socket_only=True)
async def restore(
    params: RestoreFrom, env: Environment, upkeep: Upkeep, lifetime: Lifetime
) -> Lines[ProgressLine | Restored]:
    """Fills an empty home from a backup, and then ends the server."""
    if env.get(OWNER):
        raise SpwnError("denied", "only a person can restore a backup, and this command was started by spwn")
    file = Path(params.file)
    return _reporting(lambda progress: upkeep.restore(progress, file, params.projects, env, lifetime.ending.set))


async def _reporting(work: Callable[[Progress], Awaitable[T]]) -> Lines[ProgressLine | T]:
    """Gives the work's progress, and then its result. The work is cancelled if the caller goes away."""
    said: asyncio.Queue[str | None] = asyncio.Queue()
    task = asyncio.ensure_future(work(said.put_nowait))
    task.add_done_callback(lambda _: said.put_nowait(None))
    try:
        while (text := await said.get()) is not None:
            yield [ProgressLine(progress=text)]
        yield [task.result()]
    finally:
        task.cancel()

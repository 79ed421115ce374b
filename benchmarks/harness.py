"""Scratch projects, timing and reporting."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tests.support.project import PATH_WITH_SPWN, ScratchProject

# spwn runs git with these settings where they save time, so the git commands that it is compared with have them too.
GIT_SETTINGS = {"checkout.workers": "0", "maintenance.auto": "false"}


@contextlib.contextmanager
def scratch_project() -> Iterator[ScratchProject]:
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch, "cache")
        cache.mkdir()
        spwn = ScratchProject(Path(scratch), PATH_WITH_SPWN, cache)
        try:
            yield spwn
        finally:
            spwn.close()


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def side_by_side(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """The median of each timer. They take turns, so that the machine's moods fall on all alike, after one warm-up."""
    times = [[timer() for timer in timers] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def with_git_settings(env: dict[str, str]) -> dict[str, str]:
    """Returns `env` with the variables that give every git command `GIT_SETTINGS`."""
    added = {"GIT_CONFIG_COUNT": str(len(GIT_SETTINGS))}
    for n, (key, value) in enumerate(GIT_SETTINGS.items()):
        added |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
    return env | added


def git_by_hand(spwn: ScratchProject, *arguments: object, cwd: Path | None = None) -> None:
    subprocess.run(["git", *map(str, arguments)], cwd=cwd or spwn.dir, env=with_git_settings(spwn.env), check=True)


def report_settings(peer: str, settings: Mapping[str, object]) -> None:
    print(f"{peer}: {', '.join(f'{name}={value}' for name, value in settings.items())}", flush=True)


def report(what: str, value: float, unit: str, target: float | None = None, beside: str = "") -> None:
    verdict = "" if target is None else f"target {target:.4g}: {'met' if value <= target else 'MISSED'}"
    print(f"{what:<58}{value:>10,.{2 if value < 10 else 0}f} {unit:<3} {verdict:<22} {beside}", flush=True)

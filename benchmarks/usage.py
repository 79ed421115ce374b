"""`spwn usage` over a long history."""

import asyncio
import random

from benchmarks.harness import milliseconds, report, side_by_side
from spwn.core.waiting import now_ms
from spwn.store import Store
from spwn.store.spending import Charge
from tests.support.project import ScratchProject

TURNS, YEAR_MS = 100_000, 365 * 86_400_000


async def spend_a_year(spwn: ScratchProject, project: str) -> None:
    """Among 5 projects of 8 workflows, each of which uses two models."""
    store, chance, end = Store(spwn.home / "spwn.db"), random.Random(0), now_ms()
    charges = [
        Charge(
            project=chance.choice([project, *"abcd"]),
            workflow=f"workflow-{chance.randrange(8)}",
            run=None,
            agent="claude",
            model=f"model-{chance.randrange(2)}",
            at=end - chance.randrange(YEAR_MS),
            ends_turn=True,
            tokens=chance.randrange(10**6),
            usd=chance.random(),
        )
        for _ in range(TURNS)
    ]
    await store.spending.add(*charges)
    store.close()


def a_year(spwn: ScratchProject) -> None:
    project = spwn.result("return spwn.project.id;")
    spwn("shutdown")
    asyncio.run(spend_a_year(spwn, project))
    for flags in ([], ["--all", "--by", "model"], ["--all", "--by", "day"], ["--all", "--by", "project"]):
        empty, usage = side_by_side(
            15,
            lambda: milliseconds(lambda: spwn("state", "w")),
            lambda f=flags: milliseconds(lambda: spwn("usage", *f)),
        )
        report(f"spwn usage {' '.join(flags)}", usage, "ms", 2 * empty, f"an empty command: {empty:.0f} ms")
    assert sum(each["turns"] for each in spwn.json("usage", "--all")) == TURNS


MEASURES = [a_year]

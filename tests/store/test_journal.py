"""The durable journal, against a model of it, through any order of events, waits, steps, parks and restarts."""

import asyncio
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.runs import snapshots
from spwn.store import Store
from spwn.store.journal import Event, Write
from spwn.store.runs import RunRow, Wait

NAMES = st.sampled_from("abc")
MOVES = st.one_of(
    st.tuples(st.just("emit"), NAMES, st.integers(0, 9)),
    st.tuples(st.just("wait"), st.none() | st.lists(NAMES, min_size=1)),
    st.tuples(st.sampled_from(["step", "reopen_the_store"])),
    st.tuples(st.just("resume_from"), st.integers(0, 5)),
)


class Trial:
    """One run, which waits for one thing at a time and parks whenever that has not come."""

    async def open(self, path):
        self.path, self.store = path, Store(path)
        self.sent, self.recorded, self.blocked = {}, {}, None
        empty = {"meta": {}, "inputs": {}, "env": {}, "code": await snapshots.keep(self.store.code, {})}
        self.key = await self.store.runs.add(RunRow(project="p", workflow="w", id="r", file="w", started_at=0, **empty))

    @property
    def row(self):
        return self.store.runs.get(self.key)

    def oldest_for(self, wait):
        taken = self.recorded.values()
        return next((id for id, name in self.sent.items() if id not in taken and name in (wait.events or name)), None)

    async def emit(self, name, number):
        before = self.row.attempt
        event = Event(str(number), name, "null", None)
        is_new, woke = await self.store.journal.deliver(self.key, event, settles_wait=number % 2 == 0)
        assert is_new == (str(number) not in self.sent)
        self.sent.setdefault(str(number), name)
        assert woke == bool(self.blocked and self.oldest_for(self.blocked))
        if woke:
            with pytest.raises(SpwnError, match="this attempt of the run has ended"):
                await self.store.journal.try_wait(self.key, before, self.blocked, None)
            await self.reach(self.blocked)

    async def wait(self, events):
        if not self.blocked:
            await self.reach(Wait(name=f"wait {len(self.recorded)}", events=events))

    async def reach(self, wait):
        found, wanted = await self.store.journal.try_wait(self.key, self.row.attempt, wait, None), self.oldest_for(wait)
        self.blocked = None if wanted else wait
        if wanted:
            assert json.loads(found)["id"] == wanted
            assert await self.store.journal.try_wait(self.key, self.row.attempt, wait, None) == found
            self.recorded[wait.name] = wanted
        else:
            assert found == wait and await self.store.journal.park(self.row, [wait])

    async def step(self):
        if not self.blocked:
            name = f"step {len(self.recorded)}"
            await asyncio.to_thread(self.store.journal.record, self.key, self.row.attempt, [Write("step", name, "1")])
            self.recorded[name] = None

    async def reopen_the_store(self):
        self.store.close()
        self.store = Store(self.path)

    async def resume_from(self, place):
        if place < len(self.recorded):
            again = self.row.model_copy(update={"status": "running", "attempt": self.row.attempt + 1})
            await self.store.journal.reopen(again, list(self.recorded)[place])
            self.recorded, self.blocked = dict(list(self.recorded.items())[:place]), None


@given(st.lists(MOVES, min_size=10, max_size=40))
def test_each_event_is_taken_once_and_in_order_and_the_record_is_what_happened(moves):
    async def play(path):
        trial = Trial()
        await trial.open(path)
        try:
            for move, *arguments in moves:
                await getattr(trial, move)(*arguments)
                assert [name for name, _, _ in trial.store.journal.recorded(trial.key)] == list(trial.recorded)
                assert (trial.row.status == "parked") == bool(trial.blocked)
        finally:
            trial.store.close()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder, "store.db")))


@pytest.mark.parametrize("later_rows", [0, 4998, 6000])
def test_the_last_results_of_a_long_run_are_found_however_much_other_runs_have_written_since(tmp_path, later_rows):
    async def check():
        await (trial := Trial()).open(tmp_path / "spwn.db")
        journal = trial.store.journal
        other = await trial.store.runs.add(trial.row.model_copy(update={"number": None, "id": "other"}))
        for run, count in ((trial.key, 20), (other, later_rows)):
            await asyncio.to_thread(journal.record, run, 1, [Write("step", str(n), "1") for n in range(count)])
        assert [step["name"] for step in journal.latest(trial.key, 3)] == ["17", "18", "19"]
        trial.store.close()

    asyncio.run(check())

"""What each recipient is owed, on a real store."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.notify import outbox
from spwn.notify.outbox import Outbox, pause_after
from spwn.store import Store
from spwn.store.inbox import Item


class Recipient:
    def __init__(self, name, refuses):
        self.id, self.refuses, self.told = name, refuses, []

    def wants(self, item):
        return True

    async def deliver(self, item):
        if self.refuses(item.text):
            raise SpwnError("http", "refused")
        self.told.append(item.text)

    async def note_failure(self, error, failures):
        pass


@pytest.fixture(scope="module", autouse=True)
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outbox, "pause_after", lambda failures: 0)
        patch.setattr(outbox, "_GATHER_SECONDS", 0)
        yield


def with_store(folder, work):
    async def opened():
        store = Store(folder / "spwn.db")
        try:
            async with asyncio.timeout(30):
                return await work(store)
        finally:
            store.close()

    return asyncio.run(opened())


def post(store, text):
    return store.inbox.add(Item(id=text, project="p", kind="post", run=None, text=text))


@settings(max_examples=12)
@given(refusals=st.lists(st.booleans(), max_size=12), never=st.sets(st.sampled_from("abcde"), max_size=2))
def test_each_item_arrives_once_whatever_fails_and_one_that_is_always_refused_holds_up_none(
    tmp_path_factory, refusals, never
):
    async def work(store):
        await store.deliveries.set_recipients(["steady", "shaky"], ["post"])
        await asyncio.gather(*(post(store, text) for text in "abcde"))
        steady = Recipient("steady", lambda text: False)
        shaky = Recipient("shaky", lambda text: text in never or (refusals and refusals.pop()))
        outboxes = [Outbox(each, store.deliveries, store.inbox) for each in (steady, shaky)]
        for each in outboxes:
            each.wake()
        while len(steady.told) + len(shaky.told) + len(never) < 10:
            await asyncio.sleep(0.001)
        await asyncio.gather(*(each.close(30) for each in outboxes))
        assert steady.told == list("abcde") and sorted([*shaky.told, *never]) == list("abcde")
        assert {item.text for item in store.deliveries.pending("shaky", 9)} == never

    with_store(tmp_path_factory.mktemp("home"), work)


def test_a_new_recipient_is_owed_the_newest_that_wait_and_one_that_is_back_only_what_it_missed(tmp_path):
    async def work(store):
        def pending():
            return [item.text for item in store.deliveries.pending("url", 99)]

        await asyncio.gather(*(post(store, str(number)) for number in range(30)))
        await store.inbox.close("29")
        await store.deliveries.set_recipients(["url"], ["post"])
        assert pending() == [str(number) for number in range(9, 29)]

        await store.deliveries.drop("url", [item.key for item in store.deliveries.pending("url", 19)])
        await store.deliveries.set_recipients([], ["post"])
        await post(store, "missed")
        await store.deliveries.set_recipients(["url"], ["post"])
        assert pending() == ["28", "missed"]

    with_store(tmp_path, work)


def test_the_pauses_double_up_to_ten_minutes():
    assert list(map(pause_after, (1, 2, 3, 10, 11, 10**6))) == [1, 2, 4, 512, 600, 600]

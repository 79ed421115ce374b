"""Whatever is stored, a secret's bytes never reach the store's files, and a read gives its newest value."""

import asyncio
import json
import tempfile
from base64 import b64encode
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from spwn.core.masking import in_base64
from spwn.core.secrets import Secret
from spwn.store import Store

CORE = "Zq7canaryZq7canary"
values = st.tuples(*[st.text('ab"\\\né*/ ', max_size=4)] * 2).map(CORE.join)
around = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20) | st.integers(0, 9000).map(
    "x".__mul__
)


class Stored:
    def __init__(self, folder):
        self.folder, self.store = Path(folder), Store(Path(folder) / "spwn.db")
        self.db = self.store._database

    async def set(self, value, name="KEY"):
        self.store.vault_secrets.replace_all([Secret(name, None, value)])
        await self.store.vault._references.refresh()

    async def put(self, key, value, workflow="w"):
        await self.db.execute("INSERT OR REPLACE INTO state VALUES ('p', ?, ?, ?)", workflow, key, value)

    def get(self, key, workflow="w"):
        return json.loads(self.store.state.get("p", workflow, key))

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.folder.iterdir())


def with_a_store(test):
    async def run():
        with tempfile.TemporaryDirectory() as folder:
            stored = Stored(folder)
            try:
                await test(stored)
            finally:
                stored.store.close()

    asyncio.run(run())


@settings(max_examples=25)
@given(values, values, st.lists(st.tuples(around, around, st.booleans()), min_size=1, max_size=12))
def test_no_page_holds_a_secret_and_reads_follow_its_rotation(old, new, rows):
    async def test(stored):
        await stored.set(old)
        for key, (before, after, as_ascii) in enumerate(rows):
            await stored.put(str(key), json.dumps({"text": f"{before}<{old}>{after}"}, ensure_ascii=as_ascii))
        assert CORE.encode() not in stored.on_disk()
        for value in (old, new):
            await stored.set(value)
            found = [stored.get(str(key))["text"] for key in range(len(rows))]
            assert found == [f"{before}<{value}>{after}" for before, after, _ in rows]

    with_a_store(test)


def test_a_short_value_changes_only_as_a_word_in_the_workflows_that_read_it():
    async def test(stored):
        await stored.set("1234", "PIN")
        stored.store.vault_secrets.readers["p/reader"] = {"PIN"}
        for workflow in ("reader", "other"):
            await stored.put("k", json.dumps(["pin 1234", "ab1234cd", 1234]), workflow)
        await stored.set("9999", "PIN")

        assert stored.get("k", "reader") == ["pin 9999", "ab1234cd", 1234]
        assert stored.get("k", "other") == ["pin 1234", "ab1234cd", 1234]

    with_a_store(test)


def basic(*parts):
    return "Basic " + b64encode(":".join(parts).encode()).decode()


@settings(max_examples=25)
@given(values, values, around, around, st.sampled_from(["", "\n", "x "]))
def test_a_secret_inside_base64_is_not_stored_and_follows_its_rotation(old, new, before, after, lead):
    async def test(stored):
        await stored.set(old)
        await stored.put("k", json.dumps([basic(before, old, after).replace("Basic ", lead), basic(before, after)]))
        assert not any(piece.encode() in stored.on_disk() for piece in in_base64(CORE))
        for value in (old, new):
            await stored.set(value)
            assert stored.get("k") == [basic(before, value, after).replace("Basic ", lead), basic(before, after)]

    with_a_store(test)


def test_base64_takes_in_a_second_secret_that_is_set_later():
    async def test(stored):
        client, password = Secret("ID", None, "client-0123456789"), Secret("KEY", None, CORE)
        await stored.set(client.value, client.name)
        await stored.put("k", json.dumps(basic(client.value, CORE)))
        stored.store.vault_secrets.replace_all([client, password])
        await stored.store.vault._references.refresh()
        await stored.store.vault._references.replace_stored(password)
        stored.store.vault_secrets.replace_all([client._replace(value="other"), password._replace(value="new")])
        await stored.store.vault._references.refresh()
        assert stored.get("k") == basic("other", "new")

    with_a_store(test)


def test_a_field_or_a_password_taken_out_of_a_secret_is_not_stored_and_follows_its_rotation():
    def account(age):
        return {
            "token_uri": "https://example.com/oauth2/token",
            "private_key": f"BEGIN\n{CORE}-{age}\nEND\n",
            "database": f"postgres://app:{CORE}{age}@db/shop",
        }

    def taken_out(age):
        return [account(age)["token_uri"], account(age)["private_key"], f"{CORE}{age}"]

    async def test(stored):
        await stored.set(json.dumps(account("old"), indent=2))
        await stored.put("k", json.dumps(taken_out("old")))
        assert CORE.encode() not in stored.on_disk() and b"oauth2/token" in stored.on_disk()
        assert stored.get("k") == taken_out("old")
        await stored.set(json.dumps(account("newer")))
        assert stored.get("k") == taken_out("newer")

    with_a_store(test)

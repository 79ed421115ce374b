"""What any release has stored opens whole."""

import pytest

from spwn import __version__
from tests.support.stores import OLD_SECRET, STORES, restore, shown

DUMPS = sorted(STORES.glob("*.sql"))


def cut_down_to(earlier, now):
    """Without the fields that have been added since."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        return {key: cut_down_to(earlier[key], now[key]) for key in earlier.keys() & now.keys()}
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        return list(map(cut_down_to, earlier, now))
    return now


def test_this_version_has_a_store():
    assert (STORES / f"{__version__}.sql").exists(), "run python -m tests.support.stores"


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
def test_a_releases_store_shows_what_it_did_and_its_runs_go_on(spwn, dump):
    spwn.main("", name="leap-day", meta={"schedule": "0 0 29 2 *"})
    earlier = restore(spwn, dump)
    spwn.configure(keep_runs_days=1e6)
    assert cut_down_to(earlier, shown(spwn)) == earlier
    assert sum(each["tokens"] for each in spwn.json("usage")) == sum(
        run["usage"]["tokens"] or 0 for run in spwn.json("runs") if not run["parent"]
    )
    assert sum(each["turns"] for each in spwn.json("usage")) == dump.read_text().count('INSERT INTO "turns"')

    assert spwn.json("emit", "parked", "r1", "go", "2", "--event-id", "second")["outcome"] == "duplicate"
    spwn("reply", next(item["id"] for item in earlier["inbox"] if item["text"] == "Go on?"), "yes")
    assert spwn.wait_for_end("parked")["result"] == [1, "recorded", "yes", 2]

    assert spwn.json("list")[0]["autostart"]
    again = "return (await (await spwn.sessions.find('kept')).prompt('Not sent', { key: 'first' })).value"
    assert spwn.result(again, name="plain") == 42


@pytest.mark.parametrize("dump", [dump for dump in DUMPS if dump.stem != "0.1.0"], ids=lambda path: path.stem)
def test_a_parked_parent_goes_on_with_its_children_its_record_and_a_replaced_secret(spwn, dump):
    spwn.main("", name="leap-day", meta={"schedule": "0 0 29 2 *", "inputs": {"word": {}}})
    earlier = restore(spwn, dump)
    spwn.configure(keep_runs_days=1e6)
    assert OLD_SECRET not in dump.read_text()
    spwn("secret", "set", "RELEASE_KEY", input=(secret := "another-dummy-secret"))

    spwn("reply", next(item["id"] for item in earlier["inbox"] if item["text"] == "Which name?"), "Ada")

    parent = spwn.wait_for_end("parent")
    assert parent["result"] == {"isTheSame": True, "keyLength": len(secret), "results": ["spent", "Ada"]}
    assert parent["usage"] == {"tokens": 5, "usd": 0.25}
    assert "A keyed note" in str(earlier["inbox"]) and "A keyed note" not in str(spwn.json("inbox"))

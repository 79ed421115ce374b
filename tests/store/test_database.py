"""A store that is damaged, or newer than the server, is refused and left alone."""

import sqlite3

import pytest

from spwn.core.errors import SpwnError
from spwn.store.database import require_a_fit_sqlite


@pytest.mark.parametrize("content", [b"not a database" * 500, b""])
def test_a_damaged_store_is_an_error_that_names_it(spwn, content):
    (spwn.home / "spwn.db").write_bytes(content)
    assert f"{spwn.home / 'spwn.db'} is damaged" in spwn("runs", code=1).stderr
    assert (spwn.home / "spwn.db").read_bytes() == content


def test_a_newer_store_is_left_alone(spwn):
    sqlite3.connect(spwn.home / "spwn.db").execute("PRAGMA user_version = 999").connection.close()
    assert "newer spwn" in spwn("runs", code=1).stderr


def test_an_sqlite_that_lacks_what_the_store_uses_is_named(monkeypatch):
    """An authorizer has this SQLite refuse `iif`, as one before 3.32 does."""
    connect = sqlite3.connect

    def connect_to_an_old_one(path):
        (db := connect(path)).set_authorizer(lambda action, _, name, *rest: int(name == "iif"))
        return db

    require_a_fit_sqlite()
    monkeypatch.setattr(sqlite3, "connect", connect_to_an_old_one)
    with pytest.raises(SpwnError, match=r"needs 3\.32 or newer"):
        require_a_fit_sqlite()

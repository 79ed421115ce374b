import socket

import pytest

from tests.gateway.harness import Gate, Session
from tests.support.loopback import Loopback, Reply


class Names(dict):
    """Stands in for DNS. It maps a name to its addresses, and `asked` lists the lookups."""

    def __init__(self):
        self.asked = []
        self._read_number = socket.getaddrinfo

    def getaddrinfo(self, name, port, *_, **__):
        if name != "127.0.0.1":  # which the tests' own clients ask for
            self.asked.append(name)
        options = {"type": socket.SOCK_STREAM, "flags": socket.AI_NUMERICHOST}
        return [found for each in self.get(name, [name]) for found in self._read_number(each, port, **options)]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    names = Names()
    monkeypatch.setattr(socket, "getaddrinfo", names.getaddrinfo)
    return names


@pytest.fixture
def session():
    return Session()


@pytest.fixture
def gate(session, caplog):
    gate = Gate(session)
    yield gate
    gate.close()
    assert [record.getMessage() for record in caplog.get_records("call") + caplog.records] == []


@pytest.fixture
def site():
    with Loopback({"GET /": Reply(200, b"hello")}) as server:
        yield server

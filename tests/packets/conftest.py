import pytest

from tests.support.packets import Packet


@pytest.fixture
def packet(spwn):
    return Packet(spwn)

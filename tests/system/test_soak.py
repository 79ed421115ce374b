"""A short, seeded run of the soak. `make soak` is the long one."""

import sys

import pytest

from tests.support.soak import Soak


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets the limits of another process")
def test_nothing_acknowledged_is_lost_and_no_prompt_is_paid_for_twice_while_everything_fails(spwn, github):
    soak = Soak(spwn, github, seed=7)
    for fault in (soak.kill_the_server, soak.kill_an_agent, soak.fill_the_disk):
        soak.work(15, [])
        fault()
    soak.work(15, [])
    soak.settle()
    soak.check()
    assert soak.jobs > 3
    assert soak.gauges()["processes"] == 0

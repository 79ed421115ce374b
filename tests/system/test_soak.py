"""A short, seeded run of the soak. `make soak` is the long one."""

import random
import re

import pytest

from tests.support.programs import required
from tests.support.project import wait_until
from tests.support.soak.audit import Audit
from tests.support.soak.faults import Faults
from tests.support.soak.gauges import Gauges, growth, lasting_processes
from tests.support.soak.outside import Outside
from tests.support.soak.person import Person

IDLE_WORKER = re.compile(r"-m spwn\.(notify|workers)\b")


@pytest.mark.thorough
def test_nothing_acknowledged_is_lost_paid_for_twice_or_left_untold_while_everything_fails(spwn):
    required("bwrap")
    with Outside(seed=7) as outside:
        person = Person(spwn, outside, patience=90, pause=0.1)
        faults = Faults(person, random.Random(7))
        person.install()
        for fault in (faults.kill_the_server, faults.fill_the_disk):
            person.start_jobs(2)
            person.work(8)
            fault()
        faults.kill_an_agent()
        person.settle()
        Audit(person, faults).check()
        wait_until(lambda: all(map(IDLE_WORKER.search, lasting_processes(spwn))))


def test_the_long_soak_fails_on_a_gauge_that_has_risen():
    first = Gauges(memory_mb=100, threads=14, descriptors=17, processes=0, disk_kb=900, files=60, rows=50)
    assert growth(first, first._replace(memory_mb=103, threads=12)) == []
    assert growth(first, first._replace(processes=1, rows=400)) == [
        "processes rose from 0 to 1",
        "rows rose from 50 to 400",
    ]

"""`spwn cluster` on a machine that cannot be in one. `tests/cluster/` has the rest."""

from argparse import Namespace

import pytest

from spwn.cli import cluster
from spwn.core.errors import SpwnError


def test_joining_from_macos_says_that_a_node_needs_linux(monkeypatch, tmp_path):
    monkeypatch.setenv("SPWN_HOME", str(tmp_path))
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.delattr("os.sched_getaffinity", raising=False)
    with pytest.raises(SpwnError, match="needs Linux"):
        cluster.join(None, Namespace(slots=None))

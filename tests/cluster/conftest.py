import contextlib
import os

import pytest

from tests.support.cluster import Cluster, why_no_cluster
from tests.support.project import ScratchProject


@pytest.fixture(scope="session")
def new_cluster(tmp_path_factory, programs, compiler_cache):
    if why := why_no_cluster():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
    return lambda: contextlib.closing(
        Cluster(ScratchProject(tmp_path_factory.mktemp("cluster"), programs, compiler_cache))
    )


@pytest.fixture
def unstarted(new_cluster):
    with new_cluster() as cluster:
        yield cluster

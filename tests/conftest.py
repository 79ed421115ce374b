import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.confining import confine_the_simulated_agent
from tests.support.mock_github import MockGitHub
from tests.support.mock_model import MockModel
from tests.support.project import ScratchProject
from tests.support.served import Served
from tests.support.shared_server import GuestProject

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# Whatever of these this machine has, a test sees only the ones that it asks for.
HIDDEN = ("claude", "codex", "gemini", "opencode", "gh", "node", "npm", "npx", "systemctl", "launchctl", "bwrap")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A folder of links to the system's programs, to serve as the whole PATH."""
    folder = tmp_path_factory.mktemp("bin")
    wanted = [Path(shutil.which("git")), *Path("/usr/bin").iterdir(), *Path("/bin").iterdir()]
    for program in wanted:
        if not program.name.startswith(HIDDEN) and not os.path.lexists(folder / program.name):
            (folder / program.name).symlink_to(program)
    (folder / "spwn").symlink_to(Path(sys.executable).with_name("spwn"))
    return folder


@pytest.fixture(scope="session")
def compiler_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def host(tmp_path_factory, programs, compiler_cache):
    """The project that starts the server which a module's tests share."""
    project = ScratchProject(tmp_path_factory.mktemp("host"), programs, compiler_cache)
    project("allow")
    yield project
    project.close()


@pytest.fixture
def spwn(request, tmp_path, programs, compiler_cache):
    """A git repository with one commit. Its SPWN_HOME is its own, unless the test or its module is marked `shared_server`."""
    if request.node.get_closest_marker("shared_server") and not request.node.get_closest_marker("own_server"):
        project = GuestProject(tmp_path, programs, request.getfixturevalue("host"))
    else:
        project = ScratchProject(tmp_path, programs, compiler_cache)
    yield project
    project.close()


@pytest.fixture
def confining(spwn):
    """`spwn` on a machine that has bubblewrap, with the simulated agent defined so that it is confined."""
    if not shutil.which("bwrap"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs bubblewrap")
    confine_the_simulated_agent(spwn)
    return spwn


@pytest.fixture
def github(spwn):
    with MockGitHub() as server:
        spwn.env |= {"GITHUB_API_URL": server.url, "GITHUB_TOKEN": server.token}
        yield server


@pytest.fixture
def serve(spwn):
    started = []
    yield lambda: started.append(Served(spwn)) or started[-1]
    for served in started:
        served.close()


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture
def model():
    with MockModel() as server:
        yield server


@pytest.fixture
def origin(spwn):
    """A remote that `main` tracks."""
    path = spwn.scratch / "origin.git"
    spwn.git("clone", "-q", "--bare", ".", str(path))
    spwn.git("remote", "add", "origin", str(path))
    spwn.git("fetch", "-q", "origin")
    spwn.git("branch", "-q", "-u", "origin/main")
    return path

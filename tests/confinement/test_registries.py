"""The hosts that package managers use, and the settings and variables that are carried over without their logins."""

import tomllib

import pytest

from spwn.confinement.variables import is_inherited
from tests.confinement.machine import CANARY, Machine

NPM = {"registry.npmjs.org", "registry.yarnpkg.com"}
PIP = {"pypi.org", "files.pythonhosted.org"}
CARGO = {"index.crates.io", "static.crates.io"}
GO = {"proxy.golang.org", "sum.golang.org"}
PUBLIC = NPM | PIP | CARGO | GO
MIRROR = f"https://me:{CANARY}@mirror.example/path"


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    # Whatever mirrors this machine has are left out.
    machine.variables |= {"PIP_CONFIG_FILE": "/dev/null", "PATH": str(machine.user / "bin")}
    machine.script("bin/node", "")
    return machine


def test_with_no_settings_the_public_registries_are_used(machine):
    assert set(machine.view().hosts) == PUBLIC


@pytest.mark.parametrize(
    ("path", "text", "replaced"),
    [
        (".npmrc", f"registry={MIRROR}\n//mirror.example/:_authToken={CANARY}\n_auth={CANARY}", NPM),
        (".npmrc", f'@team:registry = "{MIRROR}"\n; registry=https://old.example\nproxy=http://proxy.example', set()),
        ("etc/npmrc", f"registry=https://mirror.example/?token={CANARY}", NPM),
        ("project/.npmrc", f"registry={MIRROR}", NPM),
        (".yarnrc", f'registry "{MIRROR}"', set()),
        (".yarnrc.yml", f'npmRegistryServer: "{MIRROR}"\nnpmAuthToken: {CANARY}', set()),
        (".config/uv/uv.toml", f"[[index]]\nurl = '{MIRROR}'\npassword = '{CANARY}'", set()),
        ("project/pyproject.toml", f"[[tool.uv.index]]\nurl = '{MIRROR}'\n[project.urls]\na = 'https://a.example'", set()),
        ("project/pyproject.toml", f"[[tool.poetry.source]]\nurl = '{MIRROR}'", set()),
        ("project/requirements-dev.txt", f"--extra-index-url {MIRROR}\n# see https://a.example", set()),
        (".cargo/config.toml", f"[registries.a]\nindex = 'sparse+{MIRROR}'\ntoken = '{CANARY}'", set()),
        ("project/.cargo/config", f"[source]\ncrates-io.replace-with = 'a'\na.registry = 'sparse+{MIRROR}'", CARGO),
        (".config/go/env", f"GOPROXY={MIRROR},direct\nGOSUMDB=off\nGOAUTH={CANARY}", GO),
    ],
)  # fmt: skip
def test_a_mirror_in_a_settings_file_is_used_without_its_login(machine, path, text, replaced):
    machine.write(path, text)
    machine.variables["PATH"] += ":/usr/bin:/bin"
    assert set(machine.view().hosts) == PUBLIC - replaced | {"mirror.example"}
    assert machine.canaries_seen() == []


@pytest.mark.parametrize("name", ["npm_config_registry", "PIP_INDEX_URL", "UV_INDEX", "CARGO_REGISTRIES_A_INDEX", "GOPROXY"])  # fmt: skip
def test_a_mirror_in_a_variable_is_used_without_its_login(machine, name):
    machine.variables[name] = MIRROR
    assert "mirror.example" in machine.view().hosts
    assert machine.run(f"echo ${name}") == "https://mirror.example/path"


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("http://localhost/simple", {"localhost:80"}),
        ("https://[::1]/simple", {"[::1]:443"}),
        ("http://127.0.0.1:3141", {"127.0.0.1:3141"}),
        ("https://Mirror.Example:8443/simple", {"mirror.example:8443"}),
        ("https://*/simple", set()),
        ("https://mirror.example:port", set()),
    ],
)
def test_a_host_is_written_as_an_entry_of_network(machine, url, hosts):
    machine.variables["PIP_EXTRA_INDEX_URL"] = url
    assert set(machine.view().hosts) - PUBLIC == hosts


def test_pip_gets_its_merged_settings_and_its_folders_of_packages(machine):
    del machine.variables["PIP_CONFIG_FILE"]
    machine.variables["PATH"] = "/usr/bin:/bin"
    machine.write("../index/simple/a/index.html", '<a href="../../files/a-1.tar.gz#sha256=0">a</a>')
    machine.write("../index/files/a-1.tar.gz", "package")
    machine.plant("../index/notes", "Downloads/letter")
    machine.write(".pip/pip.conf", f"[global]\nindex-url = https://old.example\nfind-links = {machine.user}/Downloads")
    machine.write(
        ".config/pip/pip.conf",
        f"[global]\nindex_url = {MIRROR}\nproxy = {CANARY}\nextra-index-url =\n  file://{machine.scratch}/index/simple",
    )
    assert "index-url = https://mirror.example/path" in machine.run("cat /etc/pip.conf")
    assert not {"old.example", *PIP} & set(machine.view().hosts)
    assert machine.run(f"cat {machine.scratch}/index/files/*") == "package"
    assert machine.canaries_seen() == []


def test_cargo_gets_its_mirror_and_the_host_that_it_downloads_from(machine):
    machine.write(".cargo/config.toml", f"[source]\ncrates-io.replace-with = 'a'\na.registry = 'sparse+{MIRROR}'")
    machine.write(".cargo/registry/index/mirror.example-1f/config.json", '{"dl": "https://files.example/{crate}"}')
    assert "files.example" in machine.view().hosts
    assert tomllib.loads(machine.run("/bin/cat /.cargo/config.toml")) == {
        "source": {"crates-io": {"replace-with": "a"}, "a": {"registry": "sparse+https://mirror.example/path"}}
    }


def test_logins_in_a_folder_that_is_shown_are_covered_unless_they_are_named(machine):
    machine.variables |= {"PATH": "/usr/bin:/bin", "CARGO_HOME": str(machine.user / "tools/cargo")}
    machine.variables["NPM_CONFIG_USERCONFIG"] = str(machine.user / "tools/npmrc")
    machine.plant("tools/cargo/credentials.toml", "tools/npmrc")
    machine.read = [machine.user / "tools"]
    assert machine.canaries_seen() == []
    machine.read.append(machine.user / "tools/npmrc")
    assert machine.canaries_seen() == [str(machine.user / "tools/npmrc")]


def test_a_reference_in_npmrc_is_filled_in_unless_it_is_to_a_secret(machine):
    machine.variables |= {"MIRROR": "mirror.example", "NPM_TOKEN": CANARY}
    machine.write(".npmrc", "registry=https://${MIRROR}/${NPM_TOKEN}")
    assert machine.run("/bin/cat $NPM_CONFIG_GLOBALCONFIG") == "registry=https://mirror.example/"


@pytest.mark.parametrize("text", [b"[[[", b"\xff\x00", b"source = 1\nindex = [1]\ntool = []\npip = 2\nhttp.cainfo = 3"])
def test_broken_settings_are_passed_over(machine, text):
    machine.variables |= {"PIP_CONFIG_FILE": str(machine.user / "pip.conf"), "PIP_INDEX_URL": "https://pypi.org/simple"}
    for path in (
        ".npmrc",
        "pip.conf",
        ".config/uv/uv.toml",
        "project/pyproject.toml",
        ".cargo/config",
        ".config/go/env",
    ):
        machine.write(path, "").write_bytes(text)
    assert set(machine.view().hosts) >= PUBLIC


@pytest.mark.parametrize(
    "setting",
    ["PATH=/usr/bin", "LC_ALL=C", "GIT_AUTHOR_EMAIL=me@example.com", "GOPROXY=https://a.example,direct", "PIP_CERT=/ca.pem"],
)  # fmt: skip
def test_a_harmless_variable_is_inherited(setting):
    assert is_inherited(*setting.split("=", 1))


@pytest.mark.parametrize(
    "setting",
    [
        *("ANTHROPIC_API_KEY=x", "CARGO_REGISTRIES_A_TOKEN=x", "npm_config__auth=x", "UV_INDEX_A_PASSWORD=x"),
        *("PIP_INDEX_URL=https://me:pw@a.example", "GOPROXY=https://token@a.example", "UV_INDEX=https://a.example?key=x"),
        *("HTTPS_PROXY=http://a.example", "npm_config_proxy=http://a.example", "SSH_AUTH_SOCK=/s", "XDG_CACHE_HOME=/c"),
        *("CARGO_HOME=/c", "GOPATH=/g", "PATHS=/p"),
    ],
)  # fmt: skip
def test_a_login_a_proxy_a_socket_or_a_folder_to_write_to_is_not_inherited(setting):
    assert not is_inherited(*setting.split("=", 1))

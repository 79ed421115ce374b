"""Each tool chain runs inside, and what lies beside it is not seen. Python and Node are real, the rest are models."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.confinement.machine import CANARY, Machine

PYTHON = Path(sys.executable).resolve()
LIBRARY = "lib/python{}.{}/site-packages".format(*sys.version_info)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def make_venv(folder, *options):
    subprocess.run([PYTHON, "-m", "venv", *options, folder], check=True)
    return folder


def make_wheel(folder, version):
    """The package `greet`, whose module and program give its version."""
    path, info = folder / f"greet-{version}-py3-none-any.whl", f"greet-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("greet.py", f"def main(): print({version})")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greet\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ngreet = greet:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


@pytest.mark.thorough
def test_the_checkouts_activated_venv_runs_and_pip_extends_it_in_the_private_home(machine):
    venv = make_venv(machine.project / ".venv")
    first, *later = (make_wheel(machine.worktree, version) for version in (1, 2, 3))
    subprocess.run([venv / "bin/pip", "install", "-q", "--no-index", first], check=True)
    machine.write(venv / "pip.conf", f"[global]\nindex-url = https://me:{CANARY}@mirror.example/simple")
    machine.add_to_path(venv / "bin")
    machine.variables["VIRTUAL_ENV"] = str(venv)
    assert machine.run("greet") == "1"
    machine.run(f"pip install --no-index {later[0].name}; python -m pip install --no-index {later[1].name}")
    assert machine.run("greet") == "3"
    assert [path.name for path in machine.home.glob(f".venv/{LIBRARY}/*.dist-info")] == ["greet-3.dist-info"]
    assert subprocess.check_output([venv / "bin/greet"]) == b"1\n"
    assert machine.run("python -m venv --without-pip own; ! own/bin/python -c 'import greet'") == ""
    assert machine.canaries_seen() == []


@pytest.mark.parametrize("option", ["--symlinks", "--copies"])
def test_a_program_of_pipx_runs_in_its_own_venv(machine, option):
    venv = make_venv(machine.user / ".local/share/pipx/venvs/tool", "--without-pip", option)
    machine.write(venv / LIBRARY / "tool.py", "import sys; print(sys.base_prefix)")
    launcher = f"""#!/bin/sh\n'''exec' "{venv}/bin/python" "$0" "$@"\n' '''\nimport tool"""
    machine.link(".local/bin/tool", machine.write(venv / "bin/tool", launcher, 0o755))
    machine.plant(".local/share/keyrings/login", ".local/share/pipx/venvs/other/lib/code", venv / "pipx_metadata.json")
    machine.add_to_path(".local/bin")
    assert Path(machine.run("tool")).samefile(sys.base_prefix)
    assert machine.canaries_seen() == []


def test_what_pip_installed_for_the_user_still_runs(machine):
    machine.write(f".local/{LIBRARY}/tool.py", "print('ran')")
    machine.write(".local/bin/tool", f"#!{PYTHON}\nimport tool", 0o755)
    machine.plant(".local/share/keyrings/login", ".local/lib/app/login")
    machine.add_to_path(".local/bin")
    assert machine.run("tool") == "ran"
    assert machine.canaries_seen() == []


def test_an_interpreter_that_is_not_on_the_path_runs_with_its_packages(machine):
    machine.programs = [Path(sys.executable)]
    assert machine.run(f"'{sys.executable}' -c 'import pytest; print(pytest.__version__)'") == pytest.__version__


def test_an_adapter_finds_its_dependencies_and_npm_installs_into_the_private_home(machine):
    machine.write("tools/node_modules/helper/index.js", "console.log('ran')")
    adapter = machine.write("tools/node_modules/adapter/cli.js", "#!/usr/bin/env node\nrequire('helper')", 0o755)
    machine.programs = [machine.link("bin/adapter", machine.link("tools/node_modules/.bin/adapter", adapter))]
    for name in ("node", "npm"):
        machine.link(f"links/{name}", shutil.which(name))
    machine.add_to_path("links")
    machine.plant("tools/.npmrc", "bin/notes")
    machine.write(machine.worktree / "package.json", '{"name": "greet", "version": "1.0.0", "bin": "greet.js"}')
    machine.write(machine.worktree / "greet.js", "#!/usr/bin/env node\nconsole.log('hello')")
    assert machine.run(f"'{machine.programs[0]}'") == "ran"
    machine.run("npm install --global --offline ./$(npm pack --silent)")
    assert machine.run("greet") == "hello"
    assert machine.canaries_seen() == []


# The folder on the PATH, a file that the program there needs, and what lies beside them.
INSTALLATIONS = {
    "nvm": (".nvm/v22/bin", ".nvm/v22/lib/node_modules/npm/cli", [".nvm/v22/etc/npmrc", ".nvm/.cache/log"]),
    "conda": ("conda/bin", "conda/lib/python3.12/os.py", ["conda/.condarc", "conda/pkgs/urls.txt", "conda/envs/a/b"]),
    "go": ("sdk/go/bin", "sdk/go/pkg/tool/compile", ["sdk/notes", "go/src/private/code"]),
    "maven": ("maven/bin", "maven/bin/m2.conf", ["maven/conf/settings.xml", ".m2/settings.xml"]),
    "node in ~/.local": (".local/bin", ".local/lib/node_modules/npm/cli", [".local/share/a", ".local/lib/b"]),
    "node_modules": ("project/node_modules/.bin", "project/node_modules/a/b", ["project/src/code"]),
}


@pytest.mark.parametrize(("folder", "needed", "beside"), INSTALLATIONS.values(), ids=INSTALLATIONS)
def test_an_installation_is_shown_and_nothing_beside_it(machine, folder, needed, beside):
    machine.script(f"{folder}/tool", f"cat '{machine.write(needed, 'ran')}'")
    machine.plant(*beside)
    machine.add_to_path(folder)
    assert machine.run("tool") == "ran"
    assert machine.canaries_seen() == []


def test_a_version_that_a_link_selects_is_shown(machine):
    """fnm and SDKMAN! put such a link on the PATH."""
    machine.script("fnm/v22/bin/tool", 'cat "$(dirname "$0")/../include/node/version"')
    machine.write("fnm/v22/include/node/version", "22")
    machine.link("run/shells/123", machine.user / "fnm/v22")
    machine.plant("run/shells/notes", "fnm/notes")
    machine.add_to_path("run/shells/123/bin")
    assert machine.run("tool") == "22"
    assert machine.canaries_seen() == []


# The shim, the variable that it finds its root by, that root, and the folder of versions in it.
MANAGERS = [
    (".pyenv/shims/python", "PYENV_ROOT", ".pyenv", "versions"),
    (".cargo/bin/rustup", "RUSTUP_HOME", ".rustup", "toolchains"),
    (".local/bin/uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "cpython-3.12"),
    (".volta/bin/node", "VOLTA_HOME", ".volta", "tools"),
    (".asdf/shims/node", "ASDF_DATA_DIR", ".asdf", "installs"),
    (".local/bin/mise", "MISE_DATA_DIR", ".local/share/mise", "installs"),
]


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize(("shim", "variable", "root", "versions"), MANAGERS)
def test_a_version_manager_finds_its_versions(machine, shim, variable, root, versions, is_moved):
    if is_moved:
        shim, root = shim.replace(root, "moved"), "moved"
        machine.variables[variable] = str(machine.user / root)
    machine.script(shim, f'exec "${variable}/{versions}/1.0/tool"')
    machine.script(f"{root}/{versions}/1.0/tool", "echo ran")
    machine.plant(f"{root}/log/latest", ".cargo/credentials.toml")
    machine.write(".config/mise/config.toml", f"[tools]\nnode = '22'\n[env]\nKEY = '{CANARY}'")
    machine.add_to_path(Path(shim).parent)
    assert machine.run(Path(shim).name) == "ran"
    assert machine.canaries_seen() == []


def test_pyenv_writes_no_shims_after_pip_has_installed(machine):
    hook = machine.write(".pyenv/pyenv.d/exec/pip-rehash.bash", 'touch "$PYENV_ROOT/shims/new"')
    machine.script(".pyenv/shims/pip", f"set -e; . '{hook}'; echo installed")
    machine.add_to_path(".pyenv/shims")
    assert machine.run("pip") == "installed"


def test_a_version_manager_that_is_not_on_the_path_is_not_shown(machine):
    machine.plant(".pyenv/versions/3.12/lib/code", ".rustup/settings.toml")
    assert machine.canaries_seen() == []

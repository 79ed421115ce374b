"""What tools need in order to work from a read-only installation, with a home that is not the person's."""

from pathlib import Path
from posixpath import lexists

from spwn.confinement import system
from spwn.confinement.person import Person, text_of
from spwn.confinement.registries.carried import Carried, as_toml, only, read_toml

_PROGRAMS_IN_HOME = (".local/bin", ".cargo/bin", "go/bin")
_PYTHON_PATH = "/etc/spwn/python"


def adjust_tools(person: Person, carried: Carried, home: Path) -> None:
    path = [person.variables.get("PATH") or "/usr/local/bin:/usr/bin:/bin"]
    carried.variables |= {
        "PATH": ":".join([*path, *(str(home / folder) for folder in _PROGRAMS_IN_HOME)]),
        "USER": system.user_name(),
        "LOGNAME": system.user_name(),
        "NPM_CONFIG_PREFIX": str(home / ".local"),
        "CARGO_HOME": str(home / ".cargo"),
        "RUSTUP_AUTO_INSTALL": "0",  # or rustup writes in its own folder even to run what is installed
        "UV_LINK_MODE": "copy",  # its cache is on another mount than the worktree, so it cannot make hard links
    }
    _adjust_python(person, carried, home)
    _adjust_version_managers(person, carried)


def _adjust_python(person: Person, carried: Carried, home: Path) -> None:
    """Outside a virtual environment pip needs no help: it falls back on the home by itself."""
    variables: dict[str, str] = {}
    prefixes = [Path(folder).parent for folder in person.path]
    if venv := next((prefix for prefix in prefixes if lexists(prefix / "pyvenv.cfg")), None):
        variables |= {"SPWN_VENV": str(venv), "SPWN_VENV_EXTENSION": str(home / ".venv")}
        carried.variables["PATH"] += f":{home}/.venv/bin"
    if (user_base := person.home / ".local") in prefixes and any(user_base.glob("lib/python3*")):
        variables["SPWN_PYTHON_USER_BASE"] = str(user_base.resolve())
    if variables:
        carried.files[f"{_PYTHON_PATH}/sitecustomize.py"] = Path(__file__).with_name("sitecustomize.py").read_text()
        carried.variables |= {**variables, "PYTHONPATH": _PYTHON_PATH}


def _adjust_version_managers(person: Person, carried: Carried) -> None:
    if root := carried.variables.get("PYENV_ROOT"):
        # This hook writes new shims after `pip install`, and would turn its success into a failure.
        hook = f"{root}/pyenv.d/exec/pip-rehash.bash"
        if Path(hook).exists():
            carried.files[str(Path(hook).resolve())] = ""
    if carried.variables.keys() & {"ASDF_DATA_DIR", "MISE_DATA_DIR"} and (
        versions := text_of(person.home / ".tool-versions")
    ):
        # Both look in every folder above the project, but asdf before 0.16 stops short of the root.
        carried.files["/.tool-versions"] = carried.files[str(person.home.resolve() / ".tool-versions")] = versions
    if "MISE_DATA_DIR" in carried.variables:
        config = read_toml(person.place("MISE_GLOBAL_CONFIG_FILE", person.config / "mise/config.toml"))
        carried.files["/etc/mise/config.toml"] = as_toml(only(config, "tools"))  # its `env` may hold secrets
        carried.variables["MISE_TRUSTED_CONFIG_PATHS"] = "/"

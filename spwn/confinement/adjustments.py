"""Sets the variables and files that let development tools work in a sandbox.

Their installations are read-only there, and HOME is the session's own folder.
"""

from pathlib import Path
from posixpath import lexists

from spwn.confinement import system
from spwn.confinement.registries.tool_config import ToolConfig, as_toml, only, read_toml
from spwn.confinement.user_env import UserEnv, text_of

_PROGRAMS_IN_HOME = (".local/bin", ".cargo/bin", "go/bin")
_PYTHON_PATH = "/etc/spwn/python"


def adjust_tools(user: UserEnv, tool_config: ToolConfig, home: Path) -> None:
    path = [user.variables.get("PATH") or "/usr/local/bin:/usr/bin:/bin"]
    tool_config.variables |= {
        "PATH": ":".join([*path, *(str(home / folder) for folder in _PROGRAMS_IN_HOME)]),
        "USER": system.user_name(),
        "LOGNAME": system.user_name(),
        "NPM_CONFIG_PREFIX": str(home / ".local"),
        "CARGO_HOME": str(home / ".cargo"),
        "RUSTUP_AUTO_INSTALL": "0",  # otherwise rustup writes to its own folder even to run an installed toolchain
        "UV_LINK_MODE": "copy",  # uv's cache is on another mount than the worktree, so it cannot make hard links
    }
    _adjust_python(user, tool_config, home)
    _adjust_version_managers(user, tool_config)


def _adjust_python(user: UserEnv, tool_config: ToolConfig, home: Path) -> None:
    """Lets pip install on top of a read-only virtual environment, and Python find the user's `--user` packages."""
    variables: dict[str, str] = {}
    prefixes = [Path(folder).parent for folder in user.path]
    if venv := next((prefix for prefix in prefixes if lexists(prefix / "pyvenv.cfg")), None):
        variables |= {"SPWN_VENV": str(venv), "SPWN_VENV_EXTENSION": str(home / ".venv")}
        tool_config.variables["PATH"] += f":{home}/.venv/bin"
    if (user_base := user.home / ".local") in prefixes and any(user_base.glob("lib/python3*")):
        variables["SPWN_PYTHON_USER_BASE"] = str(user_base.resolve())
    if variables:
        tool_config.files[f"{_PYTHON_PATH}/sitecustomize.py"] = Path(__file__).with_name("sitecustomize.py").read_text()
        tool_config.variables |= {**variables, "PYTHONPATH": _PYTHON_PATH}


def _adjust_version_managers(user: UserEnv, tool_config: ToolConfig) -> None:
    if root := tool_config.variables.get("PYENV_ROOT"):
        # pyenv's hook writes new shims after `pip install`, which fails on a read-only folder and so fails pip.
        hook = f"{root}/pyenv.d/exec/pip-rehash.bash"
        if Path(hook).exists():
            tool_config.files[str(Path(hook).resolve())] = ""
    if tool_config.variables.keys() & {"ASDF_DATA_DIR", "MISE_DATA_DIR"} and (
        versions := text_of(user.home / ".tool-versions")
    ):
        # asdf and mise look in every folder above the project, but asdf before 0.16 stops short of the root.
        tool_config.files["/.tool-versions"] = tool_config.files[str(user.home.resolve() / ".tool-versions")] = versions
    if "MISE_DATA_DIR" in tool_config.variables:
        config = read_toml(user.place("MISE_GLOBAL_CONFIG_FILE", user.config / "mise/config.toml"))
        tool_config.files["/etc/mise/config.toml"] = as_toml(only(config, "tools"))  # the `env` table may hold secrets
        tool_config.variables["MISE_TRUSTED_CONFIG_PATHS"] = "/"

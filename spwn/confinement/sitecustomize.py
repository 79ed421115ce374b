"""Lets Python and pip work in a sandbox, where the user's own packages are read-only.

Every Python there runs a copy of this file at its start, and spwn never imports it. It may use only the standard
library, and must run on Python 3.6.
"""

import os
import site
import sys

_LIBRARY = "lib/python{}.{}/site-packages".format(*sys.version_info)


def _add_user_packages() -> None:
    """Adds the packages from `pip install --user`. Python finds them through HOME, which is different in a sandbox."""
    base = os.environ.get("SPWN_PYTHON_USER_BASE")
    if base and site.ENABLE_USER_SITE:
        site.addsitedir(f"{base}/{_LIBRARY}")


def _extend_read_only_venv() -> None:
    """Layers a writable folder over a read-only virtual environment.

    pip installs into `sys.prefix` and leaves alone what is outside it, so pip is given that folder as its prefix.
    """
    if sys.prefix != os.environ.get("SPWN_VENV") or os.access(f"{sys.prefix}/{_LIBRARY}", os.W_OK):
        return
    extension = os.environ["SPWN_VENV_EXTENSION"]
    own = f"{sys.prefix}/{_LIBRARY}"
    site.addsitedir(f"{extension}/{_LIBRARY}")
    if own in sys.path:  # so that an upgrade wins over the version that cannot be removed
        sys.path.append(sys.path.pop(sys.path.index(own)))
    if _is_pip():
        _copy_venv_settings_to(extension)
        sys.prefix = sys.exec_prefix = extension
        sys.modules.pop("sysconfig", None)  # sysconfig caches the prefix, and a .pth file may have imported it


def _copy_venv_settings_to(extension: str) -> None:
    """Copies `pyvenv.cfg`, since pip warns if its prefix has none."""
    from pathlib import Path

    Path(extension).mkdir(parents=True, exist_ok=True)
    Path(extension, "pyvenv.cfg").write_bytes(Path(sys.prefix, "pyvenv.cfg").read_bytes())


def _is_pip() -> bool:
    with open("/proc/self/cmdline", "rb") as file:  # noqa: PTH123 (pathlib would slow every start)
        arguments = os.fsdecode(file.read()).split("\0")[1:]  # sys.argv does not yet say what follows -m
    program = next((argument for argument in arguments if not argument.startswith("-")), "")
    return program.rpartition("/")[2].rstrip(".0123456789") == "pip"


def _run_shadowed_module() -> None:
    """Runs any `sitecustomize` that this one shadows. Homebrew and Nix set up their Pythons in one."""
    from importlib.machinery import PathFinder

    others = [folder for folder in sys.path if folder != __file__.rpartition("/")[0]]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_shadowed_module()
    _add_user_packages()
    _extend_read_only_venv()

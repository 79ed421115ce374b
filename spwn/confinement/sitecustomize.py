"""Every Python in a sandbox runs a copy of this at its start, when the person's own packages are read-only there.

spwn never imports it. It may use only the standard library, and must run on Python 3.6.
"""

import os
import site
import sys

_LIBRARY = "lib/python{}.{}/site-packages".format(*sys.version_info)


def _add_persons_packages() -> None:
    """What `pip install --user` installed is found by way of HOME, which now leads elsewhere."""
    base = os.environ.get("SPWN_PYTHON_USER_BASE")
    if base and site.ENABLE_USER_SITE:
        site.addsitedir(f"{base}/{_LIBRARY}")


def _extend_read_only_venv() -> None:
    """pip installs into `sys.prefix`, and leaves alone what is installed outside it. So that is what pip is told."""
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
        sys.modules.pop("sysconfig", None)  # it remembers the prefix, and a .pth file may have imported it


def _copy_venv_settings_to(extension: str) -> None:
    """pip warns if its prefix has none."""
    from pathlib import Path

    Path(extension).mkdir(parents=True, exist_ok=True)
    Path(extension, "pyvenv.cfg").write_bytes(Path(sys.prefix, "pyvenv.cfg").read_bytes())


def _is_pip() -> bool:
    with open("/proc/self/cmdline", "rb") as file:  # noqa: PTH123 (pathlib would slow every start)
        arguments = os.fsdecode(file.read()).split("\0")[1:]  # sys.argv does not yet say what follows -m
    program = next((argument for argument in arguments if not argument.startswith("-")), "")
    return program.rpartition("/")[2].rstrip(".0123456789") == "pip"


def _run_pythons_own() -> None:
    """Homebrew and Nix set their Pythons up in a module of the same name, which this one hides."""
    from importlib.machinery import PathFinder

    others = [folder for folder in sys.path if folder != __file__.rpartition("/")[0]]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_pythons_own()
    _add_persons_packages()
    _extend_read_only_venv()

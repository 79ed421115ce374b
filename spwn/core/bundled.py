"""This module locates the files that are not Python: inside the package in a wheel, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

RUNTIME = _ROOT / "runtime"
PANEL = _ROOT / "panel"
STUBS = _ROOT / "stubs"
EXAMPLES = _ROOT / "examples" / "workflows"

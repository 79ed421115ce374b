"""Programs that `make test` fetches, and without which a test is skipped."""

import os
import shutil

import pytest

from tests.support.project import ROOT


def required(name):
    """Gives the program's path. The Makefile puts one from conda-forge in `.venv/NAME`."""
    if not (path := shutil.which(name, path=f"{ROOT}/.venv/{name}/bin:{os.environ['PATH']}")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return path

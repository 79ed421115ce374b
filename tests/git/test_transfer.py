"""Streaming to and from git, which copies objects into and out of a sandbox."""

import asyncio
import os
import tempfile
from pathlib import Path

import pytest

from spwn.core.errors import SpwnError
from spwn.git.command import Git
from spwn.git.transfer import stream
from spwn.processes import PlainLauncher


def test_a_transfer_that_times_out_says_so(tmp_path: Path) -> None:
    (stuck := tmp_path / "git").write_text("#!/bin/sh\nexec sleep 60\n")
    stuck.chmod(0o700)

    async def transfer() -> None:
        launcher = await PlainLauncher.open(tmp_path / "processes")
        git = Git(launcher, tmp_path, {"PATH": os.defpath}, timeout=0.05, program=str(stuck))
        with tempfile.TemporaryFile() as revisions, tempfile.TemporaryFile() as pack:
            await stream(git, ["pack-objects"], revisions, pack)

    with pytest.raises(SpwnError, match="git pack-objects failed: it took too long"):
        asyncio.run(transfer())

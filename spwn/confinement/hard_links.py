"""Gives a worktree its own copy of each file that is hard-linked from outside it.

A sandbox hides paths, but a hard link is the same file under another path. Through a link that a hook has made to a
cache or to the person's checkout, a confined agent could change the original.
"""

import os
import secrets
import shutil
import stat
from collections import defaultdict
from pathlib import Path

from spwn.core.errors import SpwnError


def replace_with_copies(worktree: Path) -> None:
    """Replaces each file that also has a name outside `worktree` with a copy. Blocks."""
    for file in _linked_from_outside(worktree):
        draft = file.with_name(f".spwn-{secrets.token_hex(6)}")
        try:
            shutil.copy2(file, draft)
            draft.replace(file)
        except OSError as error:
            raise SpwnError(
                "confine-unavailable",
                f"a hook made {file.relative_to(worktree)} a hard link to a file outside the worktree, and it cannot "
                f"be replaced with a copy ({error.strerror}): have the hook copy the file",
            ) from None


def _linked_from_outside(worktree: Path) -> list[Path]:
    """A file has a name outside if it has more links than it has names inside."""
    names: defaultdict[tuple[int, int, int], list[Path]] = defaultdict(list)
    for folder, _, files, descriptor in os.fwalk(worktree):
        for name in files:
            try:
                found = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                names[found.st_dev, found.st_ino, found.st_nlink].append(Path(folder, name))
    return [path for (_, _, links), paths in names.items() if links > len(paths) for path in paths]

"""Puts the person's instructions, skills and harmless settings in a confined agent's own home."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from spwn.core.files import is_behind_a_link


def furnish(home: Path, persons_home: Path, read: Sequence[Path], files: Mapping[str, bytes]) -> None:
    """Links to what is shown of the person's home, and writes `files`.

    Nothing runs in the sandbox meanwhile, but the agent may have left links that lead anywhere. None is followed.
    """
    links = {
        str(each.relative_to(persons_home)): each for each in read if persons_home in each.parents and each.exists()
    }
    entries: dict[str, Path | bytes] = {**links, **files}
    for name, content in entries.items():
        if is_behind_a_link(home, name):
            continue
        with contextlib.suppress(OSError):  # the agent has put something of its own there
            (path := home / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content)

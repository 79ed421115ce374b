"""Reads the files that a prompt attaches. They are read when its turn starts, so they hold what earlier turns wrote."""

import base64
import mimetypes
import os
import re
from collections.abc import Sequence
from pathlib import Path

from spwn.agents.protocol import Image
from spwn.core.errors import SpwnError
from spwn.core.files import open_within, real_path
from spwn.core.limits import MB, too_large

_IMAGES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
_LARGEST_IMAGE, _LARGEST_TEXT, _LARGEST_IN_ALL = 5 * MB, 1 * MB, 20 * MB


def attach(names: Sequence[str], worktree: Path, folder: Path, project: Path) -> tuple[str, list[Image]]:
    """Returns the text files, formatted for the end of a prompt, and the images.

    A relative name is looked for in the agent's `folder` of the `worktree`, and then in the `project`.
    """
    text, images, size = "", [], 0
    for name in names:
        kind = mimetypes.guess_type(name)[0] or ""
        content = _read(name, worktree, folder, project, _LARGEST_IMAGE if kind in _IMAGES else _LARGEST_TEXT)
        if (size := size + len(content)) > _LARGEST_IN_ALL:
            raise too_large("all of a prompt's files together", _LARGEST_IN_ALL)
        if kind in _IMAGES:
            images.append(Image(mime_type=kind, data=base64.b64encode(content).decode()))
        else:
            text += _fenced(name, content)
    return text, images


def _read(name: str, worktree: Path, folder: Path, project: Path, most: int) -> bytes:
    """Reads one attachment. A symlink out of the worktree is refused, since the agent may have made it."""
    path = Path(os.path.normpath(folder / name))
    if not (path.is_relative_to(worktree) and os.path.lexists(path)):
        path = Path(os.path.normpath(project / name))
    top = real_path(worktree) if path.is_relative_to(worktree) else Path("/")
    if not (real := real_path(path)).is_relative_to(top):
        raise SpwnError("denied", f"files: {name} is a link out of the worktree")
    try:
        with open_within(top, str(real.relative_to(top))) as file:
            content = file.read(most + 1)
    except FileNotFoundError:
        raise SpwnError("not-found", f"files: there is no {name}, in the worktree or in the project") from None
    except OSError as error:
        raise SpwnError("invalid", f"files: {name} cannot be read: {error.strerror}") from None
    if len(content) > most:
        raise too_large(f"files: {name}", most)
    return content


def _fenced(name: str, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeError:
        raise SpwnError("invalid", f"files: {name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image") from None
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"The file {name!r} is attached:\n{fence}\n{text.removesuffix(chr(10))}\n{fence}\n\n"

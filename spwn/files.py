"""Finding files, and writing one so that a reader, or a crash, sees all of it or none."""

import os
import secrets
from pathlib import Path

from spwn.errors import SpwnError


def matching(pattern: str, root: Path, *, folders: bool) -> list[str]:
    from wcmatch import _wcparse, glob

    try:
        return glob.glob(pattern, root_dir=root, flags=glob.GLOBSTAR | glob.BRACE | (0 if folders else glob.NODIR))
    except _wcparse.PatternLimitException:
        raise SpwnError("too-large", f"the braces in {pattern} make over {_wcparse.PATTERN_LIMIT} patterns") from None


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Makes the folders above `path`. A file that is there keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".spwn-{secrets.token_hex(6)}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o7777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

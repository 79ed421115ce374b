"""Validates a branch name that a user has chosen.

Git accepts names that cause trouble later: `origin/main`, or one that differs from another only in letter case.
"""

import os
import re
import unicodedata

from spwn.core.errors import SpwnError
from spwn.git import bases
from spwn.git.command import Git
from spwn.git.session_branches import default_name

_MOST_BYTES = 240  # the name and a session's id must fit in one file name (see `session_branches.py`)
_MEANS_SOMETHING_ELSE = re.compile(r"(?i:HEAD|(refs|heads|remotes|tags)/.*)|@|[A-Z_]+_HEAD|[0-9a-f]{40}|[0-9a-f]{64}")


async def require_valid(git: Git, name: str) -> None:
    if (
        not name.isprintable()
        or name.startswith("-")
        or not await git.succeeds("check-ref-format", f"refs/heads/{name}")
    ):
        raise SpwnError("invalid", f"git refuses {name[:_MOST_BYTES]!r} as the name of a branch")
    if len(os.fsencode(name)) > _MOST_BYTES:
        raise SpwnError("invalid", f"the name of a branch can have {_MOST_BYTES} bytes: give a shorter one")
    if _MEANS_SOMETHING_ELSE.fullmatch(name):
        raise SpwnError("invalid", f"git would take '{name}' for something other than a branch: give another name")


async def require_new(git: Git, name: str) -> None:
    """Refuses a name that is taken, locally or on a remote, or that would be taken on a case-insensitive disk."""
    await require_valid(git, name)
    remotes = (await git("remote")).split()
    if remote := next((each for each in remotes if folded(name).startswith(folded(f"{each}/"))), None):
        raise SpwnError("invalid", f"git would take '{name}' for a branch of {remote}: give another name")
    taken = {default_name("*"): "the names that spwn gives to branches"}
    for ref in (
        await git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes", "refs/tags")
    ).splitlines():
        _, kind, short = ref.split("/", 2)
        if kind == "remotes":
            remote = next((each for each in remotes if short.startswith(f"{each}/")), short.partition("/")[0])
            taken.setdefault(short.removeprefix(f"{remote}/"), f"the branch {short}")
        elif kind == "heads" or short == name:
            taken.setdefault(short, f"the {'branch' if kind == 'heads' else 'tag'} {short}")
    if name in taken:
        raise SpwnError("invalid", f"{taken[name]} exists: give a new name, or start from it with base")
    for kept in (*await bases.default_names(git), await bases.checked_out(git) or "HEAD"):
        taken.setdefault(kept, f"{kept}, which is kept for the project's own branch")
    if other := next((each for each in taken if _clash(name, each)), None):
        raise SpwnError("invalid", f"the branch '{name}' would clash with {taken[other]}: give another name")


async def require_no_typo(git: Git, remote: str, name: str) -> None:
    """Refuses a name for a new branch on `remote` if it looks like a typo for the name of an existing one."""
    if name.startswith(f"{remote}/"):
        raise SpwnError("invalid", f"name a branch of {remote} without the remote: '{name.removeprefix(f'{remote}/')}'")
    prefix = f"refs/remotes/{remote}/"
    for ref in (await git("for-each-ref", "--format=%(refname)", prefix)).splitlines():
        if (other := ref.removeprefix(prefix)) != name and folded(other) == folded(name):
            raise SpwnError("invalid", f"{remote} has no branch '{name}': did you mean '{other}'?")


def folded(name: str) -> str:
    """Normalizes letter case and Unicode, as some file systems do when they compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def _clash(one: str, other: str) -> bool:
    """Returns whether two branches cannot both exist.

    Git stores a branch as a file, so one name cannot be the other's folder, or spell that folder in another case.
    """
    for part, others_part in zip(one.split("/"), other.split("/"), strict=False):
        if part != others_part:
            return folded(part) == folded(others_part)
    return True

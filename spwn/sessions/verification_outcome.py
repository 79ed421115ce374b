"""The result of `verifyMerge`, which `merge` takes as proof of what was checked."""

from typing import NotRequired

from typing_extensions import TypedDict

from spwn.hooks.runner import HookRun


class VerifiedMember(TypedDict):
    id: str
    head: str
    ready: bool


class VerifyOutcome(TypedDict):
    ok: bool
    """False if there are no scripts."""
    noScripts: bool
    runs: list[HookRun]
    head: str
    base: str
    tree: NotRequired[str]
    """The id of the files that were checked."""
    members: NotRequired[list[VerifiedMember] | None]
    """Null unless `with` was given. Then, those sessions and then this one, less any that had landed already."""
    overlapped: NotRequired[bool]
    """Another verification ran meanwhile, and the two could have used the same port or database."""

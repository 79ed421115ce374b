"""Keeps work that a person has taken off the base, as with `git reset`, from landing again without their word.

The session that wrote it still has it. So has each session that was cut or synced while it was on the base.
"""

from spwn.core.errors import some_of
from spwn.git import bases, comparing
from spwn.git.command import Git
from spwn.git.repository import Repository
from spwn.store.sessions import SessionRow


async def dropped_commits(
    row: SessionRow, repository: Repository, head: str, base: str, former_tips: list[str] | None = None
) -> list[str]:
    """Gives the commits of `head` that the base once pointed at and now lacks, apart from the session's own."""
    former_tips = former_tips or await bases.former_tips(repository.git, row.base_branch or "")
    own = {*row.adopted, row.landed["commit"]} if row.landed else set(row.adopted)
    dropped = (await repository.divergence(base, head)).ahead.intersection(former_tips) - own
    if dropped and row.upstream_commit:  # what the remote's base has was not taken back, but only not pulled
        dropped &= (await repository.divergence(row.upstream_commit, head)).ahead
    return sorted(dropped)


async def why_not_again(row: SessionRow, git: Git, head: str, base: str, dropped: list[str]) -> str | None:
    """Gives why a session that is ahead must not land. `dropped` is from `dropped_commits`."""
    command = f"`spwn session ready {row.short_id}`"
    if row.landed and not row.consent_commit and not await has_new_work(row, git, head, base):
        return f"its work was landed, and has been taken off {row.base_branch} since: {command} offers it again"
    if files := await comparing.brought_back(git, base, head, dropped):
        advice = f"have its agent undo that, or {command} lets it land as it is"
        return f"it would bring back work that has been taken off {row.base_branch}, in {some_of(files)}: {advice}"
    return None


async def has_new_work(row: SessionRow, git: Git, head: str, base: str) -> bool:
    """Tells whether the session has commits of its own since its latest landing."""
    landed = [row.landed["head"]] if row.landed else []
    return bool(await git("rev-list", "-1", "--no-merges", "--ignore-missing", head, "--not", *landed, base, "--"))

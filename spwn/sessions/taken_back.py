"""Keeps work that a person has taken off the base, as with `git reset`, from landing again without their consent.

The session that wrote that work still has it. So has each session that was made or synced while it was on the base.
"""

from spwn.core.errors import some_of
from spwn.git import comparing, rewinds
from spwn.git.command import Git
from spwn.git.repository import Repository
from spwn.git.rewinds import Dropped, Move
from spwn.store.sessions import SessionRow


async def dropped_commits(
    row: SessionRow, repository: Repository, head: str, base: str, moves: list[Move], *, spares_its_own: bool = True
) -> list[Dropped]:
    """Returns, for each of the base's `moves`, the newest dropped commit that `head` still has in some form.

    Commits that a person has adopted for the session do not count. With `spares_its_own`, nor do those of its latest
    landing.
    """
    git, ahead = repository.git, set((await repository.divergence(base, head)).ahead.values())
    dropped = [await repository.rewinds.dropped_by(git, move) for move in moves]
    dropped = [had for listed in dropped if (had := [each for each in listed if each.commit_key in ahead])]
    if not dropped:
        return []
    exempt = set(row.adopted)
    if spares_its_own and row.landed:
        exempt |= {*await rewinds.commit_keys(git, "--ignore-missing", row.landed["result"], f"^{row.landed['onto']}")}
    if row.upstream_commit:  # a commit that a remote's branch still has was not dropped, only never pulled
        exempt |= {*await rewinds.commit_keys(git, *repository.session_branches.other_remote_branches, f"^{base}")}
    return [each for listed in dropped for each in [each for each in listed if each.commit not in exempt][:1]]


async def why_not_again(row: SessionRow, repository: Repository, head: str, base: str, moves: list[Move]) -> str | None:
    """Returns why landing would restore dropped work, or None. A conflicting session is judged once it is resolved."""
    git, command = repository.git, f"`spwn session ready {row.short_id}`"
    if row.landed and not row.consent_commit and not await has_new_work(row, git, head, base):
        return f"its work was landed, and has been taken off {row.base_branch} since: {command} offers it again"
    files = await files_brought_back(row, repository, head, base, moves)
    return why_not_back(row.base_branch or "", files, f"{command} lets it land") if files else None


async def files_brought_back(
    row: SessionRow, repository: Repository, head: str, base: str, moves: list[Move], *, spares_its_own: bool = True
) -> list[str]:
    """Returns the files in which merging `head` into `base` would bring back what the `moves` have dropped."""
    if not (dropped := await dropped_commits(row, repository, head, base, moves, spares_its_own=spares_its_own)):
        return []
    result, conflicts = await comparing.preview(repository.git, base, head)
    return [] if conflicts else await rewinds.brought_back(repository.git, base, result, dropped)


def why_not_back(branch: str, files: list[str], way_out: str) -> str:
    advice = f"have its agent undo that, or {way_out} as it is"
    return f"it would bring back work that has been taken off {branch}, in {some_of(files)}: {advice}"


async def adopt_dropped_commits(row: SessionRow, repository: Repository, head: str, base: str) -> None:
    """Records that a person accepts the dropped commits which the session has, so that they may land with it."""
    moves = await rewinds.moves_of(repository.git, row.base_branch or "")
    for each in await dropped_commits(row, repository, head, base, moves):
        row.adopted = [*row.adopted, *await rewinds.commit_keys(repository.git, each.commit, f"^{each.then}")]


async def has_new_work(row: SessionRow, git: Git, head: str, base: str) -> bool:
    """Returns whether the session has commits of its own since its latest landing."""
    landed = [row.landed["head"]] if row.landed else []
    return bool(await git("rev-list", "-1", "--no-merges", "--ignore-missing", head, "--not", *landed, base, "--"))

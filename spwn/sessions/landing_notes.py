"""Updates each session after its work has landed, even if the server crashes in between.

A note goes into each session's row before the base moves, like an entry in a write-ahead log. One move of the base
lands them all. Whoever next looks at a session that still has a note finishes the update.
"""

from spwn.core.waiting import now_ms, shielded
from spwn.git.command import Git
from spwn.sessions import squashing
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.worktree_lock import is_busy


async def finish(session: Session, principal: Principal, git: Git, notifier: Notifier, head: str) -> None:
    """Completes the session's note, once the base has its commit. `head` is where the session's branch is now."""
    row, note = session.row, session.row.landing
    if not note:
        return
    landed_head, has_moved_on = note["head"], head not in (note["head"], note["merged"], note["result"])
    if note["is_squashed"] and not has_moved_on:
        await squashing.move_branch(git, session.worktree, principal, head, note["merged"], note["result"])
        landed_head = note["result"]
    row.landing = None
    if note["result"] != note["onto"]:
        own = {"onto": note["onto"], "result": note["result"]}
        row.landed = {"commit": note["commit"], "head": landed_head, "at": now_ms(), **own}
    if not has_moved_on:
        row.ready, row.consent_commit = False, None
    await session.save()
    await notifier.note_lack_of_consent(row, None)


async def recover(session: Session, principal: Principal, git: Git, notifier: Notifier) -> None:
    """Finishes an interrupted landing. If the base lacks the note's commit, the note stays: a remote may have it."""
    worktree, note = session.worktree, session.row.landing
    if not note or worktree.lock.locked() or is_busy(session):
        return
    async with worktree.lock:
        if worktree.exists:
            async with worktree.site.visit(principal) as visit:
                await worktree.repair(principal, visit.git)
        head, base, _ = await branch_tips(session, git)
        if (await git.attempt("merge-base", "--is-ancestor", note["commit"], base.commit)).code == 0:
            await shielded(finish(session, principal, git, notifier, head))

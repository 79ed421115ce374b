"""Recreates a backup's branches and saved refs in a repository, without moving any ref that it already has."""

import itertools
from collections.abc import Iterator

from spwn.git import branch_names, comparing
from spwn.git.comparing import Tip
from spwn.git.repository import CREATED, Repository
from spwn.git.session_branches import default_name
from spwn.git.shelf import Shelf
from spwn.store.sessions import SessionRow
from spwn.upkeep import packs, saved_refs
from spwn.upkeep.manifest import SavedRepository


class Branches:
    """The `plan_` methods change nothing, and return notes for the user. `apply` then creates the refs."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._git = repository.git
        self._refs: dict[str, str] = {}
        self._named: dict[str, str] = {}
        """The short id of the session, for each new branch that does not have its default name."""
        self._made: list[str] = []
        self._marked: list[str] = []

    async def plan_sessions(self, shelved: list[tuple[SessionRow, Shelf]]) -> list[str]:
        """Plans each session's branch.

        If the name is now taken, the session gets a new one, which is written to its row and to the rows based on it.
        """
        tips, renamed = await comparing.tips(self._git, ""), {}
        for row, shelf in shelved:
            assert row.branch
            await branch_names.require_valid(self._git, row.branch)
            for name in _names_for(row.branch):
                if name in tips and await self._is_its_own(row, shelf, name, tips[name]):
                    break
                if name not in tips and f"refs/heads/{name}" not in self._refs:
                    self._refs[f"refs/heads/{name}"] = shelf.head
                    self._named |= {} if name == default_name(row.short_id) else {name: row.short_id}
                    break
            if name != row.branch:
                renamed[row.branch], row.branch = name, name
        for row, _ in shelved:
            row.base_branch = renamed.get(row.base_branch or "", row.base_branch)
        return [f"{old} is in use here or has moved, so its session is now on {new}." for old, new in renamed.items()]

    async def plan_refs(self, saved: SavedRepository) -> list[str]:
        there, notes = await saved_refs.listed(self._git, "refs/spwn/"), []
        had = await packs.present(self._git, saved.bases.values())
        wanted = {ref: commit for ref, commit in saved.refs.items() if there.get(ref, commit) == commit}
        for ref, commit in saved.refs.items() - wanted.items():
            wanted[kept := saved_refs.RESTORED + commit] = commit
            notes.append(f"{ref} is another commit here, so the backup's is {kept}.")
        for name, commit in saved.bases.items():
            if commit not in had:
                wanted[kept := saved_refs.RESTORED + commit] = commit
                notes.append(f"{name} had commits that this clone lacks: `git merge {kept}` on it brings them in.")
        self._refs |= {ref: commit for ref, commit in wanted.items() if ref not in there}
        return notes

    async def apply(self) -> None:
        """Creates the planned refs.

        A custom-named branch is marked as a session's first, so it never looks like a user's.
        """
        for name, session in self._named.items():
            if not self._repository.session_branches.is_marked("local", name, session):
                self._marked.append(name)
                self._repository.session_branches.mark("local", name, session)
            await self._create([f"refs/heads/{name}"], "--create-reflog", "-m", CREATED.format(session))
        await self._create([ref for ref in self._refs if ref not in self._made], "-m", "spwn: restored")

    async def roll_back(self) -> None:
        for ref in self._made:
            await self._git.attempt("update-ref", "--no-deref", "-d", ref, self._refs[ref])
        for name in self._marked:
            self._repository.session_branches.unmark("local", name, self._named[name])

    async def _create(self, refs: list[str], *options: str) -> None:
        if commands := "".join(f"create {ref}\0{self._refs[ref]}\0" for ref in refs):
            await self._git("update-ref", "--no-deref", *options, "-z", "--stdin", input=commands)
            self._made += refs

    async def _is_its_own(self, row: SessionRow, shelf: Shelf, name: str, tip: Tip) -> bool:
        """Tells whether an existing branch is this session's, and can be reused.

        A branch that has gained commits since the backup can be, unless restoring the shelf's files would undo them.
        """
        marks = self._repository.session_branches
        if name != default_name(row.short_id) and not marks.is_marked("local", name, row.short_id):
            return False
        if tip.checkout and (tip.checkout.exists() or tip.checkout.name != row.short_id):
            return False
        if tip.commit == shelf.head:
            return True
        return (
            shelf.is_clean
            and (await self._git.attempt("merge-base", "--is-ancestor", shelf.head, tip.commit)).code == 0
        )


def _names_for(branch: str) -> Iterator[str]:
    yield from (branch, f"{branch}-restored")
    yield from (f"{branch}-restored-{number}" for number in itertools.count(2))

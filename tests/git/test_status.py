"""Parsing `git status --porcelain=v2 -z`."""

import asyncio

import pytest

from spwn.core.errors import SpwnError
from spwn.git.status import Change, Status, status

HEAD = "a" * 40
MODES = "100644 100644 100644"


def parsed(*entries, branch="main"):
    async def git(*_):
        return "".join(f"{entry}\0" for entry in (f"# branch.oid {HEAD}", f"# branch.head {branch}", *entries))

    return asyncio.run(status(git))


@pytest.mark.parametrize(
    ("entry", "change", "is_new"),
    [
        ("? a b\né", Change("a b\né", "??"), True),
        (f"1 .M N... {MODES} old new  two words", Change(" two words", ".M", blob_before="old"), False),
        (f"1 A. N... {MODES} 000 new a", Change("a", "A.", blob_before="000"), True),
        (f"u AA N... {MODES} 100644 base ours theirs a b", Change("a b", "AA", unmerged=True), False),
        (f"1 .M SC.. {MODES} old new sub", Change("sub", ".M", blob_before="old", is_submodule=True), False),
        (
            f"1 .M S.M. {MODES} old new sub",
            Change("sub", ".M", blob_before="old", is_dirty_submodule=True, is_submodule=True),
            False,
        ),
        (
            f"1 .M S..U {MODES} old new sub",
            Change("sub", ".M", blob_before="old", is_dirty_submodule=True, is_submodule=True),
            False,
        ),
    ],
)
def test_each_kind_of_entry_becomes_a_change(entry, change, is_new):
    (found,) = parsed(entry).changes
    assert (found, found.is_new) == (change, is_new)


@pytest.mark.parametrize(("head", "branch"), [("spwn/a", "spwn/a"), ("(detached)", None)])
def test_the_head_the_branch_and_ignored_paths_are_no_changes(head, branch):
    assert parsed("# branch.upstream origin/main", "! my build/", branch=head) == Status(
        HEAD, branch, [], ["my build/"]
    )


@pytest.mark.parametrize("entry", ["? ../key", "? /etc/key", "! a/../../key", "# branch.oid --output=key"])
def test_forged_output_is_refused(entry):
    with pytest.raises(SpwnError, match="git gave"):
        parsed(entry)

"""A hard link that a hook makes in a confined session's worktree is no way to the original file."""

import pytest

from spwn.confinement.hard_links import replace_with_copies
from tests.support.sessions import on, session_with


@pytest.mark.parametrize("event", ["session-created", "session-ready"])
def test_an_agent_that_edits_a_linked_file_leaves_the_original_alone(confining, event):
    spwn, original = confining, confining.write("cache/tool", "original\n")
    spwn.write(f".spwn/hooks/{event}.sh", 'cp -al "$SPWN_PROJECT_DIR/cache" cache')
    assert session_with(spwn, "echo edited >> cache/tool")["confined"]
    assert on(spwn, "return session.fs.read('cache/tool')") == "original\nedited\n"
    assert original.read_text() == "original\n"


def test_only_files_with_a_name_outside_are_copied_and_they_keep_their_mode_and_time(tmp_path):
    (worktree := tmp_path / "worktree").mkdir(), (cache := tmp_path / "cache").mkdir()
    (cache / "tool").touch(0o755), (worktree / "built").touch()
    (cache / "alias").hardlink_to(cache / "tool")
    (worktree / "tool").hardlink_to(cache / "tool")
    (worktree / "also built").hardlink_to(worktree / "built")
    (worktree / "cache").symlink_to(cache)

    replace_with_copies(worktree)

    copy, original = (worktree / "tool").stat(), (cache / "tool").stat()
    assert (copy.st_nlink, copy.st_mode, copy.st_mtime_ns) == (1, original.st_mode, original.st_mtime_ns)
    assert (worktree / "built").samefile(worktree / "also built") and (cache / "alias").samefile(cache / "tool")

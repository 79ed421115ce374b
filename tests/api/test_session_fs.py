"""`session.fs`."""

import contextlib
import os
import threading

from spwn.api.text_files import TextFiles
from spwn.core.errors import SpwnError


def test_it_works_in_the_worktree_and_follows_no_link_out_nor_writes_to_git(spwn):
    key = spwn.write("../outside/key", "CANARY")
    worked, refused, cwd = spwn.result(f"""
        const session = await spwn.sessions.create(), {{ fs }} = session;
        await session.sh("ln -s '{key.parent}' out; ln -s '{key}' key; ln -s notes in; ln -s .git pointer");
        await fs.write("notes/a.md", "é"), await fs.write("in/b.md", "b"), await fs.remove("README.md");
        const worked = [await fs.read("in/a.md"), await fs.exists("README.md"), await fs.glob("{{notes,out}}/*"), await fs.glob("k*")];
        const refused = await spwn.map([
            () => fs.read("key"), () => fs.read("out/key"), () => fs.read("../x"), () => fs.exists("out/key"),
            () => fs.write("key", ""), () => fs.write("out/new", ""), () => fs.remove("out/key"), () => fs.glob("../*"),
            () => fs.write(".git", ""), () => fs.write("pointer", ""), () => fs.write("a/.GIT/config", ""), () => fs.remove(".git"),
        ], async (call) => (await failure(call)).code);
        await fs.remove("out");
        return [worked, refused, session.cwd];
    """)
    assert worked == ["é", False, ["notes/a.md", "notes/b.md"], []] and refused == ["denied"] * 12
    assert list(key.parent.iterdir()) == [key] and key.read_text() == "CANARY" and (spwn.dir / "README.md").exists()
    assert spwn.git("status", "--short", cwd=cwd).split() == [
        "D",
        "README.md",
        "??",
        "in",
        "??",
        "key",
        "??",
        "notes/",
        "??",
        "pointer",
    ]


def test_an_event_run_writes_only_in_a_step(spwn):
    body = """
        const { fs } = await spwn.sessions.ensure({ key: "k" });
        const codes = await spwn.map([() => fs.write("a", "1"), () => fs.remove("README.md")], async (call) => (await failure(call)).code);
        await spwn.step("write", () => fs.write("a", "2"));
        return [...codes, await fs.read("a")];
    """
    spwn.main(body, meta={"events": {"go": {}}, "starts": ["go"], "permissions": {"sessions": True}})
    spwn("allow")
    spwn("emit", "w", "one", "go")
    assert spwn.wait_for_end()["result"] == ["needs-step", "needs-step", "2"]


def test_a_folder_that_keeps_turning_into_a_link_leads_nowhere(tmp_path):
    top, outside, done = tmp_path.resolve() / "top", tmp_path / "outside", threading.Event()
    for folder, text in ((top / "folder", "inside"), (outside, "CANARY")):
        folder.mkdir(parents=True)
        (folder / "file").write_text(text)
    (outside / "other").touch()
    (top / "link").symlink_to(outside)

    def swap():
        while not done.is_set():
            for name in ("folder", "link"):
                with contextlib.suppress(OSError):
                    (top / name).rename(top / "it")
                    os.sched_yield()
                    (top / "it").rename(top / name)

    files, seen = TextFiles(top, top, "the top", may_write_git=False), set()
    (swapping := threading.Thread(target=swap)).start()
    try:
        for _ in range(500):
            with contextlib.suppress(SpwnError):
                seen |= {*files.glob("it/*"), files.read("it/file")}
                files.remove("it/other")
                files.write("it/file", "inside")
    finally:
        done.set()
        swapping.join()
    assert not seen & {"CANARY", "it/other"}
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "CANARY", "other": ""}

"""`spwn.fs`."""

import json

import pytest

pytestmark = pytest.mark.shared_server


def test_glob_lists_the_projects_own_files(spwn):
    for path in ("a.ts", "src/é b.ts", "src/deep/c.js", "src/.hidden.ts", "dir.ts/x", "../outside/d.ts"):
        spwn.write(path, "")
    (spwn.dir / "link").symlink_to(spwn.scratch / "outside")
    assert spwn.result("""
        const found = await Promise.all(["**/*.ts", "./src/**/*.{js,md}", "link/*", "src/.*", "none/*"].map(spwn.fs.glob));
        return [...found, (await failure(() => spwn.fs.glob("../*"))).code];
    """) == [["a.ts", "src/é b.ts"], ["src/deep/c.js"], [], ["src/.hidden.ts"], [], "denied"]


def test_remove_takes_files_folders_and_links_but_nothing_outside(spwn):
    outside = spwn.write("../outside/kept", "")
    spwn.write("folder/deep/file", "")
    for link in ("link", "folder/link"):
        (spwn.dir / link).symlink_to(outside.parent)
    assert (
        spwn.result("""
        const refused = await spwn.map([".", "folder/..", "link/kept", ".git", "../outside", spwn.project.dir], async (path) => (await failure(() => spwn.fs.remove(path))).code);
        for (const path of ["folder/", "link", "README.md", "absent/too"]) await spwn.fs.remove(path);
        return refused;
    """)
        == ["denied"] * 6
    )
    assert {path.name for path in spwn.dir.iterdir()} == {".git", ".spwn"} and outside.exists()


def test_files_are_written_whole_and_keep_their_mode(spwn):
    script = spwn.write("run.sh", "old", executable=True)
    spwn.write("bom.json", '{"a": 1}\r\n'.encode("utf-8-sig"))
    assert spwn.result("""
        await spwn.fs.write("new dir/é.txt", "one\\r\\ntwo");
        await spwn.fs.write(`${spwn.project.dir}/run.sh`, "new");
        const json = JSON.parse(await spwn.fs.read("bom.json"));
        return [await spwn.fs.read("new dir/../new dir/é.txt"), await spwn.fs.exists("new dir"), await spwn.fs.exists("no"), json];
    """) == ["one\r\ntwo", True, False, {"a": 1}]
    assert script.read_text() == "new" and script.stat().st_mode & 0o777 == 0o755


@pytest.mark.own_server
def test_no_path_or_link_leads_out_of_the_project(spwn):
    secret = spwn.write(spwn.scratch / "my répo-2" / "secret", "secret")
    (spwn.dir / "file").symlink_to(secret)
    (spwn.dir / "folder").symlink_to(secret.parent)
    (spwn.dir / "dangling").symlink_to(secret.with_name("new"))
    paths = ["../my répo-2/secret", str(secret), "file", "folder/secret", "folder/a/b", "dangling", "no/../../x"]
    codes = spwn.result(f"""
        const calls = {json.dumps(paths)}.flatMap((path) => ["read", "write", "exists"].map((name) => () => spwn.fs[name](path, "")));
        return Promise.all(calls.map(async (call) => (await failure(call)).code));
    """)
    assert codes == ["denied"] * 21
    assert list(secret.parent.iterdir()) == [secret] and secret.read_text() == "secret"

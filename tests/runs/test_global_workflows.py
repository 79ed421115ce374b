"""`$SPWN_HOME/workflows/`, and the inputs of an autostart."""

from tests.support.project import wait_until


def write_global(spwn, name, body, meta="{}"):
    text = f"export const meta = {meta};\nexport default async function (spwn, inputs) {{ {body} }}"
    return spwn.write(spwn.home / "workflows" / f"{name}.js", text)


def test_every_project_has_them_and_its_own_win(spwn):
    other = spwn.neighbour("other")
    spwn.write(spwn.home / "workflows/_lib.js", 'export const word = "global";')
    file = write_global(spwn, "where", 'return `${(await import("./_lib.js")).word} in ${spwn.project.name}`;')
    broken = write_global(spwn, "broken", "", "{ keepAlive: 3 }")
    assert "not allowed yet" in spwn("run", "where", code=None).stderr
    spwn.main('return "own";', name="where")
    body = 'return [await spwn.call("where"), await spwn.call("where", {}, { project: "../other" })];'
    assert spwn.result(body) == ["own", "global in other"]
    assert other.json("run", "where.js")["result"] == "global in other"
    assert [each["file"] for each in spwn.json("list")] == [
        str(broken),
        ".spwn/workflows/w.js",
        ".spwn/workflows/where.js",
    ]
    listed = other.json("list")
    assert listed[0]["error"].startswith(f"{broken}: meta") and listed[1]["file"] == str(file)
    write_global(spwn, "needy", 'await import("p");')
    assert f"`npm install p` in {spwn.home}," in other("run", "needy", code=1).stderr
    assert "did you mean 'where'" in other("run", "were", code=None).stderr


def test_an_autostart_keeps_its_inputs_and_takes_the_global_workflow_that_its_branch_lacks(spwn):
    meta = '{ inputs: { repos: { type: "list", required: true }, n: { default: 1 } } }'
    write_global(spwn, "w", "spwn.log(inputs); await spwn.untilStopped();", meta)
    spwn.git("switch", "-qc", "experiment")
    spwn.main('spwn.log("experiment");')
    spwn.git("add", "-f", ".spwn")
    spwn.git("commit", "-qm", "Its own")
    spwn("allow")
    autostart = ("autostart", "w", "--branch", "main")
    assert "cannot autostart: the input 'repos' is required" in spwn(*autostart, code=None).stderr
    spwn(*autostart, "-i", "repos=a", "-i", "repos=b")
    assert "is running with other inputs" in spwn(*autostart, "-i", "repos=c", code=None).stderr
    spwn("shutdown")
    wait_until(lambda: len(spwn.json("runs")) == 2)
    assert [run["inputs"] for run in spwn.json("runs")] == [{"repos": ["a", "b"], "n": 1}] * 2


def test_a_schedule_follows_a_global_workflows_file(spwn):
    write_global(spwn, "w", "", '{ schedule: "0 0 1 1 *" }')
    spwn("allow")
    first = spwn.json("autostart", "w")["nextRunAt"]
    write_global(spwn, "w", "", '{ schedule: "0 0 2 1 *" }')
    wait_until(lambda: spwn.json("list")[0]["nextRunAt"] != first)


def test_they_do_not_make_a_project_of_the_folder_that_holds_spwn_home(spwn):
    user = spwn.scratch / "user"
    spwn.home = user / ".spwn"
    spwn.env["SPWN_HOME"] = str(spwn.home)
    assert spwn.json("new", "w", "--js", "--global", cwd=user)["files"][0] == str(spwn.home / "workflows/w.js")
    assert "is not in a git repository" in spwn("allow", cwd=user, code=None).stderr
    assert [each["name"] for each in spwn.json("list")] == ["w"]


def test_an_empty_git_folder_makes_no_project(spwn):
    (folder := spwn.scratch / "plain" / ".git").mkdir(parents=True)
    assert "is not in a git repository" in spwn("allow", cwd=folder.parent, code=2).stderr
    assert not any(folder.iterdir())

"""Which files in a project are workflows."""


def test_which_files_are_workflows(spwn):
    for file in ("a.js", "b.mjs", "c.ts", "d.mts", "É.TS", "_e.ts", ".f.ts", "g.d.ts", "lib/h.ts", "i.md", "a.ts"):
        spwn.workflow(file, "export default () => 1")
    listed = {workflow["name"]: workflow["error"] for workflow in spwn.json("list")}
    assert listed.pop("a").startswith("a.js and a.ts are both")
    assert listed == {"b": None, "c": None, "d": None, "É": None}

"""`spwn.verify`: each clause of a contract, with no agent."""

import json

import pytest

pytestmark = pytest.mark.shared_server

FILES = {
    "notes.md": "\ufeff# Café\r\n\r\n## Usage\r\nA TODO in prose is fine.\r\n".encode(),
    "draft.md": "# Draft\n  - TODO finish\n",
    "empty.txt": "",
    "config.yml": "a: [1, 2]\n",
    "broken.yml": "a: [1\n",
    "data.json": '{"a": {"b": null}, "rows": [{"id": 1, "state": "open"}, {"id": 2}]}',
    "src/a.py": b"print(1)\r\nbreakpoint()\r\n",
    "src/.hidden.py": "",
    "src/deep/b.js": "debugger\n",
    "src/node_modules/c.js": "eval(x)\n",
}

PASSING = {
    "files_exist": ["empty.txt", {"path": "src"}, {"path": "a.py", "repo": "src"}],
    "files_absent": "nothing",
    "contains": [{"path": "notes.md", "text": "Café\n\n## Usage"}, {"path": "notes.md", "contains": "prose"}],
    "matches": {"path": "notes.md", "pattern": r"\A# (?<title>[[:alpha:]]+)\n"},
    "doc": [{"path": "notes.md", "requires_sections": ["## Usage"], "min_lines": 99}, {"path": "draft.md", "forbids_markers": []}],
    "yaml": {"path": "config.yml", "root": "map"},
    "json": {"path": "data.json", "required_paths": ["a.b"], "array_items_require": {"rows": ["id"]}, "array_none_match": [{"path": "gone", "field": "x", "equals": 1}, {"path": "rows", "field": "id", "equals": False}]},
    "glob": {"path": "src/**/{a,b}.*", "min_matches": 2, "max_matches": 2, "non_empty": True},
    "source_absent": [{"path": "src", "patterns": ["eval"]}, {"path": "src", "pattern": "debugger", "extensions": [".py"]}, {"path": "src", "pattern": "debugger", "prune": ["deep"]}],
    "commands": ["true", {"exec": "sh", "args": ["-c", "echo $WORD; pwd >&2"], "cwd": "src", "env": {"WORD": "Hello"}, "stdout_matches": "hello\\n.*src"}],
}  # fmt: skip

FAILING = {
    "files_exist": ["nothing"],
    "files_absent": ["empty.txt"],
    "contains": [{"path": "notes.md", "text": "café"}, {"path": "src", "text": "x"}],
    "matches": [{"path": "notes.md", "pattern": "^## Usage"}, {"path": "notes.md", "pattern": "("}],
    "doc": ["draft.md", "empty.txt", {"path": "notes.md", "requires_sections": "## Limits"}],
    "yaml": [{"path": "broken.yml"}, {"path": "config.yml", "root": "list"}],
    "json": [{"path": "config.yml"}, {"path": "data.json", "non_empty_paths": ["a.b"]}, {"path": "data.json", "array_items_require": {"rows": ["state"]}}, {"path": "data.json", "array_none_match": [{"path": "rows", "field": "state", "equals": "open"}]}],
    "glob": [{"path": "src/*.py", "min_matches": 2}, {"path": "*.md", "max_matches": 1}, {"path": "*.txt", "non_empty": True}],
    "source_absent": [{"path": "src", "pattern": r"^breakpoint\(\)$"}, {"path": "gone", "pattern": "x"}, {"path": "src"}],
    "commands": ["exit 3", {"exec": "./not-written-yet"}, {"exec": "echo", "args": ["$HOME"], "stdout_contains": "/"}],
}  # fmt: skip


def verify(spwn, written, **options):
    return spwn.result(f"return spwn.verify({json.dumps(written)}, {json.dumps(options)});")


def test_every_entry_of_every_clause_is_evaluated_in_order(spwn):
    for path, content in FILES.items():
        spwn.write(path, content)
    passed, failed = verify(spwn, dict(reversed(PASSING.items()))), verify(spwn, FAILING)
    assert (passed["ok"], passed["failures"], passed["faults"]) == (True, [], [])
    assert list(dict.fromkeys(item["kind"] for item in passed["items"])) == [
        *("file_exists", "file_absent", "contains", "matches", "doc", "yaml", "json", "glob", "source_absent", "command")
    ]  # fmt: skip
    assert not failed["ok"] and failed["failures"] == failed["items"]
    assert len(failed["items"]) == sum(map(len, FAILING.values()))
    assert "a.py:2: breakpoint()" in [item["details"] for item in failed["items"]]


def test_a_check_that_could_not_run_is_a_fault_and_not_a_failure(spwn):
    commands = [
        {"exec": "no-such-program"},
        {"exec": "/no/such/program"},
        {"exec": "sleep", "args": ["60"], "timeout_ms": 50},
        {"exec": "sh", "args": ["-c", "exit 9"], "fault_exit_codes": [9]},
        "no-such-program",
    ]
    report = verify(spwn, {"commands": commands})
    assert (report["ok"], report["failures"], len(report["faults"])) == (False, [], 5)


def test_a_regenerated_file_is_put_back_unless_the_command_passes(spwn):
    output = spwn.write("out.txt", "old")
    for script in ("true", "echo half > out.txt; false", ": > out.txt"):
        assert not verify(spwn, {"commands": {"run": script, "regenerates": "out.txt"}})["ok"]
        assert output.read_text() == "old"
    assert verify(spwn, {"commands": {"run": "printf new > out.txt", "regenerates": "out.txt"}})["ok"]
    assert [(path.name, path.read_text()) for path in spwn.dir.glob("out*")] == [("out.txt", "new")]


def test_the_clauses_about_git(spwn, origin):
    pushed = {"repos_clean": {"pushed": True, "network": True}}
    assert verify(spwn, {**pushed, "changed_paths_only": []})["ok"]
    spwn.write("new/é.txt", "a")
    assert verify(spwn, {"changed_paths_only": ["new/"]})["ok"]
    assert verify(spwn, {"changed_paths_only": ["é.txt"]}, cwd="new")["ok"]
    report = verify(spwn, {"changed_paths_only": ["README.md"], "repos_clean": "."})
    assert ["new/é.txt" in item["details"] for item in report["failures"]] == [True, True]
    spwn.commit({"new/é.txt": "a"})
    assert verify(spwn, {"repos_clean": "."})["ok"] and not verify(spwn, pushed)["ok"]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"file_exists": "a"}, "unknown clause 'file_exists': did you mean 'files_exist'?"),
        ({"commands": {"exec": "true", "stdout_contain": "x"}}, "did you mean 'stdout_contains'?"),
        ({"contains": {"path": "a"}}, "text is required"),
    ],
)
def test_a_mistake_in_a_contract_is_invalid(spwn, written, said):
    error = spwn.result(f"return failure(() => spwn.verify({json.dumps(written)}));")
    assert error["code"] == "invalid" and said in error["message"]

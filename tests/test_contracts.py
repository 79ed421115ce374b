"""`spwn.verify`: each clause of a contract, with no agent."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.checks import answers, contract, trees
from spwn.checks.report import Unmet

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


@given(
    st.lists(st.text("ab \n", max_size=8), max_size=4),
    st.sampled_from(["^a$", r"a\s+b", r"a(?!\s)", r"\Ab", "^$", "a[^b]", r"b\Z", r"(?<!\s)b", r"a\s*+$"]),
)
def test_searching_many_files_at_once_finds_what_searching_each_line_would(tmp_path_factory, texts, pattern):
    folder = tmp_path_factory.mktemp("tree")
    for number, text in enumerate(texts):
        (folder / str(number)).write_text(text)
    lines = [(n, at, line) for n, text in enumerate(texts) for at, line in enumerate(text.splitlines(), 1)]
    try:
        trees.is_absent_from_source(folder, contract.SourceAbsent(path=".", patterns=[pattern]))
        found = []
    except Unmet as unmet:
        found = re.findall(r"^(\d):(\d):", str(unmet), re.MULTILINE)
    assert found == [(str(n), str(at)) for n, at, line in lines if re.search(pattern, line)]


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))
PROSE = st.sampled_from(["", "See [1] and {braces}.", "In [0, 1) it holds.", '{"draft": 1}', "```sh\nls\n```"])


@given(VALUES, PROSE, PROSE, st.sampled_from(["{}", "```json\n{}\n```", "```\r\n{}\r\n```", "`{}`"]))
def test_an_answer_is_found_among_prose(value, before, after, wrapping):
    reply = f"{before}\n{wrapping.format(json.dumps({'answer': value}))}\n{after}"
    assert answers.find(reply, {"type": "object", "required": ["answer"]}) == ({"answer": value}, None)


@pytest.mark.parametrize("reply", ['{"all": [{"n": 1}, {"n": 2', '{"all": [{"n": 1},]}', '{"n": NaN}', "[" * 100_000])
def test_part_of_a_broken_answer_is_not_taken_for_the_answer(reply):
    assert "not valid JSON" in answers.find(reply, {"type": "object"}).mismatch


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("It starts as `items = []`.\n```json\n[1]\n```", None),
        ('```json\n["draft"]\n```\n```json\n["a",]\n```', None),
        ("I could not finish.\n- [ ] look at auth", None),
        ("Its type is string[]", None),
        ('Bugs: ["a"], as [1] says. The cause is `string[]`', ["a"]),
        ('```json\n["draft"]\n```\nThat was wrong. It is ["a"].', ["a"]),
        ("There are none: []", []),
    ],
)
def test_a_fragment_that_happens_to_fit_is_not_the_answer(reply, value):
    found = answers.find(reply, {"type": "array", "items": {"type": "string"}})
    assert (found.value if found and not found.mismatch else None) == value

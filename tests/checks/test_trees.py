"""The clauses that search a tree of files."""

import re

from hypothesis import given
from hypothesis import strategies as st

from spwn.checks import contract, trees
from spwn.checks.report import Unmet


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

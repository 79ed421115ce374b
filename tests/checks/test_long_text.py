"""spwn's own regular expressions take linear time over text that a workflow or an agent wrote."""

import time

import pytest

from spwn.checks import answers
from spwn.github.graphql import is_mutation

UNCLOSED = '"' + '\\"' * 30_000


@pytest.mark.parametrize(
    "read", [lambda: is_mutation(f"query {{ a(b: {UNCLOSED}"), lambda: answers.find(f'So {{"a": {UNCLOSED}', {})]
)
def test_a_string_that_is_never_closed_is_read_once(read):
    started = time.thread_time()
    read()
    assert time.thread_time() - started < 1


def test_all_the_candidates_in_a_reply_share_one_time_limit(monkeypatch):
    monkeypatch.setattr("spwn.core.schemas._VALUE_SECONDS", 0.2)
    parts = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    started = time.thread_time()
    answer = answers.find('Perhaps {"a": 1}. ' * 50, {"$defs": {**parts, "40": {}}, "$ref": "#/$defs/0"})
    assert "cannot be checked" in answer.mismatch and time.thread_time() - started < 3

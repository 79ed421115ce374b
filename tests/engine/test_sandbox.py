"""Values and errors that cross from JavaScript to Python."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.sources import Source
from spwn.engine.typescript import TypeScript

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def typescript(compiler_cache):
    return TypeScript(compiler_cache)


def run_in_sandbox(typescript, file, source, inputs=None):
    async def run():
        sandbox = Sandbox(Modules({file: Source(source)}, typescript), 64)
        sandbox.start(None, "run", f".spwn/workflows/{file}", {}, inputs, {"entries": [], "catchesUpAt": []})
        try:
            return await sandbox.outcome
        finally:
            await sandbox.close()

    return asyncio.run(run())


@given(JSON)
def test_any_json_crosses_the_bridge_unchanged(typescript, value):
    value = json.loads(json.dumps(value))  # as two halves of a pair, side by side, are one character
    outcome = run_in_sandbox(typescript, "w.js", "export default (_, inputs) => inputs", value)
    assert json.loads(outcome.value) == value


@given(
    st.lists(st.sampled_from(["", "// é", "type T{n} = 1;", "enum E{n} {{ A, B }}", "let v{n}: 1 = 1;"]), max_size=6),
    st.integers(0, 9),
)
def test_a_throw_is_reported_on_its_own_line_whatever_is_above(typescript, above, indent):
    lines = [*(line.format(n=n) for n, line in enumerate(above)), " " * indent + "throw new Error('x');"]
    assert f"w.ts:{len(lines)}:{indent + 11}" in run_in_sandbox(typescript, "w.ts", "\n".join(lines)).error

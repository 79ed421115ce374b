"""Seeded property tests of the parts that take arbitrary text."""

import asyncio
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.cli.terminal import harmless
from spwn.core.errors import SpwnError
from spwn.core.files import confined
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.sources import Source, resolve
from spwn.engine.typescript import TypeScript
from spwn.runs.meta import Input

PATHS = st.lists(
    st.sampled_from(["..", ".", "", "lib", "a", "a.js", "workflows", ".spwn", "in", "out"]), max_size=7
).map("/".join)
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


@given(st.sampled_from(["w.ts", "lib/index.ts"]), PATHS)
def test_an_import_finds_the_file_that_its_path_names_or_nothing(importer, specifier):
    sources = {name: Source() for name in ("w.ts", "a.ts", "lib/index.ts", "lib/a.js")}
    named = os.path.normpath(f"/project/.spwn/workflows/{os.path.dirname(importer)}/{specifier}")  # noqa: PTH120
    try:
        found = resolve(sources, importer, specifier)
    except SpwnError as error:
        assert error.code in ("invalid", "denied", "not-found")
    else:
        assert specifier.startswith(".") and f"/project/.spwn/workflows/{found}".startswith(named.removesuffix(".js"))


@pytest.fixture(scope="module")
def linked_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("confined").resolve() / "project"
    (root / "lib").mkdir(parents=True)
    (root / "in").symlink_to("lib")
    (root / "lib" / "out").symlink_to("../..")
    return root


@given(PATHS)
def test_a_confined_path_is_inside_the_project_and_has_no_link_in_it(linked_project, path):
    try:
        real = confined(linked_project, path)
    except SpwnError as error:
        assert error.code == "denied"
    else:
        assert real.is_relative_to(linked_project) and ".." not in real.parts
        assert not any(part.is_symlink() for part in (real, *real.parents))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_given_as_text_is_that_number(number):
    assert Input(type="number").convert(repr(number)) == number


@given(st.text(st.sampled_from("\x1b[];0m1a\r\n\x07\x9b\x08")))
def test_no_control_code_reaches_a_terminal(text):
    assert harmless(text).replace("\n", "").isprintable()

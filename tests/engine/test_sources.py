"""Finding the module that an import names."""

import os

from hypothesis import given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.engine.sources import Source, resolve

PATHS = st.lists(
    st.sampled_from(["..", ".", "", "lib", "a", "a.js", "workflows", ".spwn", "in", "out"]), max_size=7
).map("/".join)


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

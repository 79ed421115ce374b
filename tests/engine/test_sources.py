"""Finding the module that an import names."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spwn.core.errors import SpwnError
from spwn.engine.modules import Modules
from spwn.engine.sources import FOLDER, Source, resolve

SOURCES = {name: Source() for name in ("w.ts", "a.ts", "lib/index.ts", "lib/a.js")}
# Every name, of those that SEGMENTS can spell, by which one of the sources is known.
FILES = {"a": "a.ts", "a.js": "a.ts", "lib": "lib/index.ts", "lib/a": "lib/a.js", "lib/a.js": "lib/a.js"}
FOLDERS = {"lib": "lib/index.ts"}
SEGMENTS = st.sampled_from(["..", ".", "", "lib", "a", "a.js", "workflows", ".spwn"])
SPECIFIERS = st.builds(
    lambda start, rest: "/".join([start, *rest]),
    st.sampled_from([".", ".."]) | SEGMENTS,
    st.lists(SEGMENTS, max_size=4),
)


def expected(importer, specifier):
    """The module or the error's code, found by walking the specifier one segment at a time."""
    segments = specifier.split("/")
    if segments[0] not in (".", ".."):
        return "invalid"
    place = ["project", ".spwn", "workflows", *importer.split("/")[:-1]]
    for segment in segments:
        if segment == "..":
            place = place[:-1]
        elif segment not in ("", "."):
            place.append(segment)
    if place[:3] != ["project", ".spwn", "workflows"]:
        return "denied"
    known = FOLDERS if segments[-1] in ("", ".", "..") else FILES
    return known.get("/".join(place[3:]), "not-found")


@given(st.sampled_from(["w.ts", "lib/index.ts"]), SPECIFIERS)
@example("w.ts", "./a.js")
@example("w.ts", "./lib/")
@example("w.ts", "../../.spwn/workflows/lib/a")
@example("lib/index.ts", "../a")
@example("lib/index.ts", "../../a")
def test_an_import_finds_the_file_that_its_path_names_or_nothing(importer, specifier):
    try:
        found = resolve(SOURCES, importer, specifier)
    except SpwnError as error:
        found = error.code
    assert found == expected(importer, specifier)


@pytest.mark.parametrize(
    ("specifier", "words"),
    [
        ("./nan", "to import nan.json, write its extension"),
        ("./settings.yaml", "read any other with spwn.fs"),
        ("./nan.json", "nan.json: JSON has no NaN"),
        ("./deep.json", "deep.json is nested too deeply"),
    ],
)
def test_data_that_cannot_be_imported_is_a_clear_error(specifier, words):
    modules = Modules({"nan.json": Source("[NaN]"), "deep.json": Source("[" * 100_000)}, None)
    with pytest.raises(SpwnError, match=words):
        modules.load(modules.resolve(f"{FOLDER}/w.ts", specifier))

"""Mapping a position in compiled JavaScript back to its TypeScript."""

import pytest

from spwn.engine.sourcemap import SourceMap


@pytest.mark.parametrize(
    ("mappings", "position", "original"),
    [
        pytest.param("", (3, 4), (1, 1), id="no mappings"),
        pytest.param("AAAA,IAAM", (1, 4), (1, 1), id="inside a segment"),
        pytest.param("AAAA,IAAM", (1, 5), (1, 7), id="at a segment"),
        pytest.param("AAAA;IAEE", (2, 1), (3, 3), id="in the indentation"),
        pytest.param("AACA;;AACA", (2, 9), (2, 1), id="on an unmapped line"),
        pytest.param("AAEI;AADF", (2, 1), (2, 3), id="negative steps"),
        pytest.param("AAgBoG", (1, 1), (17, 101), id="numbers of several digits"),
        pytest.param("AAAA,E,EAAI", (1, 4), (1, 1), id="a segment with no source moves the column"),
        pytest.param("AAAAA,EAAEC", (1, 3), (1, 3), id="segments with names"),
    ],
)
def test_a_position_maps_to_the_segment_that_holds_it(mappings, position, original):
    assert SourceMap(mappings).original(*position) == original

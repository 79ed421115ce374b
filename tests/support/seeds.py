"""Seeds for the property tests that drive real processes, each of which takes seconds."""

import pytest


def seeds(count, *, quick=1):
    """`make test` runs the first `quick` of them, and `make test-all` the rest too."""
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(quick, count))]

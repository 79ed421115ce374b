import pytest

from tests.support.upkeep import elsewhere, with_its_own_cache


@pytest.fixture
def spwn(spwn):
    """Every session's folder has been idle for long enough."""
    return with_its_own_cache(spwn)


@pytest.fixture
def new_home(spwn):
    made = []
    yield lambda **options: made.append(elsewhere(spwn, f"new {len(made)}", **options)) or made[-1]
    for each in made:
        each.close()

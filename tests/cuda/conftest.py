import pytest
from stand_in import stand_in


@pytest.fixture
def cards():
    """Two stand-in cards; gives the counts of kernels and waits."""
    with stand_in(cards=2) as counts:
        yield counts

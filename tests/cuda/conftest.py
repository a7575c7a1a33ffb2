import pytest
from mock_cuda import mock_cuda


@pytest.fixture
def gpus():
    """Two stand-in gpus; gives the counts of kernels and waits."""
    with mock_cuda(gpus=2) as counts:
        yield counts

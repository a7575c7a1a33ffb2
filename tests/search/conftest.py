import pytest
import torch

import riemb


@pytest.fixture(scope="session")
def words(topic_words):
    """Word vectors that lie near their topic's axis."""
    names = [word for own in topic_words.values() for word in own]
    noise = torch.randn(len(names), 16, generator=torch.Generator().manual_seed(0))
    return riemb.Model.from_vectors(names, torch.eye(16)[:3].repeat_interleave(8, 0) + noise / 8)

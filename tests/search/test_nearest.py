import torch
from torch.testing import assert_close

from riemb.geometry import Grassmann, ManifoldEmbedding, PrincipalAngles
from riemb.ranking import nearest


def test_blocks_give_what_a_full_sort_gives(monkeypatch):
    monkeypatch.setattr(nearest, "_BLOCK_ENTRIES", 60)
    monkeypatch.setattr(nearest, "_BLOCK_QUERIES", 4)
    table, allowed = ManifoldEmbedding.random(Grassmann(6, 2), 50).points, torch.arange(50) % 3 > 0
    scores, rows = nearest.top_scores(PrincipalAngles().pairwise, table[:9], table, 7, allowed)
    full = (table[:9, None].mT @ table).norm(dim=(2, 3)) * allowed
    assert torch.equal(rows, full.argsort(descending=True)[:, :7])
    assert_close(scores, full.gather(1, rows))

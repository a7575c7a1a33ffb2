import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from riemb.geometry import Euclidean, Grassmann, Rotation, Spectahedron, Sphere
from riemb.training.merging import Merger
from riemb.training.processes import Processes


def merged(manifold, start, moved):
    """Each rank's table after merging, with threads for processes."""
    barrier, shared = threading.Barrier(len(moved), timeout=30), {}

    class ThreadProcesses(Processes):
        def add_up(self, tensor):
            shared[self.index] = tensor.clone()
            barrier.wait()
            tensor.copy_(sum(shared[rank] for rank in range(self.size)))
            barrier.wait()
            return tensor

    def work(rank):
        points = start.clone()
        merger = Merger([(points, manifold)], ThreadProcesses(rank, len(moved)))
        points.copy_(moved[rank])
        merger.merge()
        return points

    with ThreadPoolExecutor(len(moved)) as pool:
        return list(pool.map(work, range(len(moved))))


@pytest.mark.parametrize(
    "manifold", [Sphere(9), Grassmann(9, 3), Spectahedron(9, 2), Rotation(10)], ids=str
)
def test_a_rare_row_is_not_diluted_and_every_row_stays_on_the_manifold(manifold):
    start = manifold.projx(3 * torch.randn(4, manifold.dim * manifold.rank))
    moved = [start.clone() for _ in range(3)]
    for rank, table in enumerate(moved):
        rows = [0, 1] if rank == 2 else [0]
        table[rows] = manifold.projx(start[rows] + torch.randn_like(start[rows]) / 3)
    first, *others = merged(manifold, start, moved)
    assert all(torch.equal(first, other) for other in others)
    assert_close(first[1], moved[2][1])
    assert torch.equal(first[2:], start[2:])
    assert not torch.allclose(first[0], start[0])
    manifold.assert_check_point_on_manifold(first)


def test_orthogonal_moves_add_up_equal_moves_count_once_and_opposite_moves_cancel():
    moves = torch.tensor([[[1.0, 0], [1, 2], [1, 1]], [[0, 3], [1, 2], [-1, -1]]])
    result, _ = merged(Euclidean(2), torch.zeros(3, 2), list(moves))
    assert result.tolist() == [[1, 3], [1, 2], [0, 0]]

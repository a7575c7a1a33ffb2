from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from riemb.engines.recipe import Role, TableSpec
from riemb.geometry import Euclidean, Grassmann, Rotation, Spectahedron, Sphere
from riemb.sampling.batches import Batch
from riemb.training import merging
from riemb.training.compiled_rows import CompiledRows
from riemb.training.processes import Processes
from riemb.training.row_operations import RowOperations
from riemb.training.workers import Team


@pytest.fixture(autouse=True, params=[RowOperations, CompiledRows])
def _either_operations(request, monkeypatch):
    monkeypatch.setattr(request.param, "block_floats", 1)
    monkeypatch.setattr(merging, "_operations", lambda _: request.param())


def merged(manifold, start, moved, touched):
    """Each worker's table after merging."""
    words, tables = Role("words"), [start.clone() for _ in moved]
    specs = [TableSpec("words", "words", manifold)]
    recipe = SimpleNamespace(tables=specs, candidates=words, window=words, document=None)
    problem = SimpleNamespace(recipe=recipe, device=start.device)
    engines = [
        SimpleNamespace(problem=problem, live_tables={"words": (table, manifold)}.copy)
        for table in tables
    ]
    workers = [SimpleNamespace(engine=engine) for engine in engines]
    merger = merging.Merger(Team(workers, len(moved), 0, Processes()))
    for at, rows in enumerate(map(torch.tensor, touched)):
        tables[at].copy_(moved[at])
        merger.note(at, Batch(rows, rows, rows, rows, rows[:, None]))
    merger.merge([merger.moves(at) for at in range(len(moved))], lambda *a: list(map(*a)))
    return tables


@pytest.mark.parametrize(
    "manifold", [Sphere(9), Grassmann(9, 3), Spectahedron(9, 2), Rotation(10)], ids=str
)
def test_a_rare_row_is_not_diluted_and_every_row_stays_on_the_manifold(manifold):
    start = manifold.projx(3 * torch.randn(6, manifold.dim * manifold.rank))
    moved, touched = [start.clone() for _ in range(3)], [[0], [0], [0, 3]]
    for table, rows in zip(moved, touched, strict=True):
        table[rows] = manifold.projx(start[rows] + torch.randn_like(start[rows]) / 3)
    first, *others = merged(manifold, start, moved, touched)
    assert all(torch.equal(first, other) for other in others)
    assert_close(first[3], moved[2][3])
    assert torch.equal(first[[1, 2, 4, 5]], start[[1, 2, 4, 5]])
    assert not torch.allclose(first[0], start[0])
    manifold.assert_check_point_on_manifold(first)


def test_orthogonal_moves_add_up_equal_moves_count_once_and_opposite_moves_cancel():
    moves = torch.tensor([[[1.0, 0], [1, 2], [1, 1]], [[0, 3], [1, 2], [-1, -1]]])
    result, _ = merged(Euclidean(2), torch.zeros(3, 2), list(moves), [[0, 1, 2]] * 2)
    assert_close(result, torch.tensor([[1.0, 3], [1, 2], [0, 0]]))

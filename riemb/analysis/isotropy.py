"""How evenly word vectors fill their space, and all-but-the-top (Mu and Viswanath, 2018).

The isotropy measure is min Z(c) / max Z(c) with Z(c) = Σ exp(cᵀv) over the words. It is
approximated over the eigenvectors c of VᵀV, with both signs.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.store.imported import run_of_vectors
from riemb.store.run import Run

_BLOCK_ENTRIES = 1 << 22


def isotropy(vectors: Run | Tensor | np.ndarray) -> dict[str, float]:
    """`isotropy`, from 0 to 1, `mean_norm`, `norm_of_mean`, and `variance_1` to `variance_3`."""
    vectors = _matrix(vectors)
    mean, variances, _ = principal_components(vectors)
    _, axes = torch.linalg.eigh(_second_moment(vectors, torch.zeros_like(mean)))
    both = torch.cat([axes, -axes], 1)
    logs = torch.stack([(block @ both).logsumexp(0) for block in _blocks(vectors)]).logsumexp(0)
    shares = (variances / variances.sum()).tolist()
    return {
        "isotropy": float((logs.min() - logs.max()).exp()),
        "mean_norm": sum(float(block.norm(dim=1).sum()) for block in _blocks(vectors))
        / len(vectors),
        "norm_of_mean": float(mean.norm()),
        **{f"variance_{number}": share for number, share in enumerate(shares[:3], 1)},
    }


def all_but_the_top(vectors: Run | Tensor | np.ndarray, components: int | None = None) -> Any:
    """Remove the mean and the strongest components: by default about d / 100, and at least one.

    A model gives a new one of Euclidean word vectors alone.
    """
    matrix = _matrix(vectors)
    count = count_components(components, *matrix.shape)
    mean, _, directions = principal_components(matrix)
    result = remove_top(matrix, mean, directions[:count])
    if isinstance(vectors, Run):
        return vectors.of(run_of_vectors(vectors.vocabulary, result, vectors.tokenizer))
    return result if isinstance(vectors, Tensor) else result.numpy()


def _matrix(vectors: Any) -> Tensor:
    if isinstance(vectors, Run):
        return vectors.vectors
    matrix = (
        vectors.detach() if isinstance(vectors, Tensor) else torch.from_numpy(np.array(vectors))
    )
    if matrix.ndim != 2 or matrix.numel() == 0 or not matrix.isfinite().all():
        raise InputError(
            f"expected a (words, d) array of finite numbers, got shape {tuple(matrix.shape)}"
        )
    return matrix if matrix.is_floating_point() else matrix.double()


class Components(NamedTuple):
    """The principal components of centred vectors, strongest first, in float64."""

    mean: Tensor  # (d,)
    variances: Tensor  # (d,)
    directions: Tensor  # (d, d), one to a row


def principal_components(vectors: Tensor) -> Components:
    mean = torch.stack([block.sum(0) for block in _blocks(vectors)]).sum(0) / len(vectors)
    variances, directions = torch.linalg.eigh(_second_moment(vectors, mean))
    return Components(mean, variances.flip(0).clamp_min(0), directions.flip(1).T)


def count_components(asked: int | None, words: int, dim: int) -> int:
    """How many to remove: by default about d / 100, and at least one."""
    count = max(1, round(dim / 100)) if asked is None else asked
    if not 0 <= count < min(dim, words - 1):
        raise InputError(
            f"components must be between 0 and {min(dim, words - 1) - 1} for {words} vectors of "
            f"{dim} dimensions, or nothing would be left; got {count}"
        )
    return count


def remove_top(vectors: Tensor, mean: Tensor, directions: Tensor) -> Tensor:
    """ṽ − Σ (uᵀṽ) u over the `(count, d)` directions u, where ṽ = v − mean."""
    result = torch.empty_like(vectors, memory_format=torch.contiguous_format)
    for target, block in zip(result.split(_rows(vectors)), _blocks(vectors), strict=True):
        centred = block - mean
        target.copy_(centred - (centred @ directions.T) @ directions)
    return result


def _second_moment(vectors: Tensor, origin: Tensor) -> Tensor:
    total = origin.new_zeros(len(origin), len(origin))
    for block in _blocks(vectors):
        total.addmm_((block - origin).T, block - origin)
    return total / len(vectors)


def _rows(vectors: Tensor) -> int:
    return max(1, _BLOCK_ENTRIES // vectors.shape[1])


def _blocks(vectors: Tensor) -> Iterator[Tensor]:
    return (block.double() for block in vectors.split(_rows(vectors)))

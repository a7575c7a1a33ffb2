"""`riemb.isotropy` and `riemb.all_but_the_top`, for a model or a plain `(words, d)` array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.queries.isotropy import count_components, measure, principal_components, remove_top

if TYPE_CHECKING:
    from riemb.model import Model

Vectors = TypeVar("Vectors", "Model", Tensor, np.ndarray)


def isotropy(vectors: Model | Tensor | np.ndarray) -> dict[str, float]:
    """`isotropy`, from 0 to 1, `mean_norm`, `norm_of_mean`, and `variance_1` to `variance_3`."""
    return measure(_matrix(vectors))


def all_but_the_top(vectors: Vectors, components: int | None = None) -> Vectors:
    """Remove the mean and the strongest components: by default about d / 100, and at least one.

    A model gives a new one of Euclidean word vectors alone.
    """
    matrix = _matrix(vectors)
    count = count_components(components, *matrix.shape)
    mean, _, directions = principal_components(matrix)
    result = remove_top(matrix, mean, directions[:count])
    return _like(vectors, result)


def _like(vectors: Any, matrix: Tensor) -> Any:
    if isinstance(vectors, torch.nn.Module):
        model: Any = vectors
        return model.from_vectors(model.vocabulary, matrix, model.tokenizer)
    return matrix if isinstance(vectors, Tensor) else matrix.numpy()


def _matrix(vectors: Any) -> Tensor:
    if isinstance(vectors, torch.nn.Module):
        return cast(Tensor, vectors.vectors)
    matrix = (
        vectors.detach() if isinstance(vectors, Tensor) else torch.from_numpy(np.array(vectors))
    )
    if matrix.ndim != 2 or matrix.numel() == 0 or not matrix.isfinite().all():
        raise InputError(
            f"expected a (words, d) array of finite numbers, got shape {tuple(matrix.shape)}"
        )
    return matrix if matrix.is_floating_point() else matrix.double()

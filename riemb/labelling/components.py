"""The principal components of texts' features, which clusters and maps work in."""

from typing import NamedTuple

import torch
from torch import Tensor

from riemb.labelling.linear import Features, Kernel

_ROUNDS, _SPARE = 6, 20


class Components(NamedTuple):
    coordinates: Tensor  # (texts, components), the strongest first
    dual: Tensor  # (texts, components): each axis as a sum of the texts' features
    kernel: Kernel

    def weights(self, directions: Tensor) -> Tensor:
        """For `Features.times`, to give a text's products with `(m, components)` points."""
        dual = self.dual[:, : directions.shape[1]] @ directions.T
        weights = torch.cat(self.kernel.weights(dual, torch.ones(())))
        weights[-1] -= self.kernel.features.times(weights).mean(0)
        return weights


def principal_components(features: Features, count: int, seed: int) -> Components:
    """By subspace iteration on the centred kernel. There may be fewer than `count`."""
    kernel, size = Kernel(features), len(features.dense)

    def times(dual: Tensor) -> Tensor:
        image = kernel.times(dual - dual.mean(0), torch.ones(()))
        return image - image.mean(0)

    generator = torch.Generator().manual_seed(seed)
    basis = torch.randn(size, min(size, count + _SPARE), generator=generator)
    for _ in range(_ROUNDS):
        basis = torch.linalg.qr(times(basis)).Q
    values, turns = (part.flip(-1) for part in torch.linalg.eigh(basis.T @ times(basis)))
    kept = max(1, min(count, int((values > 1e-5 * max(1, float(values[0]))).sum())))
    dual = basis @ turns[:, :kept] / values[:kept].clamp_min(1e-9).sqrt()
    dual -= dual.mean(0)
    return Components(times(dual), dual, kernel)

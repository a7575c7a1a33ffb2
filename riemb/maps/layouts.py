"""Places points in the plane or in the disc, from their distances alone.

Only a sample is laid out. Each other point goes beside its nearest points of that sample.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from riemb.text.passes import sample_rows

# From two lists of rows to the matrix of their distances.
Distances = Callable[[Tensor, Tensor], Tensor]

_MOST_LAID_OUT, _LEAST_FOR_TSNE, _BLOCK_ROWS = 4000, 10, 256
_NEIGHBOURS, _REACH, _JITTER = 5, 0.04, 0.004
_USUAL_RADIUS, _SHARPNESS = 0.93, 2.0


def in_the_plane(distances: Distances, count: int, seed: int) -> np.ndarray:
    """t-SNE, or for a few points classical multidimensional scaling."""
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import KernelCenterer
    from sklearn.utils.extmath import randomized_svd

    sample, among = _sample(distances, count, seed)
    if among.max() < 1e-3:
        return np.zeros((count, 2))
    products = KernelCenterer().fit_transform(-(among**2) / 2)
    left, values, _ = randomized_svd(products, 2, random_state=0)
    places = left * values**0.5
    if len(sample) >= _LEAST_FOR_TSNE:
        perplexity, start = min(30, len(sample) / 4), places / places[:, 0].std() * 1e-4
        options = {"perplexity": perplexity, "max_iter": 500, "angle": 0.7, "init": start}
        places = TSNE(metric="precomputed", random_state=seed, **options).fit_transform(among)
    places -= (places.max(0) + places.min(0)) / 2
    return _with_the_rest(distances, count, sample, places / max(places.max(), 1e-9), seed)


def in_the_disc(distances: Distances, count: int, seed: int) -> np.ndarray:
    """A radius grows with the distance from the most central point.

    Points whose ways from that centre part late get near angles, as the leaves of a tree do.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    sample, among = _sample(distances, count, seed)
    depths = distances(torch.arange(count), sample[[among.sum(1).argmin()]]).cpu()[:, 0]

    # The Gromov product is the length of the way from the centre that two points share.
    own = depths[sample].numpy()
    gaps = squareform((among - own[:, None] - own) / 2 + own.max(), checks=False).clip(0)
    order = leaves_list(linkage(gaps, "average")) if len(gaps) else np.zeros(1)
    angles = 2 * np.pi * order.argsort() / len(order)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    # A point faces the middle of those that share its way, so a parent lies above its children.
    parts = []
    for rows in torch.arange(count).split(_BLOCK_ROWS):
        shared = (depths[rows, None] + depths[sample] - distances(rows, sample).cpu()) / 2
        parts.append((_SHARPNESS * shared).softmax(1).numpy() @ circle)
    directions = np.concatenate(parts)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # At their true radii, nearly all points would lie on the edge.
    scale = np.arctanh(_USUAL_RADIUS) / max(np.quantile(own, 0.9), 1e-9)
    return directions * np.tanh(scale * depths.numpy())[:, None]


def _sample(distances: Distances, count: int, seed: int) -> tuple[Tensor, np.ndarray]:
    sample = torch.tensor(sample_rows(count, _MOST_LAID_OUT, seed))
    among = torch.cat([distances(rows, sample).cpu() for rows in sample.split(_BLOCK_ROWS)])
    return sample, ((among + among.T) / 2).fill_diagonal_(0).float().numpy()


def _with_the_rest(
    distances: Distances, count: int, sample: Tensor, known: np.ndarray, seed: int
) -> np.ndarray:
    places, draw = np.zeros((count, 2)), np.random.default_rng(seed)
    places[sample.numpy()] = known
    rest = np.setdiff1d(np.arange(count), sample.numpy())
    for start in range(0, len(rest), _BLOCK_ROWS):
        rows = rest[start : start + _BLOCK_ROWS]
        gaps = distances(torch.from_numpy(rows), sample)
        near = known[gaps.topk(min(_NEIGHBOURS, len(sample)), largest=False)[1].cpu().numpy()]
        # A neighbour that lies elsewhere on the map would pull the point into empty space.
        weights = np.exp(-np.linalg.norm(near - near[:, :1], axis=2, keepdims=True) / _REACH)
        places[rows] = (weights * near).sum(1) / weights.sum(1)
        places[rows] += draw.normal(0, _JITTER, (len(rows), 2))
    return places

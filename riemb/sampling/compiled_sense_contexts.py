"""The products Wᵀc of `sense_contexts.py` in one compiled pass, for the numba engine."""

from functools import partial
from typing import Any

import numpy as np

from riemb.runtime.compiling import compiled


@partial(compiled, fastmath={"contract", "reassoc"})
def write_fits(
    tokens: Any,
    texts: Any,
    places: Any,
    senses: Any,
    contexts: Any,
    mean: Any,
    nearness: Any,
    total: Any,
    out: Any,
) -> None:
    reach, dim = len(nearness) // 2, np.uint64(len(mean))
    for use, at in enumerate(places):
        word, shares = np.uint64(tokens[at]), np.float32(0)
        for i in range(dim):
            total[i] = 0
        for other in range(max(0, at - reach), min(len(tokens), at + reach + 1)):
            row, share = np.uint64(tokens[other]), nearness[other - at + reach]
            if texts[other] == texts[at] and row != word:
                shares += share
                for i in range(dim):
                    total[i] += share * contexts[row, i]
        for k in range(out.shape[1]):
            fit = np.float32(0)
            for i in range(dim):
                fit += senses[word, k, i] * (total[i] - shares * mean[i])
            out[use, k] = fit

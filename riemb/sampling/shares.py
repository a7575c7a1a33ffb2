"""Divides documents, or parts of them, among workers."""

import numpy as np


def deal(lengths: np.ndarray, workers: int) -> np.ndarray:
    """Each item's worker. They are dealt longest first, back and forth.

    So every worker gets about as many items and tokens, from all over the corpus.
    """
    turns = np.arange(workers, dtype=np.int32)
    owners = np.empty(len(lengths), np.int32)
    owners[np.argsort(-lengths, kind="stable")] = np.resize(np.r_[turns, turns[::-1]], len(lengths))
    return owners

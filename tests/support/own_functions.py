"""Similarities and losses as a user would write them, and the cases that the engines' tests add."""

import torch

from riemb.geometry import Similarity, Sphere


class SoftMaximum(Similarity):
    def of_gram(self, gram):
        return torch.logsumexp(10 * gram.square(), (-2, -1)) / 10


class Globe(Sphere):
    name = "globe"


class Cubic(Similarity):
    """Not homogeneous, which the one-pass step on vectors must allow for."""

    def of_gram(self, gram):
        return torch.tanh(gram + gram**3).sum((-2, -1))


class LogNorm(Similarity):
    """Infinite at zero, which is what a fused kernel's unused lanes hold."""

    def of_gram(self, gram):
        return gram.square().sum((-2, -1)).log() / 4


def softmax_loss(positive, negatives):
    return torch.cat([positive[None], negatives]).mul(5).logsumexp(0) - 5 * positive


def squares(positive, negatives):
    """A sum of terms whose slopes have either sign, and in which a negative can push alone."""
    return torch.relu(0.1 - positive) ** 2 + negatives.square().sum()


def mean_hinge(positive, negatives):
    """It depends on how many negatives count, and has no value for none."""
    return torch.relu(0.2 - positive + negatives).mean()


OWN_CASES = [
    {
        "model": "grassmann",
        "dim": 20,
        "r1": 2,
        "similarity": SoftMaximum,
        "objective": softmax_loss,
    },
    {"model": "jose", "dim": 20, "similarity": Cubic, "objective": squares},
    {"model": "long_matrix", "dim": 9, "r1": 2, "r2": 3, "similarity": LogNorm},
    {"model": "jose", "dim": 9, "objective": mean_hinge, "optimizer": "adam"},
]

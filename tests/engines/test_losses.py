import math

import pytest
import torch

from riemb.engines.losses import HINGE, LOGISTIC, OwnLoss

# Three pairs with two negatives each, of which two, one and none count.
POSITIVE = torch.tensor([0.5, 0.1, 0.2])
NEGATIVES = torch.tensor([[0.4, 0.0], [9.0, 0.3], [9.0, 9.0]])
COUNTED = torch.tensor([[True, True], [False, True], [False, False]])


def losses(loss, margin=0.0):
    return loss.of_pairs(margin, POSITIVE, NEGATIVES, COUNTED).tolist()


def test_hinge_by_hand():
    assert losses(HINGE, 0.2) == pytest.approx([0.1 + 0, 0.4, 0])


def test_logistic_by_hand():
    wrong = [[-0.5, 0.4, 0.0], [-0.1, 0.3], [-0.2]]
    assert losses(LOGISTIC) == pytest.approx(
        [sum(math.log1p(math.exp(s)) for s in w) for w in wrong]
    )


@pytest.mark.parametrize(
    ("objective", "wanted"),
    [
        (lambda p, n: p + n.square().sum(), [0.66, 0.19, 0.2]),
        (lambda p, n: n.mean() - p, [-0.3, 0.2, 0]),
        (lambda p, n: n.max() - p, [-0.1, 0.2, 0]),
    ],
)
def test_a_users_loss_sees_only_the_negatives_that_count(objective, wanted):
    assert losses(OwnLoss.of("own", objective, 2)) == pytest.approx(wanted)

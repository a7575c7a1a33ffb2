import math

import pytest
import torch

from riemb.training.objectives import Objective

# One centre word with two negatives; three window places, of which the last is empty.
WINDOW = torch.tensor([[[0.5, 0.1, 0.0], [0.4, 0.3, 9.0], [0.0, 0.0, 9.0]]])
DOCUMENT = torch.tensor([[[0.2], [0.0], [0.3]]])
PRESENT = torch.tensor([[True, True, False]])
BOTH = torch.tensor([[True, True]])


def test_hinge_by_hand():
    totals = Objective.named("hinge", 0.2, 0.3)(WINDOW, DOCUMENT, PRESENT, BOTH)
    assert totals.tolist() == pytest.approx([(0.1 + 0.4 + 0 + 0.1) + (0.1 + 0.4), 5, 6])


def test_joint_hinge_by_hand():
    totals = Objective.named("joint_hinge", 0.2, 0)(WINDOW, DOCUMENT, PRESENT, BOTH)
    assert totals.tolist() == pytest.approx([0 + 0.2 + 0 + 0.2, 2, 4])


def test_logistic_by_hand():
    totals = Objective.named("logistic", 0, 0)(WINDOW, DOCUMENT, PRESENT, BOTH)
    right, wrong = [0.5, 0.1, 0.2], [0.4, 0.3, 0, 0, 0, 0.3]
    loss = sum(math.log(1 + math.exp(score)) for score in [-s for s in right] + wrong)
    assert totals.tolist() == pytest.approx([loss, 2, 6])


def test_a_negative_equal_to_the_centre_word_is_skipped():
    totals = Objective.named("hinge", 0.2, 0)(WINDOW, None, PRESENT, torch.tensor([[False, True]]))
    assert totals.tolist() == pytest.approx([0.1, 1, 2])

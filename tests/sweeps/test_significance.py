"""Simulated sweeps, whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import riemb
from riemb.sweeps import resampling
from riemb.sweeps.significance import Observed, against


def winner(tmp_path, scores, resampled=None):
    """The r2 that a report of `(cells, seeds)` scores calls the best, or None."""
    lines = []
    for (cell, seed), score in np.ndenumerate(scores):
        line = {"swept": ["model.r2", "seed"], "settings": {"model.r2": cell, "seed": seed}}
        line["metrics"] = {"sentiment": {"accuracy": score}}
        if resampled is not None:
            line["resampled"] = {"sentiment": resampled[cell][seed]}
        lines.append(json.dumps(line))
    Path(tmp_path, "runs.jsonl").write_text("\n".join(lines))
    verdict = riemb.report(tmp_path / "runs.jsonl").notes[0]
    return int(verdict[-2]) if verdict.startswith("The best") else None


@pytest.mark.parametrize(
    ("cells", "seeds", "spreads"), [(2, 3, 1), (6, 3, 1), (4, 2, 1), (4, 3, [1, 1, 1, 8])]
)
def test_cells_that_differ_only_by_their_seeds_seldom_have_a_winner(
    tmp_path, cells, seeds, spreads
):
    draw = np.random.default_rng(0)
    sweeps = draw.normal(0, 0.01, (100, cells, seeds)) * np.reshape(spreads, (-1, 1))
    assert sum(winner(tmp_path, 0.7 + scores) is not None for scores in sweeps) <= 10


@pytest.mark.parametrize(("seeds", "least"), [(3, 25), (5, 45)])
def test_a_lead_of_three_deviations_is_found(tmp_path, seeds, least):
    sweeps = np.random.default_rng(0).normal(0.7, 0.01, (50, 6, seeds))
    sweeps[:, 4] += 0.03
    winners = [winner(tmp_path, scores) for scores in sweeps]
    assert winners.count(4) >= least
    assert set(winners) <= {4, None}


def test_a_lead_that_rests_on_a_few_test_items_is_a_tie(tmp_path):
    def sweep(items, lead):
        scores, resampled = np.zeros((2, 3)), [[], []]
        for cell, seed in np.ndindex(2, 3):
            right = np.arange(items) < items // 2 + cell * lead
            predictions = {"statistics": {"accuracy": "accuracy"}, "items": list(range(items))}
            predictions |= {"truth": ["a"] * items, "predicted": np.where(right, "a", "b").tolist()}
            scores[cell, seed] = right.mean()
            resampled[cell].append(resampling.resampled_scores([predictions]))
        return scores, resampled

    assert winner(tmp_path, *sweep(40, 2)) is None
    assert winner(tmp_path, sweep(40, 2)[0]) == 1  # by the seeds alone
    assert winner(tmp_path, *sweep(800, 40)) == 1


def test_two_cells_get_students_tests_and_more_get_holms_correction():
    first, second, third = np.array([[0.5, 0.62, 0.7], [0.61, 0.7, 0.84], [0.6, 0.6, 0.6]])
    cells = [Observed([0, 1, 2], scores, None) for scores in (first, second, third)]
    paired = stats.ttest_rel(second, first)
    found = against(0, cells[:2])[1]
    assert found.p_value == pytest.approx(paired.pvalue)
    assert found.mean + found.margin == pytest.approx(paired.confidence_interval().high)
    unpaired = against(0, [cells[0], cells[1]._replace(seeds=[3, 4, 5])])[1]
    assert unpaired.p_value == pytest.approx(stats.ttest_ind(second, first).pvalue)
    assert against(0, cells)[1].p_value == pytest.approx(2 * paired.pvalue)


def test_a_bootstrap_sample_scores_as_its_repeated_items_do():
    draw, items = np.random.default_rng(0), list(range(4080, 4130))
    truth, predicted = draw.integers(0, 6, (2, 50))

    def first_sample(statistic, truth, predicted):
        own = {"statistics": {"m": statistic}, "items": items, "truth": truth}
        return resampling.resampled_scores([own | {"predicted": predicted}])["m"][0]

    counts = [resampling._block(item // 4096)[item % 4096, 0] for item in items]
    repeated = truth.repeat(counts), predicted.repeat(counts)
    for average in "macro", "micro":
        found = first_sample(f"{average}_f1", list(map(str, truth)), list(map(str, predicted)))
        assert found == pytest.approx(f1_score(*repeated, average=average), abs=1e-4)
    found = first_sample("spearman", truth, predicted)
    assert found == pytest.approx(stats.spearmanr(*repeated).statistic, abs=1e-4)
    assert first_sample("mean", [], predicted) == pytest.approx(repeated[1].mean(), abs=1e-4)

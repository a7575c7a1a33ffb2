"""Accuracy on analogy questions, by section, among the commonest words."""

import math
from pathlib import Path

import torch

from riemb.datasets.word_files import read_analogies
from riemb.evaluation.word_task import WordTask
from riemb.model import Model
from riemb.queries.analogy import solve_analogies

DATA_SETS = {"google": "analogy/questions-words.txt"}

# As in word2vec's own evaluation: questions and answers come from this many words.
COMMON_WORDS = 30_000


def score(model: Model, path: Path) -> dict[str, dict[str, float]]:
    counts = {}
    for section, questions in read_analogies(path).items():
        found = ([model.find(word) for word in question] for question in questions)
        known = [rows for rows in found if all(r is not None and r < COMMON_WORDS for r in rows)]
        rows = torch.tensor(known, dtype=torch.int64, device=model.words.weight.device).view(-1, 4)
        _, answers = solve_analogies(model.words, rows[:, :3], 1, COMMON_WORDS)
        counts[section] = int((answers[:, 0] == rows[:, 3]).sum()), len(known), len(questions)
    overall = tuple(map(sum, zip(*counts.values(), strict=True)))
    return {
        name: {
            "accuracy": right / covered if covered else math.nan,
            "covered": covered,
            "total": total,
        }
        for name, (right, covered, total) in {
            **(counts if len(counts) > 1 else {}),
            "": overall,
        }.items()
    }


TASK = WordTask(DATA_SETS, score)

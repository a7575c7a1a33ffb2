"""Accuracy on analogy questions, by section, among the most frequent words, in any letter case."""

import math
from pathlib import Path

import torch

from riemb.analysis.analogy import solve_analogies
from riemb.config.settings import TaskSettings
from riemb.datasets.word_files import read_analogies
from riemb.evaluation.word_task import WordTask
from riemb.geometry import ManifoldEmbedding
from riemb.model import Model
from riemb.text.tokenizer import fold_spelling

DATA_SETS = {"google": "analogy/questions-words.txt"}

# As in word2vec's own evaluation: questions and answers come from this many words.
COMMON_WORDS = 30_000
_MOST_SPELLINGS = 10


def score(model: Model, path: Path, options: TaskSettings) -> dict[str, dict[str, float]]:
    common = sorted(model.vocabulary.most_frequent_first()[:COMMON_WORDS])
    words = model.vocabulary.words
    table = ManifoldEmbedding(model.geometry.words, model.words.points[common])
    counts, spellings = {}, [fold_spelling(words[row]) for row in common]
    places: dict[int | None, int] = {row: place for place, row in enumerate(common)}
    for section, questions in read_analogies(path).items():
        found = ([places.get(model.find(word)) for word in question] for question in questions)
        known = [rows for rows in found if None not in rows]
        rows = torch.tensor(known, dtype=torch.int64, device=model.device).view(-1, 4)
        _, answers = solve_analogies(table, rows[:, :3], _MOST_SPELLINGS)
        right = 0
        for question, best in zip(known, answers.tolist(), strict=True):
            *given, wanted = (spellings[row or 0] for row in question)
            # Another spelling of a given word is no more an answer than that word itself.
            right += wanted == next((spellings[r] for r in best if spellings[r] not in given), None)
        counts[section] = right, len(known), len(questions)
    overall = tuple(map(sum, zip(*counts.values(), strict=True)))
    sections = {**(counts if len(counts) > 1 else {}), "": overall}
    return {
        name: {"accuracy": right / known if known else math.nan, "covered": known, "total": total}
        for name, (right, known, total) in sections.items()
    }


TASK = WordTask(DATA_SETS, score)

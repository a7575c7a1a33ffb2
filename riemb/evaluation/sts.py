"""Semantic textual similarity: Pearson's correlation with people's scores for sentence pairs.

Every pair counts. A sentence with no known word has similarity 0 to everything.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from riemb.analysis.sentence_encoder import SentenceEncoder
from riemb.config.settings import TaskSettings
from riemb.datasets.corpora import STS_FILES
from riemb.datasets.downloads import find_data_file
from riemb.datasets.publishers import STS_YEARS, sts_files
from riemb.datasets.sentence_pairs import SentencePair, read_benchmark, read_own, read_semeval
from riemb.errors import InputError
from riemb.evaluation.document_task import DocumentTask
from riemb.evaluation.spaces import Documents, PointSpace, Space
from riemb.evaluation.task import Request, Scores, Task, available
from riemb.io.lines import plain_name
from riemb.model import Model

BENCHMARK = "sts_benchmark"
_YEARS = {f"sts{year % 100}": year for year in STS_YEARS}
DATA_SETS = [BENCHMARK, *_YEARS]


class SentenceSimilarity(Task):
    """Scores a model's own documents if they are the benchmark's, and else encodes the pairs."""

    options = ("encoder", "rank", "score_column")
    has_baselines = True

    def __init__(self) -> None:
        self._of_documents = DocumentTask("sts", score_documents, needs_labels=False)

    def runs_unasked(self, model: Model) -> bool:
        return was_trained_on_benchmark(model)

    def files(self, model: Model, request: Request) -> list[Path]:
        if request.file is not None:
            return [request.file]
        if _uses_documents(model, request):
            request = request._replace(data=BENCHMARK)
        return [path for own in available(request, DATA_SETS, _set_files).values() for path in own]

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        if _uses_documents(model, request):
            return self._of_documents.scores(model, request._replace(data=None))
        if request.file is not None:
            groups = {"": list(read_file(request.file, request.options.score_column))}
        else:
            groups = available(request, DATA_SETS, lambda name: list(read_sets(name)))
        results = {
            name: score_encoder(model, pairs, request.options)
            for sets in groups.values()
            for name, pairs in sets
        }
        if groups.keys() >= _YEARS.keys():
            yearly = [scores for name, scores in results.items() if not name.startswith(BENCHMARK)]
            results["sts12-16/mean"] = {
                "pearson": statistics.fmean(scores["pearson"] for scores in yearly),
                **{key: sum(scores[key] for scores in yearly) for key in ("covered", "total")},
            }
        return results

    def stored_scores(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        if _uses_documents(model, request):
            return self._of_documents.stored_scores(model, request._replace(data=None))
        return super().stored_scores(model, request)


def _uses_documents(model: Model, request: Request) -> bool:
    is_benchmark = request.data in (None, BENCHMARK) and request.file is None
    wants_them = request.options.encoder in ("auto", "documents")
    return is_benchmark and wants_them and was_trained_on_benchmark(model)


def was_trained_on_benchmark(model: Model) -> bool:
    return model.documents is not None and model.data.name == BENCHMARK and not model.data.path


def score_documents(documents: Documents, options: TaskSettings) -> Scores:
    """For documents that are the STS Benchmark's sentences, in which pair i is 2i and 2i + 1."""
    scores = {}
    for split in "dev", "test":
        pairs = list(read_benchmark(find_data_file(STS_FILES[split])))
        rows = [row for row, own in enumerate(documents.annotations.splits or []) if own == split]
        if len(rows) != 2 * len(pairs):
            raise InputError(f"the model's documents are not the sentences of {STS_FILES[split]}")
        scores[split] = _correlate(documents.space, torch.tensor(rows), documents.lengths, pairs)[0]
    return scores


def _set_files(name: str) -> list[Path]:
    if name == BENCHMARK:
        return [find_data_file(STS_FILES[split]) for split in ("dev", "test")]
    return [find_data_file(file) for pair in sts_files(_YEARS[name]).values() for file in pair]


def read_sets(name: str) -> Iterator[tuple[str, list[SentencePair]]]:
    if name == BENCHMARK:
        for split in "dev", "test":
            yield f"{name}/{split}", list(read_benchmark(find_data_file(STS_FILES[split])))
    else:
        for part, files in sts_files(_YEARS[name]).items():
            yield f"{name}/{part}", list(read_semeval(*map(find_data_file, files)))


def read_file(path: Path, score_column: str | None) -> Iterator[tuple[str, list[SentencePair]]]:
    yield plain_name(path).stem, read_own(path, score_column)


def score_encoder(model: Model, pairs: Sequence[SentencePair], options: TaskSettings) -> Scores:
    """`covered` counts the pairs with a known word on both sides."""
    texts = [sentence for pair in pairs for sentence in pair[1:]]
    method, geometry = options.encoder, model.geometry
    if method == "auto":
        method = "subspace" if geometry.words.has_vectors or model.documents is None else "embed"
    if method == "documents":
        raise InputError(f"encoder=documents scores {BENCHMARK} for a model trained on it")
    if method == "embed":
        points = model.embed(texts, threads=torch.get_num_threads())
        space = PointSpace(geometry.documents or geometry.words, geometry.of_documents, points)
    else:
        encoder = SentenceEncoder(model, method, options.rank).fit(texts)
        space = PointSpace(encoder.manifold, encoder.manifold.similarities[0](), encoder(texts))
    value, covered = _correlate(space, torch.arange(len(texts)), model.bags(texts).lengths, pairs)
    return {"pearson": value, "covered": covered, "total": len(pairs)}


def _correlate(
    space: Space, rows: torch.Tensor, lengths: np.ndarray, pairs: Sequence[SentencePair]
) -> tuple[float, int]:
    first, second = rows[::2], rows[1::2]
    known = (lengths[first.numpy()] > 0) & (lengths[second.numpy()] > 0)
    found = np.where(known, space.paired(first, second).cpu().numpy(), 0)
    wanted = [pair.score for pair in pairs]
    if min(len(set(found)), len(set(wanted))) < 2:
        return math.nan, int(known.sum())
    return float(np.corrcoef(found, wanted)[0, 1]), int(known.sum())

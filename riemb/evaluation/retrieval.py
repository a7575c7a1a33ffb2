"""Search, scored as trec_eval scores it: nDCG@10, recall@100, and MRR over the first hundred.

Means are over every judged query, so one that finds nothing counts as 0. The baseline is BM25 on
the model's own tokens, and on their stems. An index also has its exact words' score alone, which is
BM25 over the same passages. One over an encoder has its vectors too, alone and beside that score.
"""

import logging
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from riemb.config.settings import TaskSettings
from riemb.datasets.judgments import (
    COLLECTIONS,
    Benchmark,
    Judgments,
    folder_benchmark,
    named_benchmark,
    read_judgments,
)
from riemb.datasets.query_files import read_query_file
from riemb.datasets.trec_runs import read_run
from riemb.errors import InputError
from riemb.evaluation.task import ItemScores, Predictions, Request, Scores, Task, available
from riemb.io.lines import as_path, plain_name
from riemb.model import Model
from riemb.ranking.queries import Text
from riemb.ranking.runs import best_documents
from riemb.ranking.scores import Ranked
from riemb.ranking.trec import Ranking, by_id, with_ids
from riemb.search.index import Index
from riemb.search.searchers import Search, Searcher, searcher_of, self_matches
from riemb.store.data_paths import recall_path
from riemb.text.bm25 import Bm25
from riemb.text.documents import FileOptions, read_documents
from riemb.text.labels import plain_split

logger = logging.getLogger(__name__)

_TOP, _DEPTH = 10, 100
# The share of the judged queries that a file may lack, while it has others, and still be theirs.
_MOST_LACKING = 0.1
# From query texts to each one's so many best documents.
_Scorer = Callable[[list[Text], int], list[Ranked]]


def measures(ranking: Ranking, grades: dict[str, float]) -> Scores:
    """The gain is the grade itself, and a document is relevant if that is above 0."""
    gains = [max(grades.get(document, 0), 0) for document, _ in ranking[:_DEPTH]]
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    return {
        "ndcg@10": _discounted(gains) / _discounted(ideal) if ideal else 0.0,
        "recall@100": sum(gain > 0 for gain in gains) / len(ideal) if ideal else 0.0,
        "mrr": next((1 / rank for rank, gain in enumerate(gains, 1) if gain > 0), 0.0),
    }


def _discounted(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:_TOP], 1))


class Retrieval(Task):
    options = ("method", "split", "skip_own_id", "number_queries")
    has_baselines = True

    def runs_unasked(self, model: Model) -> bool:
        return model.documents is not None and _own_collection(model) is not None

    def scores(self, model: Model, request: Request) -> dict[str, Scores]:
        name, benchmark = _find_benchmark(model, request)
        found = _score(model, request, benchmark, _splits(benchmark, request.options.split))
        return {"/".join(filter(None, (name, *key))): scores for key, scores in found}

    def files(self, model: Model, request: Request) -> list[Path]:
        benchmark = _find_benchmark(model, request)[1]
        return [benchmark.queries, *benchmark.judgments.values()]

    def stored_scores(self, model: Model, request: Request) -> Iterator[tuple[str, Scores]]:
        """A run stores the split that was asked for, or else the test split, and any validation."""
        benchmark = _find_benchmark(model, request)[1]
        main = max(
            _splits(benchmark, request.options.split), key=lambda name: plain_split(name) == "test"
        )
        others = [s for s in benchmark.judgments if plain_split(s) == "validation" and s != main]
        for (split, system), scores in _score(model, request, benchmark, [main, *others[:1]]):
            if split == main or not system:
                suffix = system if split == main else "validation"
                yield "/".join(filter(None, ("retrieval", suffix))), scores


def _own_collection(model: Model | Index) -> str | None:
    return model.data.name if model.data.name in COLLECTIONS and not model.data.path else None


def _find_benchmark(model: Model | Index, request: Request) -> tuple[str, Benchmark]:
    options, own_path = request.options, recall_path(model.data)
    if options.queries or options.judgments:
        if not (options.queries and options.judgments) or request.data or request.file:
            raise InputError("give both queries=FILE and judgments=FILE, or else data or data.path")
        judgments = as_path(options.judgments)
        return plain_name(judgments).stem, Benchmark(
            as_path(options.queries), {"": judgments}, None
        )
    if name := request.data or (request.file is None and _own_collection(model)):
        found = available(request._replace(data=name), list(COLLECTIONS), named_benchmark)
        return name, found[name]
    if request.file is None and not (own_path and as_path(own_path).is_dir()):
        raise InputError(
            f"retrieval needs queries and judgments: data={' or '.join(COLLECTIONS)}, data.path "
            "with a folder in BEIR's layout, or queries=FILE and judgments=FILE"
        )
    folder = request.file or as_path(own_path or "")
    return folder.resolve().name, folder_benchmark(folder)


def _splits(benchmark: Benchmark, wanted: str | None) -> list[str]:
    if wanted is not None and wanted not in benchmark.judgments:
        raise InputError(f"there are judgments for {list(benchmark.judgments)}, not for {wanted!r}")
    return [wanted] if wanted else list(benchmark.judgments)


def _score(
    model: Model | Index, request: Request, benchmark: Benchmark, splits: list[str]
) -> Iterator[tuple[tuple[str, str], Scores]]:
    """By split and system; the model itself is the system ""."""
    searcher = searcher_of(model)
    if model.document_ids is None or None in model.document_ids:
        raise InputError(
            "judgments name documents by id, and this model's lack theirs; train or index "
            "them again, and name the column of ids with data.id_column"
        )
    options, ids = request.options, [str(name) for name in model.document_ids]
    texts = read_query_file(benchmark.queries, request.reading, options.number_queries)
    judged = {split: read_judgments(benchmark.judgments[split]) for split in splits}
    for split, judgments in judged.items():
        check_names(judgments, set(texts), set(ids), str(benchmark.judgments[split]))

    systems: dict[str, _Scorer] = {"": partial(_ranked, searcher, options.method)}
    systems |= _baselines(model, searcher, benchmark, ids) if options.baselines else {}
    for split, judgments in judged.items():
        queries = {name: texts.get(name, "") for name in judgments}
        skipped = self_matches(searcher, queries, options.skip_own_id)
        for system, scorer in systems.items():
            pairs = zip(scorer([*queries.values()], _DEPTH + bool(skipped)), queries, strict=True)
            ordered = (
                by_id(ranked, ids, _DEPTH, name if name in skipped else None)
                for ranked, name in pairs
            )
            yield (split, system), _means([with_ids(one, ids) for one in ordered], judgments)


def _ranked(searcher: Searcher, method: str | None, texts: list[Text], k: int) -> list[Ranked]:
    return [ranked for _, ranked in searcher.rankings(texts, Search(k, method))]


def _means(rankings: Iterable[Ranking], judgments: Judgments) -> Scores:
    each = list(map(measures, rankings, judgments.values()))
    values = {key: [one[key] for one in each] for key in each[0]}
    items = list(range(len(each)))
    predictions = (Predictions({key: "mean"}, items, [], own) for key, own in values.items())
    return ItemScores({key: statistics.fmean(own) for key, own in values.items()}, *predictions)


def score_run(options: TaskSettings, data: str | None, folder: Path | None) -> dict[str, Scores]:
    """The scores of anyone's TREC run."""
    path = as_path(options.run or "")
    if options.judgments and not (data or folder):
        files = {"": as_path(options.judgments)}
    elif (data in COLLECTIONS or folder) and not options.judgments:
        benchmark = folder_benchmark(folder) if folder else named_benchmark(data or "")
        files = {split: benchmark.judgments[split] for split in _splits(benchmark, options.split)}
    else:
        raise InputError("a run needs its judgments; give them as judgments=FILE")
    run, found = read_run(path), {}
    for split, file in files.items():
        judgments = read_judgments(file)
        if lacking := judgments.keys() - run.keys():
            if len(lacking) == len(judgments):
                continue
            logger.warning("%s lacks %d queries of %s, which score 0", path, len(lacking), file)
        name = "/".join(filter(None, (plain_name(path).stem, split)))
        found[name] = _means((run.get(query, []) for query in judgments), judgments)
    if not found:
        raise InputError(f"none of the queries of {path}, such as {min(run)!r}, has a judgment")
    return found


def check_names(
    judgments: Judgments, queries: set[str], documents: set[str], origin: str, fate: str = ""
) -> None:
    """`fate` says what becomes of the missing ones, if they are not scored."""
    lacking, unjudged = judgments.keys() - queries, queries - judgments.keys()
    if len(lacking) > _MOST_LACKING * len(judgments) and unjudged:
        could_be_places = all(name.isdecimal() and int(name) <= len(queries) for name in judgments)
        advice = "; if it counts them from 1, set number_queries=true"
        raise InputError(
            f"{origin} has other query ids than the file of queries: it has {min(lacking)!r} "
            f"and {len(lacking) - 1} more that the file lacks, and the file has {min(unjudged)!r}"
            + (advice if could_be_places else "")
        )
    judged = {document for grades in judgments.values() for document in grades}
    for kind, named, there, in_a_score in (
        ("documents", judged, documents, "they stay in the ideal ranking"),
        ("queries", set(judgments), queries, "they score 0"),
    ):
        missing = sorted(named - there)
        if len(missing) == len(named):
            advice = "; train on that collection, or index it" if kind == "documents" else ""
            raise InputError(
                f"none of the {kind} that {origin} names is here, such as {missing[0]!r}{advice}"
            )
        if missing:
            logger.warning(
                "%d of the %d %s that %s names are not here, such as %r; %s",
                *(len(missing), len(named), kind, origin, missing[0], fate or in_a_score),
            )


def _baselines(
    model: Model | Index, searcher: Searcher, benchmark: Benchmark, ids: list[str]
) -> dict[str, _Scorer]:
    """BM25 over the model's documents, whose texts come from the benchmark if it has them all."""
    documents = read_documents(benchmark.corpus, FileOptions()) if benchmark.corpus else ()
    known = {document.id: document.text for document in documents}
    texts = [known[name] for name in ids] if known.keys() >= set(ids) else searcher.texts()

    def scorer(stemmer: str | None) -> _Scorer:
        tokenizer = replace(model.tokenizer, stemmer=stemmer)

        def tokens(text: str | Sequence[str]) -> Sequence[str]:
            return tokenizer.tokens_of(text, ())

        bm25 = Bm25(map(tokens, texts))

        def score(queries: list[Text], k: int) -> list[Ranked]:
            found = (bm25.scores(tokens(query)) for query in queries)
            return [best_documents(np.where(own > 0, own, -np.inf), k) for own in found]

        return score

    stemmer = model.tokenizer.stemmer
    systems = {"bm25": scorer(stemmer), "bm25_stemmed": scorer(stemmer or "english")}
    for name, method in searcher.baselines().items():
        systems[name] = partial(_ranked, searcher, method)
    return systems

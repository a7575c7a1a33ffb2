"""`riemb.finetune`: mines batches, trains, and keeps the checkpoint that searches best."""

import hashlib
import json
import logging
import os
import random
import shutil
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from riemb import api
from riemb.config.inputs import input_settings
from riemb.config.settings import InputSettings
from riemb.encoders.transformer import Encoder, as_encoder, with_precision
from riemb.errors import InputError
from riemb.evaluation.retrieval import measures
from riemb.finetuning import trainer
from riemb.finetuning.folder import WORK, check_output, publish
from riemb.finetuning.mining import Batch, Miner
from riemb.finetuning.pairs import Pairs, PathLike, judged_pairs, listed_pairs, table_pairs
from riemb.io.safe_files import written_aside
from riemb.runtime.devices import find_device, using_threads
from riemb.search.index import Index
from riemb.sentence_transformers import DensityLoss

logger = logging.getLogger(__name__)

# Validation searches the held-out documents among at most so many others.
_MOST_SEARCHED = 10_000
_LEAST_BATCHES, _MOST_EPOCHS = 100, 4


def finetune(
    encoder: Encoder | PathLike,
    pairs: PathLike | InputSettings | Iterable[tuple[str, str]],
    output: PathLike,
    *,
    queries: PathLike | None = None,
    judgments: PathLike | None = None,
    question_column: str | None = None,
    epochs: int | None = None,
    batch_size: int = 24,
    lr: float = 1e-4,
    layers: int | None = None,
    density_weight: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = True,
    **reading: Any,
) -> dict[int, float]:
    """Tune an encoder for an index, and write a folder that `encoder=` takes.

    `pairs` is a corpus with `queries` and `judgments`, a table of questions and answers, or a list
    of those. `reading` holds the `data.` keys. A batch has about `batch_size` passages. Only the
    upper `layers` learn, by default half of them. `density_weight=0` tunes the mean vector alone.

    It gives the nDCG@10 of the held-out queries by training step, from 0. The folder has the best.
    """
    if (queries is None) != (judgments is None):
        raise InputError("a corpus needs both its queries and their judgments")
    counts = [count for count in (epochs, layers) if count is not None]
    if batch_size <= 1 or lr <= 0 or any(count <= 0 for count in counts):
        raise InputError("epochs, layers and lr must be above 0, and batch_size above 1")
    if (where := find_device(device)).index:
        raise InputError("fine-tuning uses the first GPU that CUDA_VISIBLE_DEVICES lists")
    folder = Path(output).expanduser()
    check_output(folder, overwrite)
    if isinstance(pairs, str | os.PathLike):
        pairs = input_settings(pairs, reading)
    if not isinstance(pairs, InputSettings):
        found = listed_pairs(pairs, seed)
    elif queries is not None and judgments is not None:
        found = judged_pairs(pairs, queries, judgments, seed)
    else:
        found = table_pairs(pairs, question_column, seed)

    plan = trainer.arguments(folder / WORK, where, lr, seed, progress)
    # Mining and validation encode in the training's precision. They take about half of a run.
    first = with_precision(as_encoder(encoder, plan.device), plan.bf16)
    if Path(first.name).expanduser().resolve() == folder.resolve():
        raise InputError(f"{folder} is the encoder itself; choose another output")
    settings = {"epochs": epochs, "batch_size": batch_size, "lr": lr, "layers": layers}
    settings |= {"density_weight": density_weight, "seed": seed}
    identity = repr((first.record(), settings, plan.world_size, found))
    work = folder / WORK / hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    plan.output_dir = str(work)
    indexing = {"threads": threads, "progress": progress, "device": str(plan.device)}
    with using_threads(threads):
        with plan.main_process_first(local=False):
            if not (work / "scores.json").exists():
                _prepare(work, first, found, settings, indexing)
        model = first.trainable()
        trainer.free_upper_layers(model, layers)
        loss = DensityLoss(model, api.load(work / "index"), density_weight=density_weight)

        def check(step: int) -> None:
            loss.save(work / f"step-{step}")
            tuned = with_precision(Encoder(work / f"step-{step}", device=plan.device), plan.bf16)
            _record(work, step, _validation_score(_searched(tuned, found, indexing), found))

        if plan.process_index == 0 and not list(work.glob("checkpoint-*")):
            loss.save(work / "step-0")
        batches = [Batch(*one) for one in json.loads((work / "batches.json").read_text())]
        trainer.train(loss, first, batches, plan, check)
        plan.distributed_state.wait_for_everyone()
        scores = _scores(work)
        plan.distributed_state.wait_for_everyone()
    if plan.process_index == 0:
        best = max(scores, key=scores.__getitem__)
        if best == 0:
            logger.warning(
                "Training did not help the held-out queries, so the weights are unchanged"
            )
        settings |= {"training_queries": len(found.training), "held_out": len(found.validation)}
        publish(work / f"step-{best}", folder, first, settings, scores)
        shutil.rmtree(folder / WORK)
    return scores


def _prepare(
    work: Path, encoder: Encoder, pairs: Pairs, settings: dict[str, Any], indexing: dict[str, Any]
) -> None:
    """Index the documents, mine the batches, and score the untrained encoder."""
    logger.info(
        "Training on %s queries; %s are held out, with the %s documents that answer them",
        *(f"{len(part):,}" for part in (pairs.training, pairs.validation, pairs.held)),
    )
    index = _index(encoder, pairs, range(len(pairs.documents)), indexing)
    miner = Miner(index, pairs, settings["batch_size"], settings["seed"])
    batches = list(miner.epoch())
    if not batches:
        raise InputError("every document that answers a query is a copy of a held-out one")
    epochs = settings["epochs"] or min(_MOST_EPOCHS, -(-_LEAST_BATCHES // len(batches)))
    for _ in range(1, epochs):
        batches += miner.epoch()
    texts = list({text for batch in batches for text in (*batch.queries, *batch.passages)})
    if longer := sum(len(ids) > (encoder.window or 0) for ids in encoder.token_ids(texts)):
        logger.info(
            "%s texts are too long for the encoder's window of %d tokens. They are encoded in "
            "parts, as an index encodes them",
            *(f"{longer:,}", encoder.window),
        )
    is_whole = len(pairs.documents) <= _MOST_SEARCHED + len(pairs.held)
    score = _validation_score(index if is_whole else _searched(encoder, pairs, indexing), pairs)
    index.save(work / "index", overwrite=True)
    index.close()
    (work / "batches.json").write_text(json.dumps(batches))
    _record(work, 0, score)


def _index(encoder: Encoder, pairs: Pairs, rows: Iterable[int], indexing: dict[str, Any]) -> Index:
    ids = sorted(rows)
    return api.index(encoder, [pairs.documents[row] for row in ids], ids=ids, **indexing)


def _searched(encoder: Encoder, pairs: Pairs, indexing: dict[str, Any]) -> Index:
    others = sorted(set(range(len(pairs.documents))) - pairs.held)
    sample = random.Random(0).sample(others, min(len(others), _MOST_SEARCHED))
    return _index(encoder, pairs, [*pairs.held, *sample], indexing)


def _validation_score(index: Index, pairs: Pairs) -> float:
    ids, scores = index.document_ids or [], []
    hits = index.search_many([query.text for query in pairs.validation], 10)
    for query, own in zip(pairs.validation, hits, strict=True):
        grades = {str(row): grade for row, grade in query.grades.items()}
        scores.append(measures([(str(ids[row]), s) for row, s in own], grades)["ndcg@10"])
    return statistics.fmean(scores)


def _scores(work: Path) -> dict[int, float]:
    path = work / "scores.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _record(work: Path, step: int, score: float) -> None:
    logger.info("Step %d: the held-out queries have an nDCG@10 of %.4f", step, score)
    with written_aside(work / "scores.json") as draft:
        draft.write_text(json.dumps(sorted((_scores(work) | {step: score}).items())))

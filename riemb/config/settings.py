"""Every training setting, with its default, its check and its help in one place.

The files in `configs/` lay each model's tuned values over these defaults.
"""

import math
from collections.abc import Iterator
from dataclasses import Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io.settings import FileSettings, Rule, between, one_of, option, setting, stored_only

_PACKAGE = Path(__file__).resolve().parents[1]
# An installed riemb holds its configs. In a clone they lie beside it, and `python -m riemb` finds
# the clone's package first.
CONFIG_FOLDER = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"

_POSITIVE: Rule = "a positive number", lambda value: 0 < value < math.inf
_FRACTION: Rule = "between 0 and 1", lambda value: 0 <= value <= 1
_SHARE: Rule = "at least 0 and below 1", lambda value: 0 <= value < 1
_NOT_BLANK: Rule = "more than blanks", lambda value: bool(value.strip())


def _own_or_one_of(*choices: str) -> Rule:
    wording = f"one of {', '.join(choices)}, or your own function's import path"
    return wording, lambda value: value in choices or "." in value


@dataclass
class _Path:
    path: str | None = option(None, "your own file or folder, in place of data=", _NOT_BLANK)


@dataclass
class ReadingSettings(FileSettings, _Path):
    """The corpus's fingerprint stands for all of these in a run's identity."""


@dataclass
class InputSettings(ReadingSettings):
    name: str = option("docstrings", "a named data set; chosen with data=NAME")


@dataclass
class StoredInput(InputSettings):
    """Texts that a run has read."""

    texts_hash: str | None = None  # older runs have none


@dataclass
class DataSettings(InputSettings):
    tokenizer: str = setting(
        "auto", "words, characters, terms, bigrams, whitespace, or a function's import path"
    )
    lowercase: bool | None = setting(
        None, "lower-case the text; null: true, but not for whitespace or your own tokenizer"
    )
    min_count: int = setting(5, "words with fewer occurrences are left out", between(1))
    casing: str | None = setting(None, "turkish lower-cases I to ı", one_of("turkish"))
    stemmer: str | None = setting(None, "a language to stem, such as english")
    fold_spellings: bool = stored_only(True)  # ligatures, full-width letters and İ become plain
    closure: bool = setting(True, "edges: they are a hierarchy, so train on all ancestors")
    undirected: bool = setting(False, "edges: they have no direction, and no closure")
    hold_out: float = setting(0.0, "edges: the share of pairs to hide, for link_prediction", _SHARE)


@dataclass
class ManifoldSettings:
    name: str = setting("sphere", "chosen with manifold=NAME")
    _target_: str | None = option(None, "a class of geoopt's, such as geoopt.Lorentz, or your own")
    arguments: dict[str, Any] | None = option(  # noqa: RUF009
        None, "that class's arguments; manifold.c=0.5 sets the one named c"
    )


@dataclass
class ModelSettings:
    name: str = option("jose", "chosen with model=NAME")
    family: str | None = setting(None, "the import path of a family of your own")
    dim: int | None = setting(100, "d, the dimension of the embeddings", between(1, 65_536))
    matrix_size: int | None = setting(
        None, "the size n of spd and rotation matrices, in place of dim", between(2, 360)
    )
    r1: int = setting(1, "the rank of a word: its matrix is d × r1", between(1, 4096))
    r2: int = setting(1, "the rank of a document: its matrix is d × r2", between(1, 4096))
    with_documents: bool = setting(True, "whether documents are trained as well as words")
    similarity: str | None = setting(
        None, "a name, or your own class's import path; null: the manifold's default"
    )
    objective: str = setting(
        "hinge",
        "the loss",
        _own_or_one_of("hinge", "joint_hinge", "logistic", "weighted_squares", "edge_softmax"),
    )
    margin: float | None = setting(None, "the hinge's margin; null: relative_margin", _POSITIVE)
    document_margin: float | None = setting(
        None, "the document hinge's margin; null: relative_document_margin", _POSITIVE
    )
    relative_margin: float = option(
        0.15, "the margin as a fraction of the largest similarity", _POSITIVE
    )
    relative_document_margin: float = option(0.15, "the same for the document margin", _POSITIVE)
    score_scale: float = setting(1.0, "edge_softmax: the factor on its scores", _POSITIVE)
    negatives_from: str = setting(
        "words", "the table of centre words and negatives", one_of("words", "contexts")
    )
    densities: bool = setting(
        False, "train vectors, and then make each document a density of rank r2"
    )
    whitening: float = setting(
        0.0, "for densities: how strongly the word vectors are whitened", _FRACTION
    )
    pooled: bool = setting(False, "score the window's mean, as CBOW does")
    x_max: float = setting(10.0, "weighted_squares: the count that gets full weight", _POSITIVE)
    sum_tables: bool = setting(False, "save the sum or midpoint of each word's two vectors")
    split_count: int = setting(
        100, "senses: a word with fewer occurrences has one sense", between(1)
    )
    subwords: bool = setting(False, "make words of their character n-grams")
    buckets: int | None = setting(
        None, "hash buckets for the n-grams; null: 8 for each word", between(1, 2**30)
    )


@dataclass
class OptimizerSettings:
    name: str = setting(
        "sgd", "chosen with optimizer=NAME", one_of("sgd", "adam", "adagrad", "rmsprop")
    )
    lr: float = setting(0.04, "the initial learning rate; it decays linearly", _POSITIVE)
    # Whether the user replaced the model's manifold, and left its learning rate as it was.
    lr_is_borrowed: bool = stored_only(False)
    max_gradient_norm: float = setting(12.0, "gradient clipping, for each row", _POSITIVE)
    lr_after_sphere: float | None = setting(
        None, "the learning rate after the epochs on the sphere; null: it follows lr", _POSITIVE
    )
    fitting_lr: float | None = option(
        None, "the learning rate for embedding new texts; null: it follows lr", _POSITIVE
    )


@dataclass
class TrainSettings:
    epochs: int | None = setting(
        None, "passes over the corpus; null: more for a smaller corpus", between(1)
    )
    sphere_epochs: int | None = setting(
        None, "how many of the epochs are spent on the sphere; null: sphere_share", between(0)
    )
    sphere_share: float | None = option(
        None, "the same as a share of the epochs; null: by manifold", _SHARE
    )
    added_columns: str | None = setting(
        None,
        "the columns that a sphere's vector gains; null: by manifold",
        one_of("shifted", "random"),
    )
    column_length: float | None = setting(
        None, "the length of an added column of a covariance; null: by manifold", _POSITIVE
    )
    fitting_epochs: int | None = option(
        None, "passes for embedding a new text; null: train.epochs", between(1)
    )
    window: int = setting(5, "the farthest context word on each side", between(1, 1000))
    negatives: int = setting(2, "negative samples for each centre word", between(1, 1000))
    hard_negatives: float | None = setting(
        None,
        "edges: the share of negatives that are relatives; null: 0.8, or 0 with held-out edges",
        _FRACTION,
    )
    subsample: float = setting(1e-3, "subsample words more frequent than this; 0: off", _FRACTION)
    shuffle: bool = setting(True, "visit documents in a fresh random order each epoch")
    batch_size: int | None = setting(
        None, "centre words in a batch of the torch and triton engines; null: by device", between(1)
    )
    threads: int | None = option(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )
    workers: int | None = setting(
        None,
        "split the run among this many workers, which makes it reproducible",
        between(1, 65_536),
    )
    merge_tokens: int | None = option(
        None, "tokens that a worker trains between merges; null: by engine and corpus", between(1)
    )
    checkpoint_seconds: float = option(600.0, "seconds between checkpoints", _POSITIVE)
    evaluate_every: int | None = option(None, "score the model every N epochs", between(1))
    evaluate_sphere: bool = option(False, "score the model after its epochs on the sphere")
    tensorboard: bool = option(False, "write curves and settings to OUTPUT/tensorboard")
    callbacks: str | None = option(
        None, "import paths of functions f(model, record) to call after each epoch", _NOT_BLANK
    )


@dataclass
class TaskSettings:
    name: str = option("auto", "chosen with task=NAME")
    repeats: int | None = option(
        None, "seeds of a clustering (null: 3), or random splits (null: 1)", between(1)
    )
    gamma: float = option(0.001, "spectral clustering's exp(-gamma dist^2)", _POSITIVE)
    kernel: str = option(
        "auto",
        "the SVM's kernel; auto is projection on the Grassmannian",
        one_of("auto", "projection", "own"),
    )
    penalty: float = option(1.0, "the SVM's C", _POSITIVE)
    encoder: str = option(
        "auto",
        "how sts turns sentences into points",
        one_of("auto", "documents", "embed", "subspace", "average", "sif"),
    )
    rank: int = option(4, "the rank of a sentence's subspace", between(1))
    baselines: bool = option(False, "also score TF-IDF, averages and SIF, or BM25")
    validation: float = option(
        0.0,
        "the fraction of the training split to validate on, if the data has no such split",
        _SHARE,
    )
    score_column: str | None = option(
        None, "the name or number of the score's column in a file of pairs"
    )
    method: str | None = option(
        None, "how retrieval searches; null: hybrid for densities", one_of("words", "fit", "hybrid")
    )
    run: str | None = option(None, "a TREC run for retrieval to score, in place of a model")
    queries: str | None = option(None, "retrieval's file of queries")
    judgments: str | None = option(None, "retrieval's file of judgments")
    split: str | None = option(None, "the split of retrieval's judgments to score; null: all")
    skip_own_id: bool | None = option(
        None, "drop a hit that has the query's id; null: only if it also has its text"
    )
    nodes: int = option(2000, "the most children whose edges are scored", between(1))
    number_queries: bool = option(False, "number the queries from 1, in order")


@dataclass
class Settings:
    data: DataSettings = field(default_factory=DataSettings)
    manifold: ManifoldSettings = field(default_factory=ManifoldSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    task: TaskSettings = field(default_factory=TaskSettings)
    engine: str = option(
        "auto",
        "auto takes the fastest that supports the model",
        one_of("auto", "numba", "triton", "torch"),
    )
    device: str = option("auto", "cpu, cuda, cuda:N or auto")
    seed: int = setting(
        0, "the random seed of the initialization, the sampler and the split", between(0, 2**32 - 1)
    )
    output: str | None = option(None, "the run folder; null: runs/DATA-MODEL-HASH", _NOT_BLANK)
    overwrite: bool = option(False, "replace a run that is already there")
    warm_start: str | None = option(
        None, "a run folder whose words are trained further", _NOT_BLANK
    )
    triangular: bool = option(False, "in a sweep, skip the cells with r1 > r2")
    select: str | None = option(
        None, "in a sweep, the default of riemb report's select", _NOT_BLANK
    )
    evaluate: bool = option(
        True, "score the model after training, if the data has labels or queries"
    )


def trains_on_edges(model: ModelSettings) -> bool:
    return model.objective == "edge_softmax"


def from_stored(stored: dict[str, Any], schema: Any = Settings) -> Any:
    """Settings from a run folder. One that is newer than the folder has its default."""
    settings = schema()
    for name in stored.keys() & vars(settings).keys():
        default = getattr(settings, name)
        value = from_stored(stored[name], type(default)) if is_dataclass(default) else stored[name]
        setattr(settings, name, value)
    return settings


def convert(settings: Any, schema: Any) -> Any:
    """Settings of this schema, with the values that they share with the given ones."""
    return from_stored(vars(settings), schema)


def walk(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    """Each setting's dotted key, value and field."""
    for entry in fields(settings):
        value = getattr(settings, entry.name)
        if is_dataclass(value):
            yield from walk(value, f"{prefix}{entry.name}.")
        elif not entry.metadata.get("stored_only"):
            yield prefix + entry.name, value, entry


def check(settings: Any) -> None:
    """Raise a ValueError for the first value that breaks its rule."""
    for key, value, entry in walk(settings):
        rule = entry.metadata["rule"]
        if value is not None and rule is not None and not rule[1](value):
            raise InputError(f"{key} must be {rule[0]}, got {value!r}")

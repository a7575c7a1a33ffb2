"""Every training setting, with its default, its check and its help in one place.

The files in `configs/` lay each model's tuned values over these defaults.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from riemb.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# An installed riemb holds its configs. In a clone they lie beside it, and `python -m riemb` finds
# the clone's package first.
CONFIG_FOLDER = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"

FILE_FORMATS = ("lines", "table", "json", "parquet", "fasttext", "wiki", "trec", "smart")

# (what a value must be, the test)
Rule = tuple[str, Callable[[Any], bool]]

_POSITIVE: Rule = "a positive number", lambda value: 0 < value < math.inf
_FRACTION: Rule = "between 0 and 1", lambda value: 0 <= value <= 1
_SHARE: Rule = "at least 0 and below 1", lambda value: 0 <= value < 1
_NOT_BLANK: Rule = "more than blanks", lambda value: bool(value.strip())


def between(low: int, high: float = math.inf) -> Rule:
    wording = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    return wording, lambda value: low <= value <= high


def one_of(*choices: str) -> Rule:
    return f"one of {', '.join(choices)}", lambda value: value in choices


def _own_or_one_of(*choices: str) -> Rule:
    wording = f"one of {', '.join(choices)}, or your own function's import path"
    return wording, lambda value: value in choices or "." in value


def setting(default: Any, about: str, rule: Rule | None = None, *, shapes: bool = True) -> Any:
    """A field. `shapes` is false for a setting that is no part of a run's identity."""
    return field(default=default, metadata={"about": about, "rule": rule, "shapes": shapes})


@dataclass
class ReadingSettings:
    # The corpus's fingerprint stands for all of these in a run's identity.
    path: str | None = setting(
        None, "your own file or folder, in place of data=", _NOT_BLANK, shapes=False
    )
    format: str = setting(
        "auto",
        "how the file or folder is read",
        one_of("auto", *FILE_FORMATS, "files", "shards"),
        shapes=False,
    )
    encoding: str | None = setting(None, "null: UTF-8, or what a BOM says", shapes=False)
    separator: str | None = setting(
        None, "between a table's cells: tab, or a character", shapes=False
    )
    header: str | None = setting(None, "true, false, or the line of a table's header", shapes=False)
    quoted: bool | None = setting(None, "whether a table's cells may be in quotes", shapes=False)
    quote: str | None = setting(
        None, "the quotation marks of cells", one_of("double", "single"), shapes=False
    )
    sheet: str | None = setting(None, "a workbook's; null: the one with the texts", shapes=False)
    text_column: str | None = setting(
        None, "names or numbers, as title,abstract; null: title and text", shapes=False
    )
    label_column: str | None = setting(None, "null: the column named label", shapes=False)
    id_column: str | None = setting(None, "null: id, _id, doc_id or the like", shapes=False)
    split_column: str | None = setting(None, "null: the column named split", shapes=False)
    label_separator: str | None = setting(
        None, "what stands between the labels in a cell, such as ;", shapes=False
    )
    missing_label: str | None = setting(
        None, "one more mark for no label, such as unknown", shapes=False
    )
    exact_labels: bool = setting(
        False, "keep labels as typed: NA is a class, and letter case counts", shapes=False
    )
    beir: bool = setting(True, "false: read no title, and only id as the id", shapes=False)
    include: str | None = setting(None, "a folder's files to read, as *.md,*.txt", shapes=False)
    exclude: str | None = setting(None, "a folder's files to leave, as drafts/", shapes=False)


@dataclass
class InputSettings(ReadingSettings):
    name: str = setting("docstrings", "a named data set; chosen with data=NAME", shapes=False)


@dataclass
class DataSettings(InputSettings):
    tokenizer: str = setting(
        "auto", "words, bigrams, whitespace, or your own function's import path"
    )
    lowercase: bool | None = setting(None, "null: true for words and bigrams only")
    min_count: int = setting(5, "rarer words are left out", between(1))
    casing: str | None = setting(None, "turkish lower-cases I to ı", one_of("turkish"))
    stemmer: str | None = setting(None, "a language to stem, such as english")
    fold_spellings: bool = setting(
        True, "read ligatures, full-width letters and İ as plain letters", shapes=False
    )


@dataclass
class ManifoldSettings:
    name: str = setting("sphere", "chosen with manifold=NAME")
    _target_: str | None = setting(None, "the import path of a class of your own", shapes=False)


@dataclass
class ModelSettings:
    name: str = setting("jose", "chosen with model=NAME", shapes=False)
    dim: int | None = setting(100, "d, the rows of every matrix", between(1, 65_536))
    matrix_size: int | None = setting(
        None, "n, in place of dim for spd and rotation", between(2, 360)
    )
    r1: int = setting(1, "the columns of a word", between(1, 4096))
    r2: int = setting(1, "the columns of a document", between(1, 4096))
    with_documents: bool = setting(True, "whether documents are trained as well as words")
    similarity: str | None = setting(
        None, "null: the manifold's first; or your own class's import path"
    )
    objective: str = setting(
        "hinge", "the loss", _own_or_one_of("hinge", "joint_hinge", "logistic", "weighted_squares")
    )
    margin: float | None = setting(None, "the hinge's margin; null: relative_margin", _POSITIVE)
    document_margin: float | None = setting(
        None, "the document hinge's margin; null: relative_document_margin", _POSITIVE
    )
    relative_margin: float = setting(
        0.15, "the margin as a share of the largest similarity", _POSITIVE, shapes=False
    )
    relative_document_margin: float = setting(
        0.15, "the same for the document margin", _POSITIVE, shapes=False
    )
    negatives_from: str = setting(
        "words", "the table of centre words and negatives", one_of("words", "contexts")
    )
    densities: bool = setting(
        False, "train vectors, and then make each document a density of rank r2"
    )
    whitening: float = setting(
        0.0, "for densities: how far the words' directions are evened out", _FRACTION
    )
    pooled: bool = setting(False, "score the window's mean, as CBOW does")
    x_max: float = setting(10.0, "weighted_squares: the count that gets full weight", _POSITIVE)
    sum_tables: bool = setting(False, "save each word plus its context, or their midpoint")
    split_count: int = setting(100, "senses: a rarer word keeps one", between(1))
    subwords: bool = setting(False, "make words of their character n-grams")
    buckets: int | None = setting(
        None, "rows for the n-grams; null: by the vocabulary", between(1, 2**30)
    )


@dataclass
class OptimizerSettings:
    name: str = setting("sgd", "chosen with optimizer=NAME", one_of("sgd", "adam", "adagrad"))
    lr: float = setting(0.04, "the first learning rate; it falls linearly", _POSITIVE)
    max_gradient_norm: float = setting(12.0, "the cap on each row's gradient", _POSITIVE)
    lr_after_sphere: float | None = setting(
        None, "the first learning rate after the epochs on the sphere; null: lr / 6", _POSITIVE
    )


@dataclass
class TrainSettings:
    epochs: int | None = setting(None, "null: more for a smaller corpus", between(1))
    sphere_epochs: int | None = setting(
        None, "extra epochs on the sphere first; null: some of train.epochs, if needed", between(0)
    )
    window: int = setting(5, "the farthest context word on each side", between(1, 1000))
    negatives: int = setting(2, "negative words for each centre word", between(1, 1000))
    subsample: float = setting(1e-3, "thins out words more frequent than this; 0: off", _FRACTION)
    shuffle: bool = setting(True, "visit documents in a fresh random order each epoch")
    batch_size: int | None = setting(
        None, "centre words to a step of torch and triton; null: by device", between(1)
    )
    threads: int | None = setting(None, "null: every CPU allowed", between(1, 4096), shapes=False)
    merge_tokens: int = setting(
        1_000_000, "under torchrun, each process's tokens between merges", between(1), shapes=False
    )
    checkpoint_seconds: float = setting(600.0, "time between checkpoints", _POSITIVE, shapes=False)
    evaluate_every: int | None = setting(
        None, "score the run after every so many epochs", between(1), shapes=False
    )
    tensorboard: bool = setting(False, "write curves to OUTPUT/tensorboard", shapes=False)


@dataclass
class TaskSettings:
    name: str = setting("auto", "chosen with task=NAME", shapes=False)
    repeats: int | None = setting(
        None,
        "seeds of a clustering (null: 3), or random splits (null: 1)",
        between(1),
        shapes=False,
    )
    gamma: float = setting(
        0.001, "spectral clustering's exp(-gamma dist^2)", _POSITIVE, shapes=False
    )
    kernel: str = setting(
        "auto",
        "the SVM's; auto is projection on the Grassmannian",
        one_of("auto", "projection", "own"),
        shapes=False,
    )
    penalty: float = setting(1.0, "the SVM's C", _POSITIVE, shapes=False)
    encoder: str = setting(
        "auto",
        "how sts turns sentences into points",
        one_of("auto", "documents", "embed", "subspace", "average", "sif"),
        shapes=False,
    )
    rank: int = setting(4, "the rank of a sentence's subspace", between(1), shapes=False)
    baselines: bool = setting(False, "also score TF-IDF, averages and SIF, or BM25", shapes=False)
    validation: float = setting(
        0.0,
        "the share of the training split to validate on, if the data has no such split",
        _SHARE,
        shapes=False,
    )
    score_column: str | None = setting(None, "in a file of pairs: a name or a number", shapes=False)
    method: str = setting(
        "words", "how retrieval searches", one_of("words", "fit", "hybrid"), shapes=False
    )
    queries: str | None = setting(None, "retrieval's file of queries", shapes=False)
    judgments: str | None = setting(None, "retrieval's file of judgments", shapes=False)
    split: str | None = setting(None, "which of retrieval's judgments; null: all", shapes=False)
    skip_own_id: bool | None = setting(
        None, "drop a hit with the query's id; null: if it has its text too", shapes=False
    )
    number_queries: bool = setting(False, "number the queries from 1, in order", shapes=False)


@dataclass
class Settings:
    data: DataSettings = field(default_factory=DataSettings)
    manifold: ManifoldSettings = field(default_factory=ManifoldSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    task: TaskSettings = field(default_factory=TaskSettings)
    engine: str = setting(
        "auto",
        "auto takes the fastest that fits",
        one_of("auto", "numba", "triton", "torch"),
        shapes=False,
    )
    device: str = setting("auto", "cpu, cuda, cuda:N or auto", shapes=False)
    seed: int = setting(0, "seeds the tables, the sampler and the split", between(0, 2**32 - 1))
    output: str | None = setting(
        None, "the run folder; null: runs/DATA-MODEL-HASH", _NOT_BLANK, shapes=False
    )
    overwrite: bool = setting(False, "replace a run that is already there", shapes=False)
    warm_start: str | None = setting(
        None, "a run folder to go on training", _NOT_BLANK, shapes=False
    )
    triangular: bool = setting(False, "in a sweep, skip the cells with r1 > r2", shapes=False)
    evaluate: bool = setting(True, "end by scoring what the data allows", shapes=False)


def from_stored(stored: dict[str, Any], schema: Any = Settings) -> Any:
    """Settings from a run folder. One that is newer than the folder has its default."""
    settings = schema()
    for name in stored.keys() & vars(settings).keys():
        default = getattr(settings, name)
        value = from_stored(stored[name], type(default)) if is_dataclass(default) else stored[name]
        setattr(settings, name, value)
    return settings


def walk(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    """Each setting's dotted key, value and field."""
    for entry in fields(settings):
        value = getattr(settings, entry.name)
        if is_dataclass(value):
            yield from walk(value, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, value, entry


def check(settings: Any) -> None:
    """Raise a ValueError for the first value that breaks its rule."""
    for key, value, entry in walk(settings):
        rule = entry.metadata["rule"]
        if value is not None and rule is not None and not rule[1](value):
            raise InputError(f"{key} must be {rule[0]}, got {value!r}")


def identity(settings: Settings) -> dict[str, Any]:
    """The settings that shape a run's result."""
    return {key: value for key, value, entry in walk(settings) if entry.metadata["shapes"]}

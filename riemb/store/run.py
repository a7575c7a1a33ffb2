"""`Run`: the one record of a trained model. `riemb.Model` adds the queries to it."""

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn

from riemb.config.custom import CustomCode
from riemb.config.settings import Settings, StoredInput
from riemb.errors import InputError
from riemb.geometry import Geometry, ManifoldEmbedding
from riemb.geometry.flat import Flat
from riemb.runtime.public import __version__
from riemb.text import Tokenizer, Vocabulary
from riemb.text.annotations import Annotations
from riemb.text.bags import Bags, Texts

Value = TypeVar("Value")


def present_versions() -> dict[str, str | None]:
    return {"riemb": __version__, "torch": str(torch.__version__)}


@dataclass
class Provenance:
    """How a run came to be."""

    identity: dict[str, Any] | None = None  # None unless it is as training left it
    derived_from: str | None = None  # otherwise, what was done to make it
    inputs: list[StoredInput] = field(default_factory=list)  # its documents' texts, in order
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    log: list[dict[str, Any]] = field(default_factory=list)
    versions: dict[str, str | None] = field(default_factory=present_versions)

    def derived(self, how: str) -> "Provenance":
        """For changed tables, which must not pass for the trained ones or keep their scores."""
        inputs = [replace(data) for data in self.inputs]
        return Provenance(None, how, inputs, log=self.log)


class Run(nn.Module):
    """Tables of `(rows, d, r)` points, with all that is needed to read them.

    `statistics` are a family's other tensors. They stay on the CPU, and one whose name begins with
    `word_` has a row for each word.
    """

    words: ManifoldEmbedding
    contexts: ManifoldEmbedding | None
    documents: ManifoldEmbedding | None
    document_lengths: Tensor

    def __init__(
        self,
        geometry: Geometry,
        tokenizer: Tokenizer,
        vocabulary: Vocabulary,
        tables: Mapping[str, Tensor],
        document_lengths: Tensor | None = None,
        annotations: Annotations | None = None,
        statistics: Mapping[str, Tensor] | None = None,
        settings: Settings | None = None,
        provenance: Provenance | None = None,
        custom: CustomCode | None = None,
    ) -> None:
        super().__init__()
        self.geometry, self.tokenizer, self.vocabulary = geometry, tokenizer, vocabulary
        self.annotations, self.statistics = annotations or Annotations(), dict(statistics or {})
        self.settings, self.provenance = settings or Settings(), provenance or Provenance()
        self.custom = custom or CustomCode()
        self._cache: dict[Hashable, Any] = {}
        known = geometry.tables(0, 0)
        for name, points in (
            {"words": None, "contexts": None, "documents": None} | {**tables}
        ).items():
            if points is None:
                setattr(self, name, None)
            else:  # a family's own table holds plain matrices
                manifold = known[name][0] if name in known else Flat(*points.shape[1:])
                setattr(self, name, ManifoldEmbedding(manifold, points))
        lengths = torch.zeros(0).long() if document_lengths is None else document_lengths
        self.register_buffer("document_lengths", lengths.to(self.device), persistent=False)

    @classmethod
    def of(cls, run: "Run", **changes: Any) -> Self:
        return cls(**{name: getattr(run, name) for name in _FIELDS} | changes)

    def replace(self, **changes: Any) -> Self:
        """A run with these arguments of the constructor changed. It shares the other tables."""
        return self.of(self, **changes)

    def cached(self, name: str, make: Callable[[], Value]) -> Value:
        """What takes a pass over a table is made once for each device, and is never stored."""
        key = name, self.device
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps the gradients, the hooks and all else of a module."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self) | {"_cache": {}}, memo))
        return twin

    @property
    def device(self) -> torch.device:
        return self.words.weight.device

    @property
    def tables(self) -> dict[str, Tensor]:
        children = self.named_children()
        return {name: t.points for name, t in children if isinstance(t, ManifoldEmbedding)}

    @property
    def data(self) -> StoredInput:
        """How its first documents were read."""
        return next(iter(self.provenance.inputs), StoredInput(name="texts"))

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.provenance.metrics

    @property
    def log(self) -> list[dict[str, Any]]:
        return self.provenance.log

    @property
    def vectors(self) -> Tensor:
        """A copy of the words' signed `(words, d)` vectors. Subspaces and covariances have none."""
        return self.geometry.words.vectors(self.words.points).clone()

    @property
    def document_ids(self) -> list[str | None] | None:
        return self.annotations.ids

    @property
    def document_labels(self) -> list[Any] | None:
        """Each is a string or, in data with several labels, a list; or None."""
        return self.annotations.labels

    @property
    def document_splits(self) -> list[str | None] | None:
        return self.annotations.splits

    def find(self, word: str) -> int | None:
        """A word's row: as it is, as the tokenizer would spell or stem it, or in lower case."""
        row = self.vocabulary.find(word, self.tokenizer.normalize)
        if row is None and self.tokenizer.stemmer:
            return self.vocabulary.get(self.tokenizer.stems([self.tokenizer.normalize(word)])[0])
        return row

    def row(self, word: str) -> int:
        """The same, but a KeyError suggests near spellings where `find` gives None."""
        row = self.find(word)
        return self.vocabulary[word] if row is None else row

    @property
    def find_token(self) -> Callable[[str], int | None]:
        """Gives a token's row. Imported words may be spelt otherwise than the tokenizer's."""
        if self.contexts is not None:
            return self.vocabulary.get
        return partial(self.vocabulary.find, normalize=self.tokenizer.normalize)

    def bags(self, texts: Texts) -> Bags:
        """The rows of the known words of texts or token lists: `tokens`, `offsets`, `lengths`."""
        return Bags.of_texts(texts, self.tokenizer, self.vocabulary, self.find_token)

    def document_table(self) -> ManifoldEmbedding:
        if self.documents is None:
            raise InputError("this model has no documents; train with model.with_documents=true")
        return self.documents


AnyRun = TypeVar("AnyRun", bound=Run)
_FIELDS = list(inspect.signature(Run).parameters)

"""`Family`: all that the rest of riemb asks of a kind of model."""

import logging
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from riemb.config.settings import Settings
from riemb.engines.losses import Objective
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe
from riemb.geometry import Geometry
from riemb.recipes.skip_gram import resolve_margins, skip_gram
from riemb.sampling.batches import Batch, BatchSampler, Chunk, Windows
from riemb.sampling.windows import Sampler
from riemb.store.run import Run
from riemb.text.bags import Bags
from riemb.text.corpus import Corpus

logger = logging.getLogger(__name__)

Tables = dict[str, Tensor]  # `(rows, d, r)` points, by name


class Stage(NamedTuple):
    recipe: Recipe
    epochs: range  # their numbers within the run
    decay: range | None = None  # the epochs over which the learning rate falls, if not these alone
    warm_up: float = 0.0  # the share of those over which it first rises from 0


class Family:
    """A model's stages, tables, sampler and finishing step. Those of this class are skip-gram's.

    Families combine, as CBOW does with subwords. So a family overrides only what it changes, and
    calls `super()` for the rest. The methods stand in the order in which a run calls them.
    """

    no_warm_start: ClassVar[str | None] = None  # the reason, if a run cannot be trained further
    trains_on_edges: ClassVar[bool] = False  # in place of texts

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def document_rank(self) -> int:
        """The rank of the documents while they train."""
        return self.settings.model.r2

    @property
    def has_documents(self) -> bool:
        """Whether the finished run has them."""
        return self.settings.model.with_documents

    def resolve(self, geometry: Geometry) -> None:
        """Fill in the settings that are unset, and refuse those that make no sense."""
        resolve_margins(self.settings.model, geometry, self.document_rank)

    def recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        """The tables, the loss and the sampling. `objective` is the user's own, if there is one."""
        return skip_gram(self.settings, geometry, objective)

    def read_corpus(self, load: Callable[..., Corpus]) -> Corpus:
        return load()

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        return [Stage(recipe, epochs)]

    def rows(self, corpus: Corpus) -> dict[str, int]:
        """How many rows there are, of each kind that a table names."""
        return {"words": len(corpus.vocabulary), "documents": len(corpus.lengths)}

    def finishing_bytes(self, corpus: Corpus) -> dict[str, int]:
        """The memory that `finish` needs, by purpose."""
        return {}

    def sampler(
        self, stage: Stage, corpus: Corpus, execution: Execution, memory: float, compiled: bool
    ) -> tuple[BatchSampler, Execution]:
        """The sampler, which may keep `memory` bytes on the device, and the batch size for it."""
        windows = stage.recipe.sampling
        assert isinstance(windows, Windows)
        resident = corpus.tokens.nbytes <= memory or not execution.on_gpu
        if not resident:
            logger.info(
                "The corpus does not fit on the GPU with the tables, so it is streamed in chunks"
            )
        given = corpus.bags, corpus.vocabulary.counts, windows, self.settings.seed, execution.device
        sampler = Sampler(*given, resident=resident, compiled=compiled)
        if compiled:  # compile now, so that the time does not count as training
            sampler.draw(Chunk(0, torch.arange(0), 0))
        return sampler, execution

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        """The tables as a stage begins. `last` holds those of the stage before it."""
        return Problem.start(recipe, execution, self.settings.seed, **self.rows(corpus))

    def place_new_rows(self, problem: Problem, corpus: Corpus, known: int) -> None:
        """In a warm start, after the first `known` rows have got their saved points."""

    def prepare(self, batch: Batch, problem: Problem, compiled: bool) -> Batch:
        """A sampled batch, as the engine should get it."""
        return batch

    def stored_tables(self, problem: Problem, trained: Tables) -> Tables:
        """From the last stage's tables to those of the run's geometry, and any others."""
        return dict(trained)

    def finish(self, run: Run, corpus: Corpus) -> Run:
        return run

    # These serve a finished run.

    def unknown_word(self, run: Run, token: str) -> Tensor | None:
        """The `(d, r)` point of a token outside the vocabulary, if it has one."""
        return None

    def encode(self, run: Run, texts: Bags, threads: int) -> Tensor | None:
        """The `(n, d, r2)` points of new texts, or None if they have to be fitted."""
        return None

    def fitting_recipe(self, geometry: Geometry, objective: Objective | None) -> Recipe:
        return self.recipe(geometry, objective).with_frozen_words()

    def score(self, run: Run, queries: Bags) -> Tensor | None:
        """`(queries, documents)` scores, or None if documents match words by their similarity."""
        return None

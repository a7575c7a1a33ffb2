"""Subwords (Bojanowski et al., 2017): a word is the mean of its own row and its n-grams' rows.

Those rows are plain matrices, and their mean is projected onto the words' manifold.
"""

from dataclasses import replace

import torch
from torch import Tensor

from riemb.engines.averaging import in_blocks
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe, TableSpec
from riemb.errors import InputError
from riemb.geometry import Geometry, MatrixManifold
from riemb.geometry.flat import Flat
from riemb.pooling.subwords import default_buckets, marked, piece_table, spelt_point
from riemb.recipes.family import Family, Stage, Tables
from riemb.store.run import Run
from riemb.text.corpus import Corpus


class Pieces(Flat):
    """The space of the rows, which start as points of the words' manifold."""

    name = "pieces"

    def __init__(self, of: MatrixManifold) -> None:
        super().__init__(of.dim, of.rank)
        self.of = of

    def start_from(self, noise: Tensor) -> Tensor:
        return self.of.start_from(noise)


class Subwords(Family):
    """In place of `words` it trains `subwords`: the words' own rows, and then the buckets."""

    no_warm_start = "with model.subwords, the saved words are not the rows that training moves"

    def resolve(self, geometry: Geometry) -> None:
        if not self.settings.model.subwords:
            raise InputError("model.buckets is for model.subwords=true")
        if self.settings.train.sphere_epochs:
            raise InputError("train.sphere_epochs and model.subwords do not go together")
        if geometry.words.for_contexts() is not geometry.words:
            raise InputError(f"the {geometry.words.name} manifold takes no subwords")
        self.settings.train.sphere_epochs = 0
        super().resolve(geometry)

    def stages(self, recipe: Recipe, epochs: range) -> list[Stage]:
        manifold = recipe.table("words").manifold
        pieces = TableSpec("subwords", "pieces", Pieces(manifold))
        tables = tuple(pieces if table.name == "words" else table for table in recipe.tables)
        candidates, window = (
            replace(role, table="subwords", onto=manifold) if role.table == "words" else role
            for role in (recipe.candidates, recipe.window)
        )
        recipe = replace(recipe, tables=tables, candidates=candidates, window=window)
        return super().stages(recipe, epochs)

    def rows(self, corpus: Corpus) -> dict[str, int]:
        return super().rows(corpus) | {"pieces": len(corpus.vocabulary) + self._buckets(corpus)}

    def start(self, recipe: Recipe, execution: Execution, corpus: Corpus, last: Tables) -> Problem:
        pieces = torch.from_numpy(piece_table(corpus.vocabulary.words, self._buckets(corpus)))
        problem = super().start(recipe, execution, corpus, last)
        return replace(problem, piece_table=pieces.to(execution.device))

    def stored_tables(self, problem: Problem, trained: Tables) -> Tables:
        tables = super().stored_tables(problem, trained)
        manifold = problem.tables["contexts"].manifold
        pieces, rows = problem.piece_table, manifold.flatten(tables["subwords"])
        assert pieces is not None
        pieces = pieces.to(rows.device)
        tables["words"] = manifold.unflatten(in_blocks(rows, pieces, manifold))
        # A bucket that no word falls into still holds its random start.
        used = torch.bincount(pieces.flatten() + 1, minlength=len(rows) + 1)[1:] > 0
        return tables | {"subwords": manifold.unflatten((rows * used[:, None])[len(pieces) :])}

    def unknown_word(self, run: Run, token: str) -> Tensor | None:
        if (buckets := run.tables.get("subwords")) is None:
            return None
        known = run.cached("marked words", lambda: marked(run.vocabulary.words))
        (stem,) = run.tokenizer.stems([run.tokenizer.normalize(token)])
        return spelt_point(stem, known, buckets, run.geometry.words)

    def _buckets(self, corpus: Corpus) -> int:
        return self.settings.model.buckets or default_buckets(len(corpus.vocabulary))

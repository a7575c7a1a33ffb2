"""The reference engine: autograd and geoopt, on any device. It defines the correct step."""

from functools import partial

import torch
from torch import Tensor

from riemb.engines.averaging import mean_of, of_pieces, projected_mean
from riemb.engines.engine import BatchedEngine, Totals, decayed_lrs
from riemb.engines.losses import group_softmax
from riemb.engines.problem import Problem
from riemb.engines.recipe import Role
from riemb.sampling.batches import Batch


class TorchEngine(BatchedEngine):
    name = "torch"

    def __init__(self, problem: Problem) -> None:
        from riemb.engines.row_optimizers import optimizer_for  # geoopt's bring most of SciPy

        super().__init__(problem)
        recipe = problem.recipe
        self._optimizer = optimizer_for(problem)
        reach = torch.arange(1, recipe.sampling.reach + 1, device=problem.device)
        self._offsets = torch.cat([-reach, reach])

    def train(self, batch: Batch, first_lr: float, last_lr: float) -> Totals:
        count = len(batch.tokens)
        totals = torch.zeros(3, dtype=torch.float64, device=self.problem.device)
        steps = self.steps_for(count)
        for first, lr in enumerate(decayed_lrs(steps, first_lr, last_lr)):
            centres = torch.arange(first, count, steps, device=self.problem.device)
            totals += self.step(batch, centres, lr)
        loss, active, terms = totals.tolist()
        return Totals(loss, active, terms, count)

    @torch.enable_grad()
    def step(self, batch: Batch, centres: Tensor, lr: float) -> Tensor:
        """One step on the centre words at these places of the batch; returns the loss totals."""
        loss = self._loss_of_edges if self.problem.recipe.has_edges else self._loss_of_words
        total = loss(batch, centres)
        total[0].backward()
        self._optimizer.param_groups[0]["lr"] = lr
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total.detach()

    def _loss_of_edges(self, batch: Batch, centres: Tensor) -> Tensor:
        recipe = self.problem.recipe
        assert batch.pair_targets is not None
        children = self._points(recipe.candidates, batch.tokens[centres, None])
        scores = recipe.similarity(
            children, self._points(recipe.window, batch.window_rows[centres])
        )
        return group_softmax(recipe.window.target, scores, batch.pair_targets[centres])

    def _loss_of_words(self, batch: Batch, centres: Tensor) -> Tensor:
        recipe = self.problem.recipe
        words, negatives = batch.tokens[centres, None], batch.negatives[centres]
        counted = negatives != words
        window, present = self._window(batch, centres)
        candidates = self._points(recipe.candidates, torch.cat([words, negatives], 1))
        contexts, totals = self._points(recipe.window, window), []
        texts = batch.documents[centres, None]
        document = self._points(recipe.document, texts) if recipe.document else None

        def scores(points: Tensor) -> Tensor:
            return recipe.similarity.pairwise(candidates, points).mT

        if recipe.pooled:
            count = present.sum(1, keepdim=True) + (document is not None)
            summed = (contexts * present[..., None, None]).sum(1, keepdim=True)
            summed, document = summed if document is None else summed + document, None
            contexts, present = mean_of(summed, count[..., None, None]), count > 0
        window_scores = scores(contexts)
        if document is not None and recipe.joint:
            window_scores = window_scores + scores(document)
        elif document is not None:
            always, target = torch.ones_like(present[:, :1]), recipe.contexts[-1].target
            totals.append(self._totals(target, scores(document), always, counted))
        given = recipe.window.target if batch.pair_targets is None else batch.pair_targets[centres]
        return sum(totals, self._totals(given, window_scores, present, counted))

    def state(self) -> dict[str, Tensor]:
        return self._optimizer.named_state(self.problem.recipe.learning)

    def _window(self, batch: Batch, centres: Tensor) -> tuple[Tensor, Tensor]:
        """The `(n, places)` rows of the centres' contexts, and which places hold one."""
        after = batch.after[centres, None]
        if self.problem.recipe.has_counts:
            return batch.window_rows[centres], self._offsets.chunk(2)[1] <= after
        present = (self._offsets >= -batch.before[centres, None]) & (self._offsets <= after)
        return batch.window_rows[centres[:, None] + self._offsets * present], present

    def _totals(
        self, target: Tensor | float, scores: Tensor, present: Tensor, counted: Tensor
    ) -> Tensor:
        """The summed loss, the number of active terms and the number of terms.

        `scores` is `(n, places, candidates)`. `present` marks the `(n, places)` that hold a word,
        and `counted` the `(n, negatives)` that differ from their centre word.
        """
        # An empty place may score anything, so no gradient may come back from it, not even NaN.
        scores = torch.where(present[..., None], scores, scores.detach())
        positive, negatives = scores[..., 0], scores[..., 1:]
        terms = present[..., None] & counted[:, None]
        losses = self.problem.recipe.loss.of_pairs(target, positive, negatives, terms)
        active = terms & ((target - positive)[..., None] + negatives > 0)
        loss = torch.where(present, losses, 0).sum()
        return torch.stack([loss, active.sum().to(loss), terms.sum().to(loss)])

    def _points(self, role: Role, rows: Tensor) -> Tensor:
        look_up, pieces = partial(self._look_up, role.table), self.problem.piece_table
        if role.onto is None or pieces is None:
            return self.problem.recipe.manifold(role).unflatten(look_up(rows))
        words, places = rows.unique(return_inverse=True)
        points = projected_mean(of_pieces(look_up, pieces[words]), pieces[words], role.onto)
        return role.onto.unflatten(torch.nn.functional.embedding(places, points))

    def _look_up(self, name: str, rows: Tensor) -> Tensor:
        table = self.problem.tables[name]
        weight = table.weight if name in self.problem.recipe.learning else table.weight.detach()
        return torch.nn.functional.embedding(rows, weight, sparse=True)

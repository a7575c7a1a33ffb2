"""New texts as points of a finished run's document manifold."""

from torch import Tensor

from riemb.devices import allowed_cpus
from riemb.engines.problem import Execution
from riemb.runs.indexing import densities_of
from riemb.runs.resolution import recipe_of
from riemb.runs.run_files import Run
from riemb.runs.settings import TrainSettings, check, from_stored
from riemb.sampling.windows import Odds, expected_centres
from riemb.text.bags import Bags
from riemb.training.inference import fit_documents


class Embedder:
    """Holds what takes a pass over the vocabulary, or a trace. The points are read at each call."""

    def __init__(self, run: Run) -> None:
        self.made_for = repr(run.settings)
        self._settings, self._cpus = from_stored(run.settings), allowed_cpus()
        if run.collection is None:
            counts, subsample = run.vocabulary.counts, self._settings.train.subsample
            self._odds, self._centres = (
                Odds.of(counts, subsample),
                expected_centres(counts, subsample),
            )
            if self._settings.train.sphere_epochs is None:
                # A new text starts at random, and a short one would barely move at the last stage's
                # learning rate.
                self._settings.optimizer.lr_after_sphere = self._settings.optimizer.lr / 2
            self._recipe = recipe_of(
                self._settings, run.geometry, run.objective
            ).with_frozen_words()

    def __call__(self, run: Run, texts: Bags, epochs: int | None, threads: int | None) -> Tensor:
        """`(n, d, r2)` points: the texts' densities, or else fitted with the run's own settings."""
        check(TrainSettings(epochs=epochs, threads=threads))
        train, threads = self._settings.train, threads or self._cpus
        if run.collection is not None:
            return densities_of(run, texts, threads)
        # The batch is as large as it was in training, so that a step means the same.
        device, trained = run.tables["words"].device, train.epochs or 1
        execution = Execution.sized(device, threads, train.batch_size, self._centres, trained)
        epochs, seed = epochs or trained, self._settings.seed
        return fit_documents(texts, run.tables, self._odds, self._recipe, execution, epochs, seed)

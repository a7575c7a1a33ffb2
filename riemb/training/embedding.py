"""New texts as points of a finished run's document manifold."""

import logging

from torch import Tensor

from riemb.config.settings import TrainSettings, check
from riemb.engines.problem import Execution
from riemb.errors import InputError
from riemb.recipes.registry import family_of
from riemb.runtime.devices import allowed_cpus
from riemb.sampling.windows import SamplingTables
from riemb.store.run import Run
from riemb.text.bags import Bags

logger = logging.getLogger(__name__)


def embed(run: Run, texts: Bags, epochs: int | None = None, threads: int | None = None) -> Tensor:
    """`(n, d, r2)` points: computed by the run's family, or else fitted with its own settings."""
    dtype = run.document_table().weight.dtype
    check(TrainSettings(epochs=epochs, threads=threads))
    family, train = family_of(run), run.settings.train
    threads = threads or run.cached("cpus", allowed_cpus)
    if (points := family.encode(run, texts, threads)) is not None:
        if epochs is not None:
            logger.warning("These points are computed, not fitted, so epochs has no effect")
        return points.to(dtype)
    if run.settings.model.family and not run.custom.family:
        raise InputError(
            f"this model was trained by the family {run.settings.model.family}, which fitting a "
            "text needs too; give it again, as riemb.load(path, family=...) or model.family=..."
        )
    from riemb.training.inference import fit_documents  # the engines are slow to import

    counted = run.vocabulary.counts, train.subsample
    tables = run.cached("sampling", lambda: SamplingTables.of(*counted))
    tokens = run.cached("tokens", lambda: int(run.vocabulary.counts.sum()))
    recipe = run.cached("recipe", lambda: family.fitting_recipe(run.geometry, run.custom.objective))
    # The batch is about as large as it was in training, so that a step means the same.
    execution = Execution.sized(run.device, threads, train.batch_size, tokens)
    epochs = epochs or train.fitting_epochs or train.epochs or 1
    given = run.tables, tables, recipe, execution, epochs, run.settings.seed
    return fit_documents(texts, *given).to(dtype)

"""New texts as points of a finished run's document manifold."""

from torch import Tensor

from riemb.devices import allowed_cpus
from riemb.engines.problem import Execution
from riemb.runs.indexing import densities_of
from riemb.runs.resolution import recipe_of
from riemb.runs.run_files import Run
from riemb.runs.settings import check, from_stored
from riemb.sampling.windows import expected_centres
from riemb.text.bags import Bags
from riemb.training.inference import fit_documents


def embed(run: Run, texts: Bags, epochs: int | None, threads: int | None) -> Tensor:
    """`(n, d, r2)` points: the texts' densities, or else fitted with the run's own settings."""
    settings = from_stored(run.settings)
    train, counts = settings.train, run.vocabulary.counts
    train.epochs = train.epochs if epochs is None else epochs
    train.threads = allowed_cpus() if threads is None else threads
    check(train)
    if run.collection is not None:
        return densities_of(run, texts, train.threads)
    # The batch is as large as it was in training, so that a step means the same.
    centres = expected_centres(counts, train.subsample)
    execution = Execution.sized(
        run.tables["words"].device, train.threads, train.batch_size, centres
    )
    recipe = recipe_of(settings, run.geometry, run.objective)
    return fit_documents(
        texts, run.tables, counts, recipe, execution, train.epochs or 1, settings.seed
    )

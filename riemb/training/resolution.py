"""Fills in the settings that were left to riemb, and refuses combinations that make no sense."""

import copy
import math
import os

import joblib

from riemb.devices import find_device
from riemb.geometry import Geometry
from riemb.settings import Settings, check

# With train.epochs unset, a corpus of n tokens gets this many epochs divided by √n.
_EPOCH_SCALE = 72_000
_EPOCH_RANGE = 5, 200


def resolve(given: Settings) -> tuple[Settings, Geometry]:
    """Checked settings with all filled in that does not depend on the corpus."""
    check(given)
    settings = copy.deepcopy(given)
    model = settings.model
    r2 = model.r2 if model.with_documents else None
    geometry = Geometry.named(settings.manifold.name, model.dim, model.r1, r2, model.similarity)
    if model.objective == "joint_hinge":
        if not model.with_documents:
            raise ValueError(
                "model.objective=joint_hinge scores words and their document together, so it "
                "needs model.with_documents=true; use model.objective=hinge for words alone"
            )
        if model.document_margin is not None:
            raise ValueError("joint_hinge has one margin, model.margin, and no document_margin")

    model.similarity = geometry.similarity.name
    bound = geometry.similarity.upper_bound
    if model.objective == "joint_hinge" and model.margin is None:
        model.margin = model.relative_margin * bound(model.r1, model.r1) + (
            model.relative_document_margin * bound(model.r1, model.r2)
        )
    if model.objective == "hinge":
        model.margin = model.margin or model.relative_margin * bound(model.r1, model.r1)
        if model.with_documents and model.document_margin is None:
            model.document_margin = model.relative_document_margin * bound(model.r1, model.r2)

    if settings.data.lowercase is None:
        settings.data.lowercase = settings.data.tokenizer == "words"
    settings.train.threads = settings.train.threads or _allowed_cpus()
    wants_cpu = settings.device == "auto" and settings.engine == "numba"
    settings.device = str(find_device("cpu" if wants_cpu else settings.device))
    return settings, geometry


def default_epochs(corpus_tokens: int) -> int:
    fewest, most = _EPOCH_RANGE
    return max(fewest, min(most, round(_EPOCH_SCALE / math.sqrt(corpus_tokens))))


def _allowed_cpus() -> int:
    allowed = joblib.cpu_count()  # honours affinity and container quotas
    slurm = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(allowed, max(1, int(slurm))) if slurm.isdigit() else allowed

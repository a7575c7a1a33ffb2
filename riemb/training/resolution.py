"""Fills in the settings that were left to riemb, and refuses combinations that make no sense."""

import copy
import math
import os

import joblib

from riemb.devices import find_device
from riemb.geometry import Geometry, LieGroup, MatrixManifold
from riemb.geometry.catalog import find_manifold, import_manifold
from riemb.settings import ModelSettings, Settings, check
from riemb.training.ranks import Ranks

# With train.epochs unset, a corpus of n tokens gets this many epochs divided by √n.
_EPOCH_SCALE = 72_000
_EPOCH_RANGE = 5, 200


def resolve(
    given: Settings, own_manifold: type[MatrixManifold] | None = None, ranks: Ranks | None = None
) -> tuple[Settings, Geometry]:
    """Checked settings with all filled in that does not depend on the corpus."""
    check(given)
    settings = copy.deepcopy(given)
    geometry = _resolve_geometry(settings, own_manifold)
    _resolve_margins(settings.model, geometry)
    if settings.data.lowercase is None:
        settings.data.lowercase = settings.data.tokenizer == "words"
    ranks = ranks or Ranks()
    settings.train.threads = settings.train.threads or max(1, allowed_cpus() // ranks.local_size)
    wants_cpu = settings.device == "auto" and settings.engine == "numba"
    device = find_device("cpu" if wants_cpu else settings.device)
    if device.type == "cuda" and ranks.size > 1:
        # With an index, device=cuda:2 gives this node's ranks the cards from 2 on.
        first = device.index if ":" in settings.device else 0
        device = find_device(f"cuda:{first + ranks.local_rank}")
    settings.device = str(device) if device.type == "cuda" else "cpu"
    return settings, geometry


def _resolve_geometry(settings: Settings, own: type[MatrixManifold] | None) -> Geometry:
    model, target = settings.model, settings.manifold._target_
    if own is None and target is not None:
        own = import_manifold(target)
    kind = find_manifold(own or settings.manifold.name)
    if hasattr(kind, "algebra_dim") and model.matrix_size is not None:
        dim = kind.algebra_dim(model.matrix_size)
        if model.dim not in (None, dim) and own is None:
            raise ValueError(f"{kind.name} takes model.matrix_size in place of model.dim")
        model.dim = dim
    elif own is not None:
        # The size of the built-in group that this manifold replaces.
        model.matrix_size = None
    elif model.matrix_size is not None:
        raise ValueError(f"{kind.name} takes model.dim, not model.matrix_size")
    if model.dim is None:
        raise ValueError(f"set model.dim for the {kind.name} manifold")
    r2 = model.r2 if model.with_documents else None
    geometry = Geometry.named(kind, model.dim, model.r1, r2, model.similarity)
    settings.manifold.name, model.similarity = kind.name, geometry.similarity.name
    return geometry


def _resolve_margins(model: ModelSettings, geometry: Geometry) -> None:
    bound = geometry.similarity.upper_bound
    word_margin = model.relative_margin * bound(model.r1, model.r1)
    document_margin = model.relative_document_margin * bound(model.r1, model.r2)
    if model.objective == "hinge":
        model.margin = model.margin or word_margin
        if model.with_documents:
            model.document_margin = model.document_margin or document_margin
    elif model.objective == "joint_hinge":
        if not model.with_documents:
            raise ValueError(
                "model.objective=joint_hinge scores words and their document together, so it "
                "needs model.with_documents=true; use model.objective=hinge for words alone"
            )
        if model.document_margin is not None:
            raise ValueError("joint_hinge has one margin, model.margin, and no document_margin")
        model.margin = model.margin or word_margin + document_margin
    else:
        if not isinstance(geometry.words, LieGroup):
            raise ValueError(
                "the logistic objective needs scores of any size and sign, which the "
                f"{geometry.words.name} manifold cannot give; use a hinge, or model=lie"
            )
        if model.margin or model.document_margin:
            raise ValueError("the logistic objective has no margins")


def default_epochs(corpus_tokens: int) -> int:
    fewest, most = _EPOCH_RANGE
    return max(fewest, min(most, round(_EPOCH_SCALE / math.sqrt(corpus_tokens))))


def allowed_cpus() -> int:
    allowed = joblib.cpu_count()  # honours affinity and container quotas
    slurm = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(allowed, max(1, int(slurm))) if slurm.isdigit() else allowed

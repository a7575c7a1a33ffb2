"""Skip-gram, with or without documents: the family of every model of the thesis.

u is the centre word, v a word of its window, u' a negative sample in place of u, and D the
document.

    hinge        max(0, m − s(v,u) + s(v,u'))  and  max(0, m_doc − s(u,D) + s(u',D))
    joint hinge  max(0, m − s(v,u) − s(u,D) + s(v,u') + s(u',D))
    logistic     −log σ(s(v,u)) − Σ log σ(−s(v,u'))  and the same with D for v
"""

from riemb.config.settings import ModelSettings, Settings
from riemb.engines.losses import HINGE, LOGISTIC, Loss, Objective, OwnLoss
from riemb.engines.recipe import Optimizer, Recipe, Role, TableSpec
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.flat import Flat
from riemb.sampling.batches import Windows

_LOSSES = {"hinge": HINGE, "joint_hinge": HINGE, "logistic": LOGISTIC}


def resolve_margins(model: ModelSettings, geometry: Geometry, document_rank: int) -> None:
    bound = geometry.similarity.upper_bound
    word_margin = model.relative_margin * bound(model.r1, model.r1)
    document_margin = model.relative_document_margin * bound(model.r1, document_rank)
    if model.objective == "hinge":
        model.margin = model.margin or word_margin
        if model.with_documents:
            model.document_margin = model.document_margin or document_margin
    elif model.objective == "joint_hinge":
        if not model.with_documents:
            raise InputError(
                "model.objective=joint_hinge scores words and their document together, so "
                "it needs model.with_documents=true; use model.objective=hinge for words alone"
            )
        if model.document_margin is not None:
            raise InputError("joint_hinge has one margin, model.margin, and no document_margin")
        model.margin = model.margin or word_margin + document_margin
    else:
        is_unbounded = isinstance(geometry.words, Flat) or geometry.similarity.is_own
        if model.objective in ("logistic", "weighted_squares") and not is_unbounded:
            raise InputError(
                f"the {model.objective} objective needs scores of any size and sign, which "
                f"the {geometry.words.name} manifold cannot give; use a hinge, or model=lie"
            )
        if model.margin or model.document_margin:
            raise InputError(f"the {model.objective} objective has no margins")


def skip_gram(settings: Settings, geometry: Geometry, objective: Objective | None) -> Recipe:
    """u and u' are rows of the table `model.negatives_from`, and v of the other."""
    model, train, given = settings.model, settings.train, settings.optimizer
    tables = [TableSpec(n, "words", geometry.words) for n in ("words", "contexts")]
    document = None
    if geometry.documents is not None:
        tables.append(TableSpec("documents", "documents", geometry.documents))
        document = Role("documents", model.document_margin or 0.0)
    other = "contexts" if model.negatives_from == "words" else "words"
    return Recipe(
        tables=tuple(tables),
        sampling=Windows(train.window, train.negatives, train.subsample, train.shuffle),
        candidates=Role(model.negatives_from),
        window=Role(other, model.margin or 0.0),
        document=document,
        joint=model.objective == "joint_hinge",
        similarity=geometry.similarity,
        loss=_loss(model.objective, objective, train.negatives),
        optimizer=Optimizer(given.name, given.lr, given.max_gradient_norm),
    )


def _loss(name: str, objective: Objective | None, negatives: int) -> Loss:
    if name in _LOSSES:
        return _LOSSES[name]
    if objective is None:
        raise InputError(
            f"this model was trained with the objective {name}, which fitting a text needs too; "
            "give it again, as riemb.load(path, objective=...) or model.objective=MODULE.FUNCTION"
        )
    return OwnLoss.of(name, objective, negatives)

"""Skip-gram, with or without documents: the family of every model of the thesis.

u is the centre word, v a word of its window, u' a negative that stands in for u, and D the
document.

    hinge        max(0, m − s(v,u) + s(v,u'))  and  max(0, m_doc − s(u,D) + s(u',D))
    joint hinge  max(0, m − s(v,u) − s(u,D) + s(v,u') + s(u',D))
    logistic     −log σ(s(v,u)) − Σ log σ(−s(v,u'))  and the same with D for v
"""

from riemb.geometry import Geometry
from riemb.recipes.losses import Loss
from riemb.recipes.recipe import Recipe, Role, Step, Table, Windows


def skip_gram(
    geometry: Geometry,
    sampling: Windows,
    loss: Loss,
    step: Step,
    *,
    margins: tuple[float, float],
    joint: bool,
    candidates: str,
) -> Recipe:
    """`margins` are m and m_doc. u and u' are rows of `candidates`, and v of the other table."""
    tables = [Table(name, "words", geometry.words) for name in ("words", "contexts")]
    document = None
    if geometry.documents is not None:
        tables.append(Table("documents", "documents", geometry.documents))
        document = Role("documents", margin=margins[1])
    window = Role("contexts" if candidates == "words" else "words", margin=margins[0])
    roles = Role(candidates), window, document
    return Recipe(tuple(tables), sampling, *roles, joint, geometry.similarity, loss, step)

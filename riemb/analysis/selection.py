"""Runs that are made from another's word tables: fewer words, or other vectors for them."""

from riemb.errors import InputError
from riemb.store.run import AnyRun
from riemb.text import Vocabulary


def most_frequent_words(run: AnyRun, limit: int | None) -> AnyRun:
    """The run with only so many words, which keep their order."""
    if limit is None or limit >= len(run.vocabulary):
        return run
    if limit < 1:
        raise InputError(f"limit must be at least 1, got {limit}")
    rows, words = sorted(run.vocabulary.most_frequent_first()[:limit]), run.vocabulary.words
    # Other statistics than these may name words by their old rows.
    kept = {name: t for name, t in run.statistics.items() if t.numel() == 1}
    kept |= {name: t[rows] for name, t in run.statistics.items() if name.startswith("word_")}
    return run.replace(
        vocabulary=Vocabulary([words[row] for row in rows], run.vocabulary.counts[rows]),
        tables={n: t[rows] if n in ("words", "contexts") else t for n, t in run.tables.items()},
        statistics=kept,
        provenance=run.provenance.derived(f"the {limit} most frequent words"),
    )


def with_vectors(run: AnyRun, vectors: str) -> AnyRun:
    """`sum` is word plus context, less the vocabulary's mean, and back on the manifold."""
    if vectors == "words":
        return run
    if vectors not in ("contexts", "sum"):
        raise InputError(f"vectors must be words, contexts or sum, got {vectors!r}")
    manifold, contexts = run.geometry.words, run.contexts
    if contexts is None:
        raise InputError("this model holds word vectors alone, and no context table")
    if contexts.manifold is not manifold:
        raise InputError(f"a point of the {manifold.name} manifold cannot be mixed with a context")
    # A family's own tables belong to the words that are replaced.
    tables = {name: run.tables[name] for name in run.geometry.tables(0, 0)}
    if vectors == "contexts":
        tables |= {"words": contexts.points, "contexts": run.words.points}
    else:
        manifold.vectors(contexts.points[:0])  # refuses points that have no sign
        total = (run.words.weight + contexts.weight).detach()
        tables["words"] = manifold.unflatten(manifold.projx(total - total.mean(0)))
    return run.replace(tables=tables, provenance=run.provenance.derived(f"vectors={vectors}"))

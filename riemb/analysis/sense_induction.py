"""`riemb.induce_senses` and `riemb.literalness`: what a word's contexts say of its meaning.

They follow Mu, Bhat and Viswanath, "Geometry of Polysemy", and Gong, Bhat and Viswanath, "Geometry
of Compositionality" (both 2017).
"""

import logging
import random
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import normalize

from riemb.analysis.sentences import subspaces
from riemb.analysis.words import named
from riemb.errors import InputError
from riemb.geometry.k_means import k_grassmeans
from riemb.ranking.nearest import checked_k, top_scores
from riemb.runtime.public import public
from riemb.store.run import Run
from riemb.text.bags import Bags, Texts
from riemb.text.given import checked_texts

logger = logging.getLogger(__name__)

# A context is this many content words on each side, and spans this many dimensions.
_REACH, _RANK = 10, 3
_EXAMPLE_REACH = 12
_MOST_USES = 50_000
_LITERAL_ENERGY = 0.45
_MARKED = re.compile(r"(.*?)<b>(.*?)</b>(.*)", re.DOTALL)


@public
@dataclass(frozen=True, eq=False)
class InducedSense:
    """A group of a word's uses whose contexts share a direction."""

    share: float  # of the word's uses
    vector: Tensor  # (d,), of unit length, signed toward its contexts' words
    neighbors: list[tuple[str, float]]
    examples: list[str]  # the uses that fit it best, with the word in brackets
    texts: list[int]  # for each of its uses, the index of the text


class _Use(NamedTuple):
    text: int
    context: list[int]
    example: str


def induce_senses(
    model: Run,
    word: str,
    texts: Texts,
    k: int = 2,
    *,
    examples: int = 3,
    stop_words: Collection[str] | None = None,
    seed: int = 0,
) -> list[InducedSense]:
    """Up to k senses of a word or phrase in these texts, most frequent first (K-Grassmeans).

    The word needs no vector, and may be a stop word. In a text that marks a use with `<b>` and
    `</b>`, even an inflected one, that use alone counts. The default stop words are
    scikit-learn's English ones.
    """
    vectors = model.vectors
    checked_k(k)
    uses = _sample(_find_uses(model, word, texts, _stop_words(stop_words)), seed)
    if len(uses) < k:
        raise InputError(
            f"{word!r} has {len(uses)} uses near a known content word, too few for {k} senses"
        )
    contexts = subspaces(
        vectors, Bags.of_rows(use.context for use in uses), min(_RANK, vectors.shape[1])
    )
    directions, fits = k_grassmeans(contexts, k, seed)
    best, groups = fits.max(1)

    def cosine(queries: Tensor, block: Tensor) -> Tensor:
        return (queries[..., 0] @ normalize(block[..., 0], dim=-1).T).clamp_max(1)

    senses = []
    for group, direction in enumerate(directions):
        members = (groups == group).nonzero()[:, 0]
        own = [
            uses[at] for at in members[best[members].argsort(descending=True, stable=True)].tolist()
        ]
        if not own:
            continue
        nearby = vectors[[row for use in own[:1000] for row in use.context]].sum(0)
        vector = direction if direction @ nearby >= 0 else -direction
        (neighbors,) = named(
            model, *top_scores(cosine, vector[None, :, None], vectors[..., None], 10)
        )
        shown = list(dict.fromkeys(use.example for use in own))[:examples]
        texts_of = sorted(use.text for use in own)
        senses.append(InducedSense(len(own) / len(uses), vector, neighbors, shown, texts_of))
    return sorted(senses, key=lambda sense: -sense.share)


def literalness(
    model: Run, phrase: str, text: str, *, stop_words: Collection[str] | None = None
) -> float:
    """From 0 to 1: how well a word or phrase fits its context. Low means idiomatic or sarcastic.

    It is the cosine between the phrase's summed vector and the smallest subspace that holds 45%
    of the energy of the text's other content words.
    """
    vectors, words = model.vectors, _phrase(model, phrase)
    own = [model.row(word) for word in words]
    stop = _stop_words(stop_words)
    context = [row for row in _content(model, model.tokenizer(text), stop) if row not in own]
    if not context:
        raise InputError(f"the text has no known content word besides {phrase!r}")
    basis = subspaces(vectors, Bags.of_rows([context]), vectors.shape[1], _LITERAL_ENERGY)[0]
    return min(1.0, float((normalize(vectors[own].sum(0), dim=0) @ basis).norm()))


def _stop_words(given: Collection[str] | None) -> Collection[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS if given is None else {word.lower() for word in given}


def _phrase(model: Run, phrase: str) -> list[str]:
    if not (words := model.tokenizer(phrase)):
        raise InputError(f"{phrase!r} holds no word")
    return words


def _content(
    model: Run, tokens: Iterator[str] | Sequence[str], stop: Collection[str]
) -> Iterator[int]:
    rows = (model.find(token) for token in tokens if token.lower() not in stop)
    return (row for row in rows if row is not None)


def _find_uses(model: Run, word: str, texts: Texts, stop: Collection[str]) -> Iterator[_Use]:
    checked = checked_texts(texts)
    target = _phrase(model, word)
    stop = {*stop, *map(str.lower, target)}
    for index, text in enumerate(checked):
        marked = _MARKED.fullmatch(text) if isinstance(text, str) and "<b>" in text else None
        # Other bold text, as HTML has it, marks nothing.
        if marked and target[0].lower() in marked[2].lower():
            before, inside, after = map(model.tokenizer, marked.groups())
            tokens, spans = before + inside + after, [(len(before), len(before) + len(inside))]
        else:
            tokens = model.tokenizer(text) if isinstance(text, str) else list(text)
            starts = (
                [at for at, t in enumerate(tokens) if t == target[0]] if target[0] in tokens else []
            )
            spans = [
                (at, at + len(target)) for at in starts if tokens[at : at + len(target)] == target
            ]
        for start, end in spans:
            sides = range(start - 1, -1, -1), range(end, len(tokens))
            near = (
                islice(_content(model, map(tokens.__getitem__, side), stop), _REACH)
                for side in sides
            )
            if context := [row for side in near for row in side]:
                before, after = (
                    tokens[max(0, start - _EXAMPLE_REACH) : start],
                    tokens[end : end + _EXAMPLE_REACH],
                )
                shown = [*before, f"[{' '.join(tokens[start:end])}]", *after]
                yield _Use(index, context, " ".join(shown))


def _sample(uses: Iterator[_Use], seed: int) -> list[_Use]:
    """All the uses, or an even sample of a very frequent word's."""
    kept, draw, count = list(islice(uses, _MOST_USES)), random.Random(seed), 0
    for count, use in enumerate(uses, _MOST_USES + 1):
        if (slot := draw.randrange(count)) < _MOST_USES:
            kept[slot] = use
    if count:
        logger.info("Clustering a sample of %d of the %d uses", _MOST_USES, count)
    return kept

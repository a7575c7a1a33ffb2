"""Find a word's senses in a corpus, by clustering the subspaces of its contexts (K-Grassmeans).

  riemb induce checkpoint=glove.txt data.path=corpus.txt word=bank k=3

Any word will do, prepositions included. It works best after `riemb postprocess`.
"""

from dataclasses import dataclass, field

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import ContextQuery, TextInput
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.terminal import printable


@dataclass
class Induce(ContextQuery):
    data: TextInput = field(default_factory=TextInput)
    word: str | None = setting(None, "the word or phrase")
    k: int = setting(2, "how many senses to look for", between(1))
    examples: int = setting(3, "how many uses to show for each sense", between(0))
    seed: int = setting(0, "the random seed of the initialization", between(0, 2**32 - 1))


def run(arguments: list[str]) -> None:
    query = parse(Induce, arguments, __doc__)
    if query.word is None:
        raise InputError("give a word, as in word=bank")
    model = query.load()
    texts = (document.text for document in query.data.source(model).read())
    senses = riemb.induce_senses(
        model,
        query.word,
        texts,
        query.k,
        examples=query.examples,
        stop_words=query.read_stop_words(),
        seed=query.seed,
    )
    for number, sense in enumerate(senses, 1):
        words = " ".join(word for word, _ in sense.neighbors)
        print(f"sense {number} ({sense.share:.0%} of uses): {printable(words)}")
        for example in sense.examples:
            print(f"  {printable(example)}")

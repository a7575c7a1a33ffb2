"""Answer "a is to b as c is to ?".

  riemb analogy checkpoint=runs/mine a=man b=king c=woman

On a Lie group the answer is nearest to B ⊙ A⁻¹ ⊙ C; on other models, to the vector b − a + c.
"""

from dataclasses import dataclass

from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.io.settings import between, setting


@dataclass
class Analogy(Query):
    a: str | None = setting(None, "the first word")
    b: str | None = setting(None, "the second word: a is to b")
    c: str | None = setting(None, "the third word: as c is to the answer")
    k: int = setting(5, "how many answers to list", between(1))
    unit_length: bool = setting(True, "first scale the three words to length 1, as word2vec does")


def run(arguments: list[str]) -> None:
    query = parse(Analogy, arguments, __doc__)
    if query.a is None or query.b is None or query.c is None:
        raise InputError("give three words, as in a=man b=king c=woman")
    answers = query.load().analogy(
        query.a, query.b, query.c, query.k, unit_length=query.unit_length
    )
    print_table((word, f"{score:.4f}") for word, score in answers)

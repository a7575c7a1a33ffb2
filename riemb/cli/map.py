"""Draw a model's documents, words or nodes as a map, by the model's own distance.

  riemb map checkpoint=runs/mine output=map.html
  riemb map checkpoint=runs/mine table=words limit=2000 output=words.pdf

The output is a page to search and read in, or a .png or .pdf figure. A hyperbolic model is drawn in
the disc, and a model of edges with its edges.
"""

from dataclasses import dataclass, field

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import OwnTexts, Writer
from riemb.io.settings import between, one_of, setting


@dataclass
class Mapping(Writer):
    table: str | None = setting(
        None, "what to draw; null: documents, if it has any", one_of("words", "documents")
    )
    seed: int = setting(0, "of the layout and the sample", between(0, 2**32 - 1))
    data: OwnTexts = field(default_factory=OwnTexts)


def run(arguments: list[str]) -> None:
    query = parse(Mapping, arguments, __doc__)
    output, model = query.target("map.html"), query.open(query.data)
    riemb.map_model(model, output, query.table, seed=query.seed, overwrite=query.overwrite)
    print(output)

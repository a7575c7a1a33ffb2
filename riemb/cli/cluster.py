"""Group texts without labels, and draw a map of them.

  riemb cluster data.path=tickets.csv output=runs/topics
  riemb cluster checkpoint=runs/subspaces data.path=tickets.csv k=8 output=runs/topics

It trains word vectors on the texts, unless it is given a checkpoint or an encoder. The folder gets
map.html, map.png, documents.csv with each row's cluster, and clusters.csv with each cluster's size,
keywords and most typical texts. `riemb predict` assigns new rows to the clusters.
"""

from dataclasses import dataclass

import riemb
from riemb.cli.arguments import parse
from riemb.cli.own_words import Labelling
from riemb.cli.printing import print_table
from riemb.io.settings import between, setting


@dataclass
class Cluster(Labelling):
    k: int | None = setting(None, "how many clusters; null: the k that stands out most", between(2))


def run(arguments: list[str]) -> None:
    query = parse(Cluster, arguments, __doc__)
    output, data = query.target("FOLDER"), query.data.like(None)
    keys = {key: getattr(query, key) for key in ("encoder", "device", "map", "overwrite")}
    clusters = riemb.cluster_table(
        data, output, query.k, query.given_model(), **keys | query.keywords
    )
    summary = enumerate(zip(clusters.sizes, clusters.keywords, strict=True))
    lines = ([str(at), f"{size:,}", ", ".join(words)] for at, (size, words) in summary)
    print_table([["cluster", "size", "keywords"], *lines])
    query.print_files("documents.csv", "clusters")

"""Group texts without labels, and draw a map of them.

  riemb cluster data.path=tickets.csv output=runs/topics
  riemb cluster checkpoint=runs/subspaces data.path=tickets.csv k=8 output=runs/topics

It trains word vectors on the texts, unless it is given a checkpoint or an encoder. The folder gets
map.html, map.png, documents.csv with each row's cluster, and clusters.csv with each cluster's size,
keywords and most typical texts. `riemb predict` assigns new rows to the clusters.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.labelled_rows import CLUSTER, Labelling, map_writers, read_rows, report_unknown
from riemb.cli.printing import print_table
from riemb.io.settings import between, setting
from riemb.io.table_writers import Column, write_table
from riemb.text.labels import as_text
from riemb.text.rows import Rows, whole_text

_SUMMARY = [CLUSTER, Column("size", "integer"), Column("keywords", "texts")]
_SUMMARY += [Column(f"typical_{number}", "typed") for number in (1, 2, 3)]
_TYPICAL_CHARACTERS = 1000


@dataclass
class Cluster(Labelling):
    k: int | None = setting(None, "how many clusters; null: by the best silhouette", between(2))


def run(arguments: list[str]) -> None:
    query = parse(Cluster, arguments, __doc__)
    from riemb.labelling.saving import commit_fitted

    with query.folder("documents.csv", "clusters.csv") as folder:
        folder.check_empty(query.overwrite)
        rows = read_rows(data := query.data.like(None), with_labels=True)
        keywords: dict[str, Any] = query.keywords | {
            "encoder": query.encoder,
            "device": query.device,
        }
        found = riemb.cluster(rows.texts(), query.k, query.given_model(), **keywords)
        query.remember_data(found.model_, data)
        report_unknown(rows.count - sum(found.sizes), "cluster")
        cells = ([None if label < 0 else int(label)] for label in found.labels)
        assigned, summary = zip(rows.source.read(), cells, strict=True), _summary(found, rows)
        writers = {
            "documents.csv": partial(rows.write, kind="csv", added=[CLUSTER], rows=assigned),
            "clusters.csv": partial(write_table, kind="csv", columns=_SUMMARY, rows=summary),
        }

        def groupings(shown: list[int]) -> dict[str, list[Any]]:
            names = [f"{at}: {', '.join(words[:3])}" for at, words in enumerate(found.keywords)]
            clusters = [None if label < 0 else names[label] for label in found.labels[shown]]
            labels = {"label": [as_text(rows.labels[row]) for row in shown]} if rows.labels else {}
            return {"cluster": clusters} | labels

        drawn = map_writers(query, rows, found.model_, groupings)
        commit_fitted(folder, found.model_, found.head_, writers | drawn)
    lines = ([str(at), f"{size:,}", ", ".join(words)] for at, size, words, *_ in summary)
    print_table([["cluster", "size", "keywords"], *lines])
    print(f"\n{rows.count:,} rows: {folder.path / 'documents.csv'}")
    print(f"map: {folder.path / 'map.html'}\n" * query.map + f"clusters: {query.output}")


def _summary(found: Any, rows: Rows) -> list[list[Any]]:
    wanted, texts = sorted(row for own in found.typical for row in own), {}
    for row, document in zip(wanted, rows.documents_at(wanted), strict=True):
        text = whole_text(document.text).removesuffix("\n")
        texts[row] = text[:_TYPICAL_CHARACTERS] + "…" * (len(text) > _TYPICAL_CHARACTERS)
    columns = zip(found.sizes, found.keywords, found.typical, strict=True)
    return [
        [at, size, words, *map(texts.get, [*typical, None, None, None][:3])]
        for at, (size, words, typical) in enumerate(columns)
    ]

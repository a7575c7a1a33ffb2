"""Tell which sense a word has in each of its uses, and how that differs between labels.

  riemb tag checkpoint=runs/senses data.path=letters.csv word=cell output=tags.csv
  riemb tag checkpoint=runs/senses data.path=letters.csv refit=true output=all.csv

Without word=, every word that has several senses is tagged. The table has a row for each use, with
the document's id and label, the token's position from 0, its sense from 1, and the words around it.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import TextInput, Writer
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.table_writers import TABLE_SUFFIXES, Column, write_table
from riemb.io.terminal import printable
from riemb.io.vector_writers import label_column
from riemb.text.annotations import annotations_of
from riemb.text.labels import as_list

_SHOWN_WORDS = 5


@dataclass
class Tag(Writer):
    data: TextInput = field(default_factory=TextInput)
    word: str | None = setting(None, "the word to tag; null: all words that have several senses")
    refit: bool = setting(False, "first fit the senses to these texts; the run is not changed")
    output: str | None = setting(
        None, "a .csv, .tsv, .jsonl or .parquet file; null: only the summary"
    )
    around: int = setting(6, "words to write on each side", between(0))
    k: int = setting(8, "nearest words to show for each sense", between(1))


def run(arguments: list[str]) -> None:
    query = parse(Tag, arguments, __doc__)
    from riemb.analysis.sense_refitting import LEAST_USES
    from riemb.analysis.sense_tagging import Tagger

    output, kind = query.file(TABLE_SUFFIXES, "csv") or (None, "")
    model = query.load()
    source, row = query.data.source(model), None if query.word is None else model.row(query.word)
    # The spelling of each class is known only when all the labels have been seen.
    shows_labels = output is not None or row is not None
    labels = (annotations_of(source).labels if shows_labels else None) or []

    def read() -> Any:
        return (((at, one.id or str(at)), one.text) for at, one in enumerate(source.read()))

    tagger = Tagger(model, read, row, query.refit)
    counts: Counter[tuple[str, int]] = Counter()
    by_label: dict[str, Counter[tuple[str, int]]] = {}

    def uses() -> Iterator[tuple[Any, ...]]:
        for (at, name), tokens, tags in tagger:
            label, found = labels[at] if labels else None, [tag[1:3] for tag in tags]
            counts.update(found)
            for one in as_list(label) if row is not None and found else ():
                by_label.setdefault(one, Counter()).update(found)
            for place, word, sense, chance in tags if output else ():
                before = " ".join(tokens[max(0, place - query.around) : place])
                after = " ".join(tokens[place + 1 : place + 1 + query.around])
                yield name, label, place, word, sense + 1, round(chance, 3), before, after
        if not counts:
            subject = "no word with several senses" if row is None else f"no use of {query.word!r}"
            enough = (
                f", or fewer than the {LEAST_USES} uses that refit needs" if query.refit else ""
            )
            raise InputError(f"{source.origin} has {subject}{enough}")

    if output:
        columns = [
            *(
                Column("id", "typed"),
                label_column(labels),
                Column("position", "integer"),
                Column("word"),
            ),
            *(Column("sense", "integer"), Column("probability", "number")),
            *(Column("before"), Column("after")),
        ]
        write_table(output, kind, columns, uses())
    else:
        deque(uses(), maxlen=0)
    _summarize(tagger, counts, by_label, query.k)
    print(f"\n{counts.total():,} uses" + (f": {output}" if output else ""))


def _summarize(tagger: Any, counts: Counter, by_label: dict[str, Counter], k: int) -> None:
    """For one word, its senses' shares under each label. For many, the most evenly split few."""
    uses: dict[str, list[int]] = {}
    for (word, _), count in counts.items():
        uses.setdefault(word, []).append(count)
    for word in sorted(uses, key=lambda word: max(uses[word]) - sum(uses[word]))[:_SHOWN_WORDS]:
        nearest = tagger.nearest_words(word, k)
        print(f"\n{printable(word)}" if len(uses) > 1 else printable(word))
        print_table((f"sense {n}", " ".join(words)) for n, words in enumerate(nearest, 1))
        rows = [["label", "uses", *(f"sense {n + 1}" for n in range(len(nearest)))]]
        for label, own in [*sorted(by_label.items()), ("(all)", counts)]:
            each = [own[word, sense] for sense in range(len(nearest))]
            rows.append([label, str(sum(each)), *(f"{count / sum(each):.0%}" for count in each)])
        print()
        print_table(rows)

"""Tell which sense a word has in each of its uses, and how that differs between labels.

  riemb tag checkpoint=runs/senses data.path=letters.csv word=cell output=tags.csv
  riemb tag checkpoint=runs/senses data.path=letters.csv refit=true output=all.csv

Without word=, every word that has several senses is tagged. The table has a row for each use, with
the document's id and label, the token's position from 0, its sense from 1, and the words around it.
"""

import csv
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import Query, TextInput
from riemb.errors import InputError
from riemb.io.spreadsheets import text_cell
from riemb.runs.settings import between, setting

if TYPE_CHECKING:
    from riemb.model import Model

_COLUMNS = ("id", "label", "position", "word", "sense", "probability", "before", "after")
_SHOWN_WORDS = 5


@dataclass
class Tag(Query):
    data: TextInput = field(default_factory=TextInput)
    word: str | None = setting(None, "null: all words that have several senses")
    refit: bool = setting(False, "first fit the senses to these texts; the run is not changed")
    output: str | None = setting(None, "the .csv or .tsv file to write; null: only the summary")
    overwrite: bool = setting(False, "replace a file that is already there")
    around: int = setting(6, "words to write on each side", between(0))
    k: int = setting(8, "nearest words to show for each sense", between(1))


def run(arguments: list[str]) -> None:
    query = parse(Tag, arguments, __doc__)
    from riemb.io.safe_files import check_free, written_aside
    from riemb.queries.refitting import LEAST_USES
    from riemb.queries.tagging import Tagger
    from riemb.text.labels import as_list, as_text

    output = Path(query.output).expanduser() if query.output else None
    if output:
        check_free(output, query.overwrite)
    source, model = query.data.source(), query.load()
    row = None if query.word is None else model.row(query.word)

    def read() -> Any:
        return (((at, document), document.text) for at, document in enumerate(source.read()))

    tagger = Tagger(model._as_run(), model._chooser(), read, row, query.refit)
    counts: dict[str, Counter[tuple[str, int]]] = {"all": Counter()}
    by_label: dict[str, Counter[tuple[str, int]]] = {}
    with ExitStack() as stack:
        if output:
            draft = stack.enter_context(written_aside(output))
            # Without a byte order mark, Excel does not take the file for UTF-8.
            file = stack.enter_context(draft.open("w", encoding="utf-8-sig", newline=""))
            table = csv.writer(file, "excel-tab" if output.suffix.lower() == ".tsv" else "excel")
            table.writerow(_COLUMNS)
        for (at, document), tokens, tags in tagger:
            found = [tag[1:3] for tag in tags]
            counts["all"].update(found)
            for label in as_list(document.label) if row is not None and found else ():
                by_label.setdefault(label, Counter()).update(found)
            if output:
                names = (
                    text_cell(document.id) if document.id else at,
                    text_cell(as_text(document.label)),
                )
                table.writerows(
                    (
                        *(*names, place, text_cell(word), sense + 1, f"{chance:.3f}"),
                        text_cell(" ".join(tokens[max(0, place - query.around) : place])),
                        text_cell(" ".join(tokens[place + 1 : place + 1 + query.around])),
                    )
                    for place, word, sense, chance in tags
                )
        if not counts["all"]:
            subject = "no word with several senses" if row is None else f"no use of {query.word!r}"
            enough = f", or fewer than the {LEAST_USES} uses that refit needs" * query.refit
            raise InputError(f"{source.origin} has {subject}{enough}")
    _summarize(model, tagger, counts["all"], by_label, query.k)
    print(f"\n{counts['all'].total():,} uses" + (f": {output}" if output else ""))


def _summarize(
    model: "Model", tagger: Any, counts: Counter, by_label: dict[str, Counter], k: int
) -> None:
    """For one word, its senses' shares under each label. For many, the most evenly split few."""
    uses: dict[str, list[int]] = {}
    for (word, _), count in counts.items():
        uses.setdefault(word, []).append(count)
    for word in sorted(uses, key=lambda word: max(uses[word]) - sum(uses[word]))[:_SHOWN_WORDS]:
        nearest = tagger.nearest_words(model, word, k)
        print(f"\n{word}" if len(uses) > 1 else word)
        print_table((f"sense {n}", " ".join(words)) for n, words in enumerate(nearest, 1))
        rows = [["label", "uses", *(f"sense {n + 1}" for n in range(len(nearest)))]]
        for label, own in [*sorted(by_label.items()), ("(all)", counts)]:
            each = [own[word, sense] for sense in range(len(nearest))]
            rows.append([label, str(sum(each)), *(f"{count / sum(each):.0%}" for count in each)])
        print()
        print_table(rows)

"""Give new rows their labels or clusters, from the folder of `riemb classify` or `riemb cluster`.

  riemb predict checkpoint=runs/triage data.path=new.csv output=predicted.csv
  riemb predict checkpoint=runs/triage text="my card was declined" explain=true
  cat new.csv | riemb predict checkpoint=runs/triage

The output is a .csv, .tsv, .jsonl or .parquet table; without one, CSV is printed. It has the
input's columns, and then predicted and probability, or cluster. These are empty for a row with no
known word.
"""

import shutil
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import riemb
from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import EncoderWriter, TextInput
from riemb.errors import InputError
from riemb.io.settings import between, setting
from riemb.io.table_writers import TABLE_SUFFIXES

_SHOWN_WORDS = 10


@dataclass
class Predict(EncoderWriter):
    text: str | None = setting(None, "one text, in place of data.path")
    explain: bool = setting(False, "list the words behind the text's label")
    min_probability: float | None = setting(
        None, "leave a row unlabelled below this; null: as the classifier was saved", between(0, 1)
    )
    data: TextInput = field(default_factory=TextInput)
    threads: int | None = setting(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )


def run(arguments: list[str]) -> None:
    query = parse(Predict, arguments, __doc__)
    if query.text is not None and (query.output or query.data.path or query.data.name):
        raise InputError("the label of one text is printed, so it takes no data.path or output")
    if query.output != "-":
        query.file(TABLE_SUFFIXES, "csv")
    if not isinstance(fitted := query.stored(), riemb.Classifier | riemb.Clusters):
        raise InputError(
            f"{query.checkpoint} holds no classifier or clusters; make those from it with riemb "
            "classify or riemb cluster"
        )
    if isinstance(fitted, riemb.Clusters) and (query.explain or query.min_probability):
        raise InputError("explain and min_probability are for a classifier, and these are clusters")
    if query.explain and query.text is None:
        raise InputError('explain is for one text; give it as text="..."')
    if query.min_probability is not None and isinstance(fitted, riemb.Classifier):
        fitted.min_probability = query.min_probability
    if query.text is None:
        _predict_rows(fitted, query)
    elif isinstance(fitted, riemb.Classifier):
        _print_label(fitted, query.text, query.explain)
    elif (cluster := fitted.predict([query.text])[0]) < 0:
        raise InputError(f"the text has no known word: {query.text!r:.80}")
    else:
        print_table([[str(cluster), ", ".join(fitted.keywords[cluster])]])


def _print_label(classifier: riemb.Classifier, text: str, explains: bool) -> None:
    (probabilities,), (given,), (known,) = classifier.predictions([text])
    if not known:
        raise InputError(f"the text has no known word: {text!r:.80}")
    order = [at for at in (-probabilities).argsort(kind="stable") if given[at]]
    rows = [[str(classifier.classes_[at]), f"{probabilities[at]:.4f}"] for at in order]
    print_table(rows or [["(no label)", f"{probabilities.max():.4f}"]])
    if explains:
        words = sorted(classifier.explain(text), key=lambda pair: -abs(pair[1]))[:_SHOWN_WORDS]
        print()
        shown = ([word, f"{part:+.3f}"] for word, part in sorted(words, key=lambda pair: -pair[1]))
        print_table([["word", "contribution"], *shown])


def _predict_rows(fitted: riemb.Classifier | riemb.Clusters, query: Predict) -> None:
    """A table is read twice and written whole, so the pipes go through files."""
    data, prints = query.data, query.output in (None, "-")
    is_piped = not (data.path or data.name) and sys.stdin is not None and not sys.stdin.isatty()
    with tempfile.TemporaryDirectory(prefix="riemb-") as folder:
        if is_piped or data.path in ("-", "/dev/stdin"):
            data = replace(data, path=str(Path(folder, "stdin")))
            with Path(folder, "stdin").open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        output = Path(folder, "predicted.csv") if prints else query.target("")
        options = {"threads": query.threads, "overwrite": query.overwrite}
        count = riemb.predict_table(fitted, data.like(None), output, **options)  # type: ignore[arg-type]
        if prints:
            with output.open(encoding="utf-8-sig") as written:
                shutil.copyfileobj(written, sys.stdout)
        else:
            print(f"{count:,} rows: {output}")

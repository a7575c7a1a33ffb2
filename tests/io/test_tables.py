"""Random tables in random dialects read back as they were written, or are refused with a cause."""

import csv
import random

import pandas as pd
import pytest

from riemb.errors import InputError
from riemb.text.documents import FileOptions, read_documents

PIECES = ["word", "text", "label", "é", "NA", "12", "it's", "\\", *',;|\t\n"', '""', '","', "a b c"]


def random_table(draw):
    def cell(most):
        return " ".join(
            ["w", *draw.choices(PIECES[: draw.choice([7, 99])], k=draw.randint(0, most))]
        ).strip()

    rows = draw.randint(1, 12)
    columns = {"text": [draw.choice([cell(9), cell(9)[2:].strip() or "text"]) for _ in range(rows)]}
    if draw.random() < 0.8:
        columns["label"] = [draw.choice(["text", "1", cell(1)]) for _ in range(rows)]
    for name in draw.sample(["a, b", "stars", 'the "x"', "2020"], draw.randint(0, 2)):
        columns[name] = [draw.choice(["", "3,5", cell(2)]) for _ in range(rows)]
    return dict(draw.sample(list(columns.items()), len(columns)))


def write(columns, path, draw):
    separator, ending = draw.choice(",;\t|"), draw.choice(["\n", "\r\n"])
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16"])
    if draw.random() < 0.5:
        options = {"index": draw.random() < 0.5, "lineterminator": ending, "encoding": encoding}
        pd.DataFrame(columns).to_csv(path, sep=separator, quoting=quoting, **options)
        return
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending)
        writer.writerows([list(columns), *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_read_back(tmp_path, caplog, seed):
    draw, refused = random.Random(seed), 0
    for _ in range(250):
        columns, path = random_table(draw), tmp_path / draw.choice(["a.csv", "a.tsv", "a.txt"])
        write(columns, path, draw)
        # One column under a name of no meaning is a file of lines.
        options = FileOptions(format="table" if len(columns) == 1 else "auto")
        caplog.clear()
        try:
            found = list(read_documents(path, options))
        except InputError as refusal:
            assert path.name in str(refusal)  # noqa: PT017
            refused += 1
            continue
        if "data.quoted=true" in caplog.text:
            found = list(read_documents(path, FileOptions(format="table", quoted=True)))
        assert [d.text for d in found] == columns["text"], path.read_bytes()
        assert [d.label for d in found] == columns.get("label", [None] * len(found))
    assert refused <= 2

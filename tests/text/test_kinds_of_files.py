"""Documents, files of records and forms of labels that are no plain lines or tables."""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

import riemb
from riemb.text.annotations import annotations_of
from riemb.text.documents import file_source
from riemb.text.fields import IndexOptions

pytestmark = pytest.mark.usefixtures("inputs")
TINY = {"dim": 8, "epochs": 1, "progress": False}
MAIL = (
    "From: a@example.org\nSubject: =?utf-8?q?Caf=C3=A9?=\nDate: Mon, 6 Jan 2020 10:00:00 +0000\n"
    "Content-Type: text/html; charset=latin-1\nContent-Transfer-Encoding: quoted-printable\n\n"
    "<p>cr=E8me</p><p>b<b>ru</b>l=E9e</p>"
)


def read(name, **keys):
    return list(file_source(Path(name), IndexOptions(**keys)).read())


def words(name, **keys):
    return [" ".join(document.text.split()) for document in read(name, **keys)]


def labels(name, **keys):
    return annotations_of(file_source(Path(name), IndexOptions(**keys))).labels


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("suffix", ["", ".txt"])
@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("records.mbox", "Lunch Soup at noon."),
        ("records.ris", "Moss on old walls We count mosses on forty walls."),
        ("records.bib", "Moss on old walls"),
        ("film.srt", "Who is there?"),
    ],
)
def test_a_file_of_records_is_read_as_its_records_whatever_its_name(name, first, suffix):
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{0},900\n<i>Who is</i>\nthere?\n\n"
    write({"film.srt": cue.format(1) + cue.format(2)})
    found = words(Path(name).rename(name + suffix))
    assert (len(found), found[0]) == (2, first)


def test_bibtex_gives_its_keys_and_plain_letters():
    write({"a.bib": r"@book{k, title={{Z\"u}rich}, abstract={Up 5% now}, author={A B and C D}}"})
    assert read("a.bib") == [("Zürich Up 5% now", None, None, "k", {"author": ["B, A", "D, C"]})]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("archive.js", "export in JavaScript"),
        ("splits-of-pairs.json", "valid JSON, but one object that holds the lists 'train'"),
        ("feed.xml", "is XML"),
        ("cut.pdf", "is damaged, or is not a PDF file"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_kind(name, cause):
    write({"feed.xml": '<?xml version="1.0"?>\n<rss>\n</rss>\n', "cut.pdf": b"%PDF-1.4\n1 0"})
    with pytest.raises(ValueError, match=cause):
        read(name)


def test_a_folder_s_documents_are_read_as_their_text():
    with rc_context({"pdf.fonttype": 42}):
        figure = Figure()
        figure.text(0.1, 0.5, "Tides and crabs")
        figure.savefig("markup/paper.pdf")
    Path("letter.docx").rename("markup/letter.docx")
    old_page = '<meta charset="windows-1252"><td>naïve</td><td>cell</td>'.encode("cp1252")
    note = "---\ntitle: Moss\ntags: [a, b]\ncode: 007\n---\nOn walls.\n"
    write({"markup/m.eml": MAIL, "markup/old.htm": old_page, "markup/note.md": note})
    write({"markup/ruled.md": "---\nOnly a rule\n---\n"})
    found = {one.id: (" ".join(one.text.split()), one.fields) for one in read("markup")}
    assert found["page.html"][0] == "Our café opens at nine."
    assert found["book.ipynb"][0] == "Notes from Zürich"
    assert found["paper.pdf"][0] == "Tides and crabs"
    assert found["letter.docx"][0] == words("markup/letter.docx")[0] != ""
    assert found["old.htm"][0] == "naïve cell"
    assert found["m.eml"][0] == "Café crème brulée"
    assert found["m.eml"][1]["date"].startswith("2020-01-06")
    fields = {"tags": ["a", "b"], "code": "007", "path": "note.md"}
    assert found["note.md"] == ("Moss On walls.", fields)
    assert found["ruled.md"][0] == "--- Only a rule ---"


def test_without_the_extra_they_are_counted_with_the_advice(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "bs4", None)
    assert [one.id for one in read("markup")] == ["book.ipynb", "paint.txt"]
    assert "Skipped 1 files" in caplog.text
    assert "riemb[documents]" in caplog.text


def test_a_folder_of_notes_stays_one_and_a_damaged_file_is_not_removed(caplog):
    write({"markup/package.json": '{\n "name": "a"\n}', "markup/tsconfig.json": '{\n "a": 1\n}'})
    index = riemb.index(None, Path("markup"), **TINY)
    before = set(index.document_ids)
    assert len(before) == 5
    write({f"markup/{n}.csv": "text\nred fox\nold owl\n" for n in range(9)})
    write({"markup/book.ipynb": '{"cells": [', "markup/cut.txt.gz": b"\x1f\x8b\x08\x00cut"})
    index.sync(Path("markup"))
    assert set(index.document_ids) == before | {f"{n}.csv" for n in range(9)}
    assert index.passages("Zürich", 1)[0].id == "book.ipynb"
    assert "book.ipynb is damaged" in caplog.text
    assert "cut.txt.gz is damaged" in caplog.text


def test_one_file_in_another_encoding_is_to_be_converted_or_left_out():
    write({"markup/old.txt": "café".encode("cp1252")})
    with pytest.raises(ValueError, match=r"old\.txt, line 1.*as UTF-8, or leave it out"):
        read("markup")
    assert len(read("markup", exclude="old.txt")) == 3


def test_lists_and_columns_of_zeros_and_ones_mark_classes():
    assert labels("indicator-lists.jsonl")[:4] == [["0"], ["1"], ["2"], ["0", "2"]]
    named = labels("indicator-columns.csv", label_column="billing,delivery,login")
    assert named[2:4] == [["login"], ["billing", "login"]]
    write({"a.csv": 'text,label\na,"[1, 0]"\nb,\nc,[0. 1.]\n', "b.csv": "text,p,q\na,0,0\nb,,\n"})
    assert labels("a.csv") == [["0"], None, ["1"]]
    assert labels("b.csv", label_column="p,q") == [[], None]
    write({"a.jsonl": '{"text": "a", "p": true, "q": 0}\n'})
    assert labels("a.jsonl", label_column="p,q") == [["p"]]
    with pytest.raises(ValueError, match="line 2: each of several label columns must hold 0 or 1"):
        labels("b.csv", label_column="p,text")


def test_among_other_lists_of_numbers_zero_and_one_are_classes():
    rows = ({"text": "a", "label": label} for label in ([0, 1], [2], [1]))
    write({"a.jsonl": "\n".join(map(json.dumps, rows))})
    assert labels("a.jsonl") == [["0", "1"], ["2"], ["1"]]


def test_an_annotation_tool_s_nested_lists_are_labels_and_an_open_task_has_none():
    tasks = json.loads(Path("annotation-export.json").read_text())
    write({"a.json": json.dumps([*tasks, {"data": {"text": "new"}, "annotations": []}])})
    keys = {"text_column": "data.text", "label_column": "annotations.result.value.choices"}
    *given, last = labels("a.json", **keys)
    assert Counter(label for (label,) in given) == {"billing": 6, "delivery": 6, "login": 6}
    assert last is None


def test_columns_of_one_name_are_one_list():
    found = read("repeated-columns.csv", text_column="Summary", label_column="Labels")
    assert found[3].label == found[3].fields["Labels"] == ["billing", "login"]
    numbered = read("repeated-columns.csv", text_column="2,5,6")
    assert [one.id for one in numbered] == [f"T-{n}" for n in range(24)]
    assert numbered[0].text.endswith("kiwi second note mango")


def test_a_survey_s_further_header_rows_are_no_responses():
    assert len(read("survey-three-headers.csv", text_column="Q1")) == 18


def test_a_prediction_is_read_back_as_the_same_labels():
    classifier = riemb.Classifier(settings={"dim": 8, "epochs": 1}, progress=False)
    riemb.classify_table("numeric-label-lists.csv", "run", classifier, map=False)
    riemb.predict_table(classifier, "numeric-label-lists.csv", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with Path("numeric-label-lists.csv").open("a", newline="") as file:
        csv.writer(file).writerows((row["text"], row["predicted"]) for row in rows)
    found = labels("numeric-label-lists.csv")
    assert found[3] == ["1", "3"]
    wanted = classifier.predict([row["text"] for row in rows])
    assert list(map(sorted, found[len(rows) :])) == wanted
    write({"a.csv": "text,label\na,'=sum\nb,=sum\nc,'tis\n"})
    assert labels("a.csv") == ["=sum", "=sum", "'tis"]

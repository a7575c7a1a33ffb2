"""Corpora as people have them give the right documents with no key set."""

import json
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import riemb
from riemb.io import lines, rows
from riemb.text.annotations import annotations_of
from riemb.text.documents import FileOptions, file_source
from riemb.text.labels import plain_split

pytestmark = pytest.mark.usefixtures("inputs")


def read(name, **keys):
    return list(file_source(Path(name), FileOptions(**keys)).read())


def labels(name, **keys):
    return annotations_of(file_source(Path(name), FileOptions(**keys))).labels


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    ("name", "keys"), [("papers.jsonl", {}), ("papers.csv", {"text_column": ["title", "abstract"]})]
)
def test_ids_and_titles_are_read_by_every_model_and_command(cli, train, name, keys):
    model = train(name, min_count=1, output="run", **keys)
    assert model.document_ids == ["p1", "p2", "p3", "p4"]
    assert model.document_lengths[0] == 11  # two words of the title, and nine of the text
    assert cli("embed", "checkpoint=run", f"data.path={name}", "output=new.jsonl")[0] == 0
    first = json.loads(Path("new.jsonl").read_text().splitlines()[0])
    assert (first["id"], first["length"]) == ("p1", 11)
    assert cli("index", "checkpoint=run", f"data.path={name}", "output=index")[0] == 0
    assert riemb.load("index").to_model().document_lengths[0] == 11


def test_a_run_s_keys_do_not_get_in_the_way_of_another_kind_of_file(cli, train):
    train("papers.csv", text_column="abstract", min_count=1, output="run")
    assert cli("embed", "checkpoint=run", "data.path=papers.jsonl", "output=new.npy")[0] == 0


def test_ids_go_by_their_usual_names():
    assert [one.id for one in read("docs_doc_id.jsonl")][:2] == ["1", "2"]
    write({"a.csv": "DocID,Title,Text\n007,Gold,is dug\n"})
    assert [(one.id, one.text) for one in read("a.csv")] == [("007", "Gold is dug")]
    assert read("a.csv", id_column="none")[0].id is None


def test_trec_and_smart_documents():
    found = read("docs_trec.xml")
    assert [one.id for one in found] == [f"d{n}" for n in range(1, 9)]
    assert [one.text for one in found] == [one.text for one in read("docs.jsonl")]
    write({"cran.all": ".I 1\n.T\nWings\n.A\nsomeone\n.W\nlift and\ndrag\n.I 2\n.W\nheat\n"})
    found = [(one.id, one.text.split()) for one in read("cran.all")]
    assert found == [("1", ["Wings", "lift", "and", "drag"]), ("2", ["heat"])]


def test_cells_in_single_quotes():
    found = read("single_quotes.csv", label_column="1", text_column="2")
    assert Counter(one.label for one in found) == {"home": 4, "outside": 4}
    assert found[0].text.startswith("The kettle")
    assert found[0].text.endswith("; so they say")
    write({"a.csv": "label,text\na,'tis so\nb,the dogs'\n"})
    assert [one.text for one in read("a.csv")] == ["'tis so", "the dogs'"]


def test_labels_in_another_case_are_one_class_and_missing_ones_are_none():
    assert set(labels("label_case.csv")) == {"garden", "kitchen"}
    found = Counter(labels("label_na.csv", missing_label="NA"))
    assert found.keys() == {"garden", "kitchen", None}
    assert found[None] == 12
    assert len(set(labels("label_case.csv", exact_labels=True))) == 4
    assert Counter(labels("label_na.csv", exact_labels=True))["NA"] == 12
    write({"a.csv": "label,text\n1,a\n1.0,b\n1,c\n#N/A,d\nnull,e\nnone,f\n"})
    assert labels("a.csv") == ["1", "1", "1", None, None, "none"]


def test_a_cell_that_joins_labels_which_also_stand_alone_holds_several():
    write({"a.csv": "label,text\nx,a\ny,b\nx; y,c\n", "b.csv": "label,text\nx|1,a\nx|2,b\n"})
    assert labels("a.csv") == [["x"], ["y"], ["x", "y"]]
    assert labels("a.csv", exact_labels=True) == ["x", "y", "x; y"]
    assert labels("b.csv") == ["x|1", "x|2"]


@pytest.mark.parametrize("names", [("training", "testing"), ("Train set", "TEST")])
def test_splits_go_by_their_usual_names(train, names):
    text = Path("split_names.csv").read_text()
    write({"a.csv": text.replace("training", names[0]).replace("testing", names[1])})
    write({"plain.csv": text.replace("training", "train").replace("testing", "test")})
    typed, plain = (train(name, task="classification").metrics for name in ("a.csv", "plain.csv"))
    assert typed == plain
    assert plain["classification"]["macro_f1"] > 0.9


def test_splits_that_a_task_cannot_use_are_refused_before_training(train):
    write({"a.csv": Path("split_names.csv").read_text().replace("testing", "fold2")})
    with pytest.raises(ValueError, match="fold2"):
        train("a.csv", task="classification", output="run")
    assert not Path("run").exists()


def test_ligatures_wide_letters_and_the_dotted_i_match_their_plain_forms(train):
    model = train("ligatures.jsonl", model="density", min_count=1, r2=8)
    for query, wanted in ("filter", {"pdf", "other"}), ("XK42", {"wide"}), ("ﬂoor", {"pdf"}):
        assert {model.document_ids[row] for row, _ in model.search(query, len(wanted))} == wanted
    assert {"istanbul", "final"} <= set(train("letters.txt", min_count=1).vocabulary.words)


def test_a_folder_is_read_without_its_pictures_and_riemb_s_own_output(cli):
    command = "train", "data.path=stray", "data.min_count=1", "train.epochs=1", "evaluate=false"
    for output in "stray/first", "stray/a/second":
        status, _, log = cli(*command, f"output={output}")
        assert status == 0
        assert riemb.load(output).document_ids == ["a/x.txt", "a/y.txt"]
    assert "1 not text (such as a/photo.jpg)" in log
    assert "2 written by riemb" in log


def test_a_project_s_folder_is_read_as_git_sees_it_and_as_patterns_say():
    names = ["a.md", "b.txt", "build/c.md", "docs/d.md", "docs/e.log", "docs/keep.log", "uv.lock"]
    write({f"project/{name}": "some words" for name in names})
    write({"project/.gitignore": "build/\n*.log\n", "project/docs/.gitignore": "!keep.log\n"})
    write({"project/paper.pdf": "%PDF-1.7 words", "project/package-lock.json": "{}"})

    def ids(**keys):
        return [one.id for one in read("project", **keys)]

    assert ids() == ["a.md", "b.txt", "docs/d.md", "docs/keep.log"]
    assert ids(include="*.md") == ["a.md", "docs/d.md"]
    assert ids(exclude="docs/,b.*") == ["a.md"]


def test_a_workbook_is_read_as_its_table():
    book = openpyxl.Workbook()
    book.active.append(["What this file is"])
    sheet = book.create_sheet("rows")
    for row in ["id", "label", "text"], [7, "a", "two\nlines, and a comma"], ["007", None, "b"]:
        sheet.append(row)
    book.save("a.xlsx")
    found = [(one.id, one.label, one.text) for one in read("a.xlsx")]
    assert found == [("7", "a", "two\nlines, and a comma"), ("007", None, "b")]


def test_a_line_or_a_cell_past_the_limit_is_refused_by_its_number(monkeypatch):
    monkeypatch.setattr(lines, "_PIECE_CHARACTERS", 64)
    monkeypatch.setattr(lines, "LONGEST_LINE", 1000)
    monkeypatch.setattr(rows, "LONGEST_CELL", 5000)
    write({"long.txt": "short\n" + "word " * 199 + "\n", "longer.txt": "short\n" + "word " * 201})
    assert len(read("long.txt")[1].text) == 996
    with pytest.raises(ValueError, match=r"longer\.txt, line 2: .* at most 1,000"):
        read("longer.txt")
    write({"open.csv": "id,text\n" + "1,a\n" * 300 + '2,"never closed\n' + "3,b\n" * 2000})
    with pytest.raises(ValueError, match=r"open\.csv, line 302: .* at most 5,000"):
        read("open.csv")


def test_glove_counts_words_as_adjacent_once_the_rare_ones_between_them_are_gone(train):
    # Twenty rare words stand between the two of each pair, and the window is shorter.
    model = train("glove_gaps.txt", model="glove", window=1)
    assert set(model.vocabulary.words) == {"north", "south", "east", "west"}
    assert model.log[-1]["tokens"] > 0


def test_a_whole_fasttext_model_of_2016_is_told_from_a_file_of_vectors():
    with pytest.raises(ValueError, match="fastText model"):
        riemb.load("fasttext_2016.bin")


def test_vectors_in_another_encoding_do_not_lose_their_words():
    write({"a.vec": "über 1 0\nöber 0 1\n".encode("latin-1")})
    with pytest.raises(ValueError, match="line 1"):
        riemb.load("a.vec")
    assert riemb.load("a.vec", encoding="latin-1").vocabulary.words == ["über", "öber"]


def test_a_splits_name_may_have_a_stop_or_full_width_letters():
    assert list(map(plain_split, ["Train.", "ｔｅｓｔ", "extra"])) == ["train", "test", "extra"]

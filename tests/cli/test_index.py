import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

import riemb

SMALL = "model.dim=8", "train.epochs=2", "threads=1"
INDEX = "index", "data.path=notes", "output=runs/notes"
TICKETS = (
    "id,status,code,text\n1,open,007,printer jams\n2,done,8,printer toner\n3,new,9,=printer()\n"
)


@pytest.fixture
def notes(cli):
    texts = {
        "ops/release.md": "How to roll back\na release.",
        "cats.txt": "Cats sleep.",
        "a.log": "noise",
    }
    for name, text in texts.items():
        Path("notes", name).parent.mkdir(parents=True, exist_ok=True)
        Path("notes", name).write_text(text)
    status, out, _ = cli(*INDEX, *SMALL, "data.stemmer=english", "data.exclude=*.log")
    assert (status, out) == (0, "2 documents, 2 passages\nindex: runs/notes\n")


@pytest.fixture
def tickets(cli):
    Path("tickets.csv").write_text(TICKETS)
    assert cli("index", "data.path=tickets.csv", "output=runs/notes", *SMALL)[0] == 0


def hits(cli, *keys):
    status, out, err = cli("search", "checkpoint=runs/notes", "format=json", *keys)
    assert status == 0, err
    return json.loads(out)


def test_a_folder_is_indexed_in_one_command_and_needs_its_files_no_more(cli, notes):
    shutil.rmtree("notes")
    best = hits(cli, "text=rolling releases")[0]
    assert best | {"score": 0} == {
        "id": "ops/release.md",
        "score": 0,
        "text": "How to roll back\na release.",
        "start": 0,
        "end": 27,
        "fields": {"path": "ops/release.md"},
        "row": 1,
    }
    header, first, _ = cli("search", "checkpoint=runs/notes", "text=release")[1].splitlines()
    assert header.split() == ["id", "score", "text"]
    assert first.endswith("How to roll back a release.")


def test_a_terminal_gets_the_querys_words_in_bold(cli, notes, monkeypatch):
    Path("notes/cats.txt").write_text("Cats \x1b[2Jsleep, and release.")
    cli(*INDEX, "sync=true")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("search", "checkpoint=runs/notes", "text=cat releases", "k=1")[1]
    assert "  \x1b[1mCats\x1b[0m \\x1b[2Jsleep, and \x1b[1mrelease\x1b[0m." in out


def test_sync_changes_only_what_changed_and_reads_the_data_as_before(cli, notes):
    assert "0 added, 0 updated, 0 removed" in cli(*INDEX, "sync=true")[1]
    Path("notes/cats.txt").unlink()
    Path("notes/ops/release.md").write_text("How to ship")
    Path("notes/zebra.txt").write_text("Zebras graze")
    _, out, log = cli("index", "output=runs/notes", "sync=true")
    assert "1 added, 1 updated, 1 removed" in out
    assert riemb.load("runs/notes").document_ids == ["ops/release.md", "zebra.txt"]
    assert [hit["id"] for hit in hits(cli, "text=zebra")] == ["zebra.txt"]

    assert "stale" in log
    assert (
        cli(*log.partition("Renew them with: riemb ")[2].splitlines()[0].split(), "threads=1")[0]
        == 0
    )
    assert "zebra" in riemb.load("runs/notes").to_model().vocabulary
    _, out, log = cli(*INDEX, "sync=true")
    assert ("0 added, 0 updated, 0 removed" in out, "stale" in log) == (True, False)


def test_lines_without_ids_are_synced_by_their_content(cli):
    command = "index", "data.path=lines.txt", "output=index", "sync=true"
    Path("lines.txt").write_text("red fox\nold owl\nred fox\n")
    assert "3 documents" in cli(*command, *SMALL)[1]
    Path("lines.txt").write_text("new cat\nold owl\nred fox")
    assert "1 added, 0 updated, 1 removed" in cli(*command, *SMALL)[1]


@pytest.mark.parametrize("content", [None, "", "id,status,text\n", "id,text\n1, \n"])
def test_a_sync_whose_data_is_missing_or_empty_is_refused(cli, tickets, content):
    Path("tickets.csv").unlink() if content is None else Path("tickets.csv").write_text(content)
    status, _, err = cli("index", "data.path=tickets.csv", "output=runs/notes", "sync=true")
    assert (status, "tickets.csv" in err, len(riemb.load("runs/notes"))) == (1, True, 3)


def test_where_takes_one_value_or_several_and_fields_come_back_as_typed(cli, tickets):
    (hit,) = hits(cli, "text=printer", "where.status=open")
    assert hit["fields"] == {"status": "open", "code": "007"}
    for keys in (
        ["where.status=done,new"],
        ["where.status=[done, new]"],
        ["where.code=8", "where.code=9"],
    ):
        assert {hit["id"] for hit in hits(cli, "text=printer", *keys)} == {"2", "3"}
    assert hits(cli, "text=printer", "where.code=7") == []


def test_documents_are_added_updated_and_removed_in_place(cli, tickets):
    Path("more.csv").write_text("id,text\n4,scanner\n")
    command = "index", "output=runs/notes"
    assert "no document has the id '4'" in cli(*command, "data.path=more.csv", "update=true")[2]
    assert cli(*command, "data.path=more.csv", "add=true")[0] == 0
    Path("more.csv").write_text("id,text\n4,copier\n")
    assert cli(*command, "data.path=more.csv", "update=true")[0] == 0
    assert cli(*command, "remove=1,3")[0] == 0
    assert riemb.load("runs/notes").document_ids == ["2", "4"]
    assert hits(cli, "text=copier")[0]["id"] == "4"
    for key in "rank=2", "data.stemmer=english", "store_text=false":
        assert cli(*command, "remove=2", key)[0] == 1


def test_a_file_of_queries_gives_tables_with_passages_and_fields(cli, tickets):
    Path("q.txt").write_text("printer toner\nunheard\n")
    command = "search", "checkpoint=runs/notes", "queries=q.txt", "where.status=new"
    assert cli(*command, "output=hits.csv")[0] == cli(*command, "output=hits.jsonl")[0] == 0
    (row,) = csv.DictReader(Path("hits.csv").read_text("utf-8-sig").splitlines())
    record = json.loads(Path("hits.jsonl").read_text())
    assert (row["id"], row["text"], record["text"]) == ("3", "'=printer()", "=printer()")
    assert json.loads(row["fields"]) == record["fields"] == {"status": "new", "code": "9"}
    assert {q: len(own) for q, own in hits(cli, *command[2:]).items()} == {"1": 1, "2": 0}


def test_a_query_that_is_a_document_does_not_find_itself(cli, tickets):
    Path("q.tsv").write_text("1\tprinter jams\n2\tjams\n")
    found = hits(cli, "queries=q.tsv")
    assert [{hit["id"] for hit in found[name]} for name in "12"] == [{"2", "3"}, {"1", "2", "3"}]


def test_an_index_without_its_texts_is_renewed_from_the_data(cli):
    Path("a.txt").write_text("red fox\nold owl\n")
    cli("index", "data.path=a.txt", "output=index", "store_text=false", *SMALL)
    assert "with data.path" in cli("index", "output=index", "renew=true")[2]
    assert cli("index", "output=index", "renew=true", "data.path=a.txt", "threads=1")[0] == 0
    assert riemb.load("index").passages("fox")[0].text is None

"""A sync removes only what its own source has lost, and an index remembers how it was made."""

import shutil
from pathlib import Path

import pytest

import riemb

SMALL = "model.dim=8", "train.epochs=1", "threads=1"
SYNC = "index", "output=index", "sync=true"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def table(*numbers):
    return "id,text\n" + "".join(f"{number},cat dog{number}\n" for number in numbers)


def ids(folder="index"):
    return sorted(riemb.load(folder).document_ids)


@pytest.fixture
def notes(cli):
    write(
        {f"notes/{name}.txt": f"cat {name}" for name in ("a", "b", "c", "private/x", "private/y")}
    )


def test_an_exclusion_that_a_sync_set_is_kept_until_it_is_changed(cli, notes):
    cli("index", "data.path=notes", "output=index", *SMALL)
    assert "4 removed" in cli(*SYNC, "data.exclude=private/,a.txt,b.txt")[1]
    assert cli(*SYNC)[0] == cli(*SYNC, "data.path=notes")[0] == 0
    assert ids() == ["c.txt"]
    assert "4 added" in cli(*SYNC, "data.exclude=")[1]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_an_exclusion_follows_a_folder_that_is_renamed_or_copied(cli, notes, move):
    cli("index", "data.path=notes", "output=index", "data.exclude=private/", *SMALL)
    move("notes", "renamed")
    assert "0 added, 0 updated, 0 removed" in cli(*SYNC, "data.path=renamed")[1]
    Path("renamed/a.txt").unlink()
    assert "0 added, 0 updated, 1 removed" in cli(*SYNC)[1]
    assert cli("index", "output=index", "renew=true", "data.path=renamed")[0] == 0
    assert ids() == ["b.txt", "c.txt"]


def test_a_renewal_keeps_the_settings_until_they_are_given_again(cli, notes):
    def made_with():
        settings = riemb.load("index").to_model().settings
        return settings.model.whitening, settings.seed, settings.train.epochs, settings.model.dim

    cli("index", "data.path=notes", "output=index", "whitening=0", "seed=7", *SMALL)
    for keys, seed in ([], 7), (["seed=8"], 8), ([], 8):
        assert cli("index", "output=index", "renew=true", *keys)[0] == 0
        assert made_with() == (0, seed, 1, 8)


def test_two_indexes_of_folders_that_were_typed_alike_sync_with_their_own(cli, monkeypatch):
    home = Path.cwd()
    for project in "one", "two":
        write({f"{home}/{project}/notes/{project}.txt": "cat dog"})
        monkeypatch.chdir(home / project)
        cli("index", "data.path=notes", "output=index", *SMALL)
    assert cli("index", f"output={home}/one/index", "sync=true")[0] == 0
    assert ids(home / "one/index") == ["one.txt"]


def test_documents_behind_a_broken_link_stay(cli, notes):
    write({"share/s.txt": "cat tin"})
    Path("notes/share").symlink_to(Path("share").resolve())
    cli("index", "data.path=notes", "output=index", *SMALL)
    Path("share").rename("unmounted")
    Path("notes/a.txt").unlink()
    _, out, log = cli(*SYNC)
    assert ("1 removed" in out, "out of reach" in log, "share/s.txt" in ids()) == (True,) * 3


def test_documents_beside_another_index_stay(cli, notes):
    cli("index", "data.path=notes", "output=index", *SMALL)
    shutil.copy("index/riemb-index.sqlite", "notes/private")
    assert "0 removed" in cli(*SYNC)[1]


def test_a_sync_with_other_data_removes_nothing_unless_it_is_told(cli):
    write({"a.csv": table(1, 2, 3, 4), "b.csv": table(1, 2, 3, 9)})
    cli("index", "data.path=a.csv", "output=index", *SMALL)
    _, out, log = cli(*SYNC, "data.path=b.csv")
    assert ("1 added, 0 updated, 0 removed" in out, "remove_missing=true" in log) == (True, True)
    assert "0 removed" in cli(*SYNC)[1]
    assert "1 removed" in cli(*SYNC, "remove_missing=true")[1]


@pytest.mark.parametrize("change", [SYNC, ("index", "output=index", "renew=true")])
def test_each_source_loses_only_its_own_documents(cli, change):
    write({"a.csv": table(1, 2, 3), "b.csv": table(7, 8)})
    cli("index", "data.path=a.csv", "output=index", *SMALL)
    cli("index", "data.path=b.csv", "output=index", "add=true")
    write({"a.csv": table(1, 2), "b.csv": table(7)})
    assert cli(*change, "data.path=a.csv")[0] == 0
    assert ids() == ["1", "2", "7", "8"]
    assert cli(*change, "data.path=b.csv")[0] == 0
    assert ids() == ["1", "2", "7"]


def test_most_of_an_index_is_removed_only_when_a_key_says_so(cli):
    write({"a.csv": table(*range(10))})
    cli("index", "data.path=a.csv", "output=index", *SMALL)
    write({"a.csv": table(0, 1, 99)})
    status, _, log = cli(*SYNC)
    assert (status, "lacks 8 of the index's 10" in log, len(ids())) == (1, True, 10)
    assert "1 added, 0 updated, 8 removed" in cli(*SYNC, "remove_missing=true")[1]


def test_python_syncs_a_path_or_its_own_texts(words, notes):
    index = riemb.index(words, "notes", exclude="private/")
    index.add(["iron", "tin"], ids=["i", "t"])
    Path("notes/a.txt").write_text("dog")
    assert index.sync() == (0, 1, 0)
    assert index.sync(["iron", "zinc"], ids=["i", "z"]) == (1, 0, 1)
    assert index.sync("notes", exclude=["private/", "b*"]).removed == 1
    assert index.document_ids == ["a.txt", "c.txt", "i", "z"]

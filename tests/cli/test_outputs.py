"""A file holds what its suffix says, and a terminal gets only text."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest
from safetensors.numpy import load_file

COMMANDS = {
    "export": ["export"],
    "embed": ["embed", "data.path=texts.csv"],
    "search": ["search", "queries=queries.txt"],
    "tag": ["tag", "data.path=texts.csv", "word=apple"],
}


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, train(model="spectahedron", r1=2, r2=2, with_documents=True, output=folder)


@pytest.fixture
def write(cli, run):
    Path("texts.csv").write_text(
        "id,label,text\nt 1,Fruit,apple pear\nt2,fruit,fig apple\nt3,fruit,tin\n"
    )
    Path("queries.txt").write_text("q1\tapple\n")
    return lambda command, name, *keys: cli(
        *COMMANDS[command], f"checkpoint={run[0]}", f"output={name}", *keys
    )


def read_table(name):
    if ".parquet" in name:
        return pyarrow.parquet.read_table(name).to_pydict()
    if ".jsonl" in name:
        return pyarrow.json.read_json(name).to_pydict()
    layout = pyarrow.csv.ParseOptions(delimiter="\t" if ".tsv" in name else ",")
    table = pyarrow.csv.read_csv(name, parse_options=layout).to_pydict()
    if numbers := [table.pop(key) for key in list(table) if key[0] == "x"]:
        table["vector"] = np.array(numbers).T.tolist()
    return table


@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_of_table_holds_the_same_rows(write, run, command):
    tables = []
    for name in "a.parquet", "a.csv", "a.jsonl", "a.CSV.gz", "a.jsonl.gz", "a.tsv":
        keys = ["format=tsv"] * ((command, name) == ("export", "a.tsv"))
        assert write(command, name, *keys)[0] == 0
        tables.append(read_table(name))
    vectors = [np.float32(table.pop("vector", [])) for table in tables]
    assert all(table == tables[0] for table in tables)
    assert all((own == vectors[0]).all() for own in vectors)
    wanted = {
        "export": {"name": run[1].vocabulary.words},
        "embed": {"id": ["t 1", "t2", "t3"], "label": ["fruit"] * 3, "length": [2, 2, 1]},
        "search": {"id": [f"d{row}" for row, _ in run[1].search("apple")], "rank": [*range(1, 11)]},
        "tag": {"id": ["t 1", "t2"], "label": ["fruit"] * 2, "position": [0, 1]},
    }[command]
    assert {name: tables[0][name] for name in wanted} == wanted


def test_arrays_open_with_the_library_that_their_suffix_names(write, run):
    words, points = run[1].words.weight.detach(), run[1].embed(["apple pear", "fig apple", "tin"])
    for command, key, wanted in ("export", "vectors", words), ("embed", "documents", points):
        for suffix in "npy", "npz", "safetensors":
            assert write(command, f"{command}.{suffix}", "overwrite=true")[0] == 0
        found = np.load(f"{command}.npz"), load_file(f"{command}.safetensors")
        for array in np.load(f"{command}.npy"), found[0][key], found[1][key]:
            assert array == pytest.approx(wanted.numpy())
    assert np.load("export.npz")["names"].tolist() == run[1].vocabulary.words
    assert json.loads(Path("embed.documents.json").read_text())["ids"] == ["t 1", "t2", "t3"]


def test_a_trec_run_is_compressed_as_its_suffix_says(write):
    write("search", "run.trec.gz")
    assert gzip.decompress(Path("run.trec.gz").read_bytes()).startswith(b"q1 Q0 d")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["a.xlsx", "a.json", "a.pt", "a.h5", "a.csv.zip", "a.parquet.gz"])
def test_a_suffix_that_cannot_be_kept_is_refused(write, command, name):
    status, _, log = write(command, name)
    assert status == 1
    assert name[name.rindex(".") :] in log
    assert not Path(name).exists()


def test_a_format_that_contradicts_the_suffix_is_refused(write, cli, run):
    assert "does not fit" in write("export", "a.npy", "format=csv")[2]
    assert write("export", "vectors.100d")[0] == 0
    assert "is a folder" in cli("postprocess", f"checkpoint={run[0]}", "output=a.vec")[2]


@pytest.mark.usefixtures("inputs")
def test_ids_labels_and_file_names_reach_the_terminal_as_text(cli, train):
    train("control.jsonl", min_count=1, output="run")
    out = cli("search", "checkpoint=run", "text=gold")[1]
    assert len(out.splitlines()) == 3
    assert "\\x1b[2J" in out
    assert cli("search", "checkpoint=run", "queries=queries_ok.tsv")[0] == 0  # nothing is found
    Path("a\x1b[2J.txt").write_text("1\tgold\n")
    status, listed, log = cli("search", "checkpoint=run", "queries=a\x1b[2J.txt")
    assert (status, listed) == (1, "")
    train(["gold \x9b2J", "gold"], labels=["\u202eone", "\x07two"], min_count=1, output="labels")
    more = cli("neighbors", "checkpoint=labels", "document=0")[1:]
    missing = cli("search", "checkpoint=run", "queries=b\x1b[2J.txt")[2]
    assert "".join([out, log, *more, missing]).replace("\n", "").isprintable()

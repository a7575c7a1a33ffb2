"""From files and pairs to the pairs that are trained on."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
import torch

from riemb.graphs.corpus import numbered_graph, with_held_out
from riemb.graphs.edges import file_edges, given_edges
from riemb.sampling.batches import Edges
from riemb.sampling.edges import EdgeSampler
from riemb.text.fields import FileOptions

EDGES = [("Guide dog", "dog"), ("dog", "Mammal"), ("C++", "Mammal")]
CLOSURE = {*EDGES, ("Guide dog", "Mammal")}


def pairs_of(graph):
    rows = zip(*graph.training_pairs.nonzero(), strict=True)
    return {(graph.nodes[child], graph.nodes[parent]) for child, parent in rows}


def graph_of(edges, splits=None, closure=True, undirected=False):
    return numbered_graph(given_edges(edges, splits), closure, undirected)


def lines(separator, edges=EDGES):
    return "".join(separator.join(edge) + "\n" for edge in edges)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "child\tparent\n" + lines("\t")),
        ("a.csv", "\ufeffSource,Target\r\n" + lines(",").replace("\n", "\r\n")),
        ("a.csv", "parent;child\n" + lines(";", [edge[::-1] for edge in EDGES]) + ";Mammal\n"),
        ("a.txt", "# a comment\n" + lines("\t")),
        ("a.txt", lines("\t", [(*edge, "2", "train") for edge in EDGES])),
        ("a.jsonl", "".join(json.dumps({"child": c, "parent": p}) + "\n" for c, p in EDGES)),
        ("a.json", json.dumps(EDGES)),
    ],
)
def test_a_table_gives_the_same_closure_however_it_is_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert (
        pairs_of(numbered_graph(file_edges(tmp_path / name, FileOptions()), True, False)) == CLOSURE
    )


def test_a_first_edge_from_0_to_1_is_no_header_and_a_doubtful_row_is_asked_about(tmp_path):
    (path := tmp_path / "a.txt").write_text("0 1\n1 007\n")
    assert [edge[:2] for edge in file_edges(path, FileOptions()).edges] == [
        ("0", "1"),
        ("1", "007"),
    ]
    path.write_text("narrow\tbroad\ndog\tmammal\ncat\tmammal\n")
    with pytest.raises(ValueError, match="may be a header or an edge"):
        file_edges(path, FileOptions())
    for header, count in ("true", 2), ("false", 3):
        assert len(file_edges(path, FileOptions(header=header)).edges) == count


def test_the_keys_make_a_directed_or_an_undirected_graph():
    assert pairs_of(graph_of(EDGES, closure=False)) == set(EDGES)
    both_ways = {*EDGES, *(edge[::-1] for edge in EDGES)}
    assert pairs_of(graph_of([*EDGES, ("Mammal", "dog")], undirected=True)) == both_ways
    assert pairs_of(graph_of(np.array([[1, 2], [2, 30]]))) == {("1", "2"), ("2", "30"), ("1", "30")}


def test_oddities_are_handled_and_counted(caplog):
    edges = [("a", "b", 1), ("a", "b", 2), ("a", "a"), ("a", "c", 1), ("c", "d", 2)]
    with caplog.at_level(logging.INFO):
        graph = graph_of(edges)
    assert graph.training_pairs.toarray()[0].tolist() == [0, 1.5, 0.5, 1]
    for note in "left out: 1", "their weights: 1", "several parents: 1", "roots: 2":
        assert note in caplog.text


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (
            [("x", "a"), ("a", "b"), ("b", "c"), ("c", "a")],
            "(a → b → c → a|b → c → a → b|c → a → b → c)",
        ),
        ([("a", "b", -1)], "positive number"),
        (["a b"], r"must be \(child, parent\)"),
        ([("a", 1.5)], "a string or an integer"),
        ([("a", "a")], "no edge to train on"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises(ValueError, match=message):
        graph_of(edges)


def test_a_closure_that_cannot_fit_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr("riemb.runtime.devices.usable_memory", lambda _: 1e9)
    with pytest.raises(MemoryError, match="closure of about 199,9"):
        pairs_of(graph_of([(at, at + 1) for at in range(19_999)]))


def test_held_out_edges_do_not_come_back_through_the_closure():
    edges = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")]
    assert pairs_of(graph_of(edges, ["train", "", "Test", "dev"])) == {("a", "b"), ("b", "c")}
    whole = graph_of([(at, at // 2) for at in range(1, 64)])
    assert len(pairs_of(with_held_out(whole, 0.5))) == pytest.approx(
        len(pairs_of(whole)) / 2, abs=1
    )


def test_an_epoch_holds_each_pair_once_and_no_negative_is_true():
    graph = graph_of([(at, at + 1) for at in range(30)] + [(at, at % 7) for at in range(31, 400)])
    true = graph.training_pairs.toarray() > 0
    sampler = EdgeSampler(graph.training_pairs, Edges(20), 0.8, 10, 0, torch.device("cpu"))
    for epoch in 0, 9:
        seen = np.zeros(true.shape, int)
        for batch in map(sampler.draw, sampler.chunks(epoch, 3)):
            for child, rows, kinds in zip(
                batch.tokens, batch.window_rows, batch.pair_targets, strict=True
            ):
                negatives = rows[kinds < 0].tolist()
                np.add.at(seen[child], rows[kinds > 0].numpy(), 1)
                assert not true[child, negatives].any()
                assert len({*negatives} - {int(child)}) == len(negatives) >= 18
        assert (seen == true).all()


@pytest.mark.parametrize("header", ["", "child\tparent\n"])
def test_a_model_of_text_says_that_it_was_given_edges(cli, header):
    Path("a.txt").write_text(header + "".join(f"n{at}\tn{at // 2}\n" for at in range(1, 40)))
    quick = "train.epochs=1", "engine=torch", "data.min_count=1"
    assert "looks like an edge list" in cli("train", "data.path=a.txt", *quick)[2]
    Path("a.txt").write_text("".join(f"the cat {at}\n" for at in range(40)))
    assert "edge list" not in cli("train", "data.path=a.txt", *quick)[2]


@pytest.mark.parametrize("content", ["child, parent, weight\ndog, pet, １．５\n", "dog pet 1.5\n"])
def test_blanks_part_the_cells_only_where_nothing_else_does(tmp_path, content):
    (path := tmp_path / "edges.txt").write_text(content, "utf-8")
    assert file_edges(path, FileOptions()).edges == [("dog", "pet", 1.5, "train")]

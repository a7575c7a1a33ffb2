"""What a map holds, and where it puts its points."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import silhouette_score

import riemb
from riemb.maps import chart, layouts
from riemb.maps.figure import write_figure

TREE = [(child, (child - 1) // 3) for child in range(1, 121)]


def shown(path):
    page = Path(path).read_text("utf-8")
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


def places(data):
    return np.array([data["x"], data["y"]]).T


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    train(evaluate=False, output=(path := tmp_path_factory.mktemp("run")))
    return path


def test_a_run_s_documents_and_words_are_drawn(run, cli, topics):
    assert cli("map", f"checkpoint={run}", "output=documents.html")[0] == 0
    data = shown("documents.html")
    assert (data["texts"], data["names"][0]) == (topics[0], "d0")
    assert silhouette_score(places(data), topics[1]) > 0.5
    assert cli("map", f"checkpoint={run}", "table=words", "limit=9", "output=words.html")[0] == 0
    assert shown("words.html")["names"] == riemb.load(run).vocabulary.words[:9]
    assert cli("map", f"checkpoint={run}", "table=words", "output=words.pdf")[0] == 0
    assert Path("words.pdf").read_bytes().startswith(b"%PDF")
    assert "exists" in cli("map", f"checkpoint={run}", "output=words.pdf")[2]


def test_an_index_shows_the_texts_that_it_keeps(run, topics, tmp_path):
    riemb.map_model(riemb.index(riemb.load(run), topics[0][::10]), tmp_path / "map.html")
    assert shown(tmp_path / "map.html")["texts"] == topics[0][::10]


def test_points_beyond_the_sample_go_beside_their_neighbours(monkeypatch):
    monkeypatch.setattr(layouts, "_MOST_LAID_OUT", 40)
    groups = torch.arange(400) % 4
    points = torch.eye(4)[groups] + torch.randn(400, 4) / 20
    found = layouts.in_the_plane(lambda a, b: torch.cdist(points[a], points[b]), 400, 0)
    assert silhouette_score(found, groups) > 0.6


@pytest.mark.parametrize(("dim", "laid_out"), [(5, 4000), (5, 60), (2, 4000)])
@pytest.mark.wide
def test_a_hierarchy_is_drawn_in_the_disc_with_its_edges(dim, laid_out, tmp_path, monkeypatch):
    monkeypatch.setattr(layouts, "_MOST_LAID_OUT", laid_out)
    model = riemb.train(TREE, model="poincare", dim=dim, threads=1, progress=False, evaluate=False)
    riemb.map_model(model, tmp_path / "map.html")
    data = shown(tmp_path / "map.html")
    names, found, edges = list(map(int, data["names"])), places(data), np.array(data["edges"])
    assert sorted((names[child], names[parent]) for child, parent in edges) == TREE
    radii = np.linalg.norm(found, axis=1)
    assert radii.max() < 1
    assert (radii[edges[:, 0]] > radii[edges[:, 1]]).mean() > 0.9
    lengths = np.linalg.norm(found[edges[:, 0]] - found[edges[:, 1]], axis=1)
    assert np.median(lengths) < 0.3


@pytest.mark.wide
def test_a_sample_keeps_the_labelled_rows_and_those_to_label_next(run, topics, cli, monkeypatch):
    monkeypatch.setattr(chart, "MOST_POINTS", 25)
    pairs = enumerate(zip(*topics, strict=True))
    rows = (f"{text},{label * (row % 6 == 0)}\n" for row, (text, label) in pairs)
    Path("a.csv").write_text("text,label\n" + "".join(rows))
    assert (
        cli("classify", f"checkpoint={run}", "data.path=a.csv", "output=a", "label_next=4")[0] == 0
    )
    data = shown("a/map.html")
    origins = [data["groupings"][1]["names"][at] for (at,) in data["groupings"][1]["members"]]
    assert [origins.count(name) for name in ("given", "label next", "predicted")] == [15, 4, 6]
    assert [chance is None for chance in data["probabilities"]] == [o == "given" for o in origins]
    assert data["note"] == "A sample of 25 of the 90 documents"


def test_a_letter_that_the_font_lacks_gets_a_warning(tmp_path, caplog):
    made = chart.Map("t", "documents", 1, np.zeros((1, 2)), ["a"], ["a"], {"label": [["账单"]]})
    write_figure(made, tmp_path / "map.png")
    assert "font lacks some letters" in caplog.text

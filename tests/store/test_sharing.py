"""A model holds neither its texts nor a path that its user never typed."""

import pickle
import shutil
from pathlib import Path

import pytest

import riemb

pytestmark = pytest.mark.usefixtures("inputs")


@pytest.mark.parametrize("model", ["jose", "density"])
def test_a_model_holds_no_text_and_no_absolute_path(train, tmp_path, model):
    trained = train("docs.jsonl", model=model, min_count=1, output="run")
    index = riemb.index(trained, "papers.jsonl", add=model == "density", store_text=False)
    index.save("index")
    files = [*Path("run").iterdir(), *Path("index").iterdir()]
    content = b"".join([*map(Path.read_bytes, files), *map(pickle.dumps, (trained, index))])
    for secret in tmp_path.name, "kettle boils", "heart of the fish":
        assert secret.encode() not in content


def test_the_cache_knows_the_way_back_and_data_path_points_there_anew(cli, train, monkeypatch):
    run = Path("run").resolve()
    train("docs.jsonl", model="density", min_count=1, output="run")
    search = "search", f"checkpoint={run}", "text=ferry", "k=1"
    monkeypatch.chdir("stray")
    assert "crosses the harbour" in cli(*search)[1]
    shutil.move("../docs.jsonl", "moved.jsonl")
    status, out, log = cli(*search)
    assert (status, out.split()[:3]) == (0, ["id", "score", "d4"])
    assert "data.path" in log
    assert "has changed" in cli(*search, "data.path=../ligatures.jsonl")[2]
    assert "crosses the harbour" in cli(*search, "data.path=moved.jsonl")[1]
    assert cli(*search, "method=hybrid")[0] == 0


def test_texts_in_another_order_are_not_taken_for_the_model_s(train):
    Path("a.txt").write_text("red fox\nold owl\n")
    model = train("a.txt", min_count=1)
    Path("a.txt").write_text("old owl\nred fox\n")
    with pytest.raises(ValueError, match="has changed"):
        model.search("fox", method="hybrid")

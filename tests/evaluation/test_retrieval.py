import json
import random
from pathlib import Path

import bm25s
import pytest
import pytrec_eval
import torch

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.datasets.judgments import read_judgments
from riemb.text.bm25 import Bm25

WORDS = [f"w{number}" for number in range(40)]
NAMES = {"ndcg@10": "ndcg_cut_10", "recall@100": "recall_100", "mrr": "recip_rank"}


@pytest.fixture
def collection(tmp_path):
    """With twin documents, an empty query, grades from −1, and a judged document that is absent."""
    draw, folder = random.Random(0), tmp_path / "toy"
    texts = [" ".join(draw.choices(WORDS, k=4)) for _ in range(75)] * 2
    queries = [" ".join(draw.choices(WORDS, k=2)) for _ in range(11)] + ["unheard"]
    grades = {
        str(query): {str(d): draw.randint(-1, 3) for d in draw.sample(range(160), 40)}
        for query in range(12)
    }
    (folder / "qrels").mkdir(parents=True)
    for name, lines in ("corpus", texts), ("queries", queries):
        records = (json.dumps({"_id": str(at), "text": text}) for at, text in enumerate(lines))
        (folder / f"{name}.jsonl").write_text("\n".join(records))
    rows = [(query, d, grade) for query, own in grades.items() for d, grade in own.items()]
    beir = "".join(f"{query}\t{d}\t{grade}\n" for query, d, grade in rows)
    (folder / "qrels/dev.tsv").write_text("query-id\tcorpus-id\tscore\n" + beir)
    (tmp_path / "trec.qrels").write_text("".join(f"{q} 0 {d} {grade}\n" for q, d, grade in rows))
    riemb.index(riemb.Model.from_vectors(WORDS, torch.randn(40, 12)), folder, 3).save(
        tmp_path / "run"
    )
    return grades


@pytest.mark.parametrize("skip", ["false", "true"])
def test_the_measures_are_trec_evals_on_the_run_file(cli, collection, skip):
    shared = ["checkpoint=run", f"skip_own_id={skip}"]
    cli("search", *shared, "queries=toy/queries.jsonl", "k=100", "output=run.trec")
    run = pytrec_eval.parse_run(Path("run.trec").read_text().splitlines())
    each = pytrec_eval.RelevanceEvaluator(collection, set(NAMES.values())).evaluate(run)
    assert len(each) == 11
    wanted = {
        ours: sum(one[theirs] for one in each.values()) / 12 for ours, theirs in NAMES.items()
    }
    for where in [], ["data.path=toy"], ["queries=toy/queries.jsonl", "judgments=trec.qrels"]:
        _, out, err = cli("evaluate", *shared, "task=retrieval", "format=json", *where)
        assert list(json.loads(out).values()) == [pytest.approx(wanted)]
        assert "they stay in the ideal ranking" in err


def test_bm25_is_its_peers():
    draw = random.Random(0)
    texts = [draw.choices(WORDS, k=draw.randint(1, 30)) for _ in range(50)]
    peer = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    peer.index(texts, show_progress=False)
    query = ["w1", "w2", "w1"]
    # Lucene leaves out the constant factor k + 1.
    assert Bm25(texts).scores(query) == pytest.approx(2.2 * peer.get_scores(query), rel=1e-5)


def test_training_stores_the_score_with_its_baselines(cli, collection):
    small = ["model.dim=12", "train.epochs=1", "task=retrieval", "task.baselines=true"]
    assert cli("train", "model=density", "data.path=toy", "output=own", *small)[0] == 0
    stored = riemb.load("own").metrics
    assert list(stored) == ["retrieval", "retrieval/bm25", "retrieval/bm25_stemmed"]
    files = {"queries": "toy/queries.jsonl", "judgments": "trec.qrels", "baselines": True}
    assert (
        riemb.evaluate(riemb.load("run"), "retrieval", **files)["trec/bm25"]
        == stored["retrieval/bm25"]
    )


def test_a_model_that_does_not_fit_the_judgments_is_refused(train, collection, tmp_path):
    texts = ["w1 w2"] * 6
    for ids, message in (
        (None, "this model's lack theirs"),
        ("abcdef", "none of the documents"),
        ("112345", "'1' belongs to more than one document"),
    ):
        with pytest.raises(ValueError, match=message):
            riemb.evaluate(train(texts, ids=ids, epochs=1), "retrieval", path=tmp_path / "toy")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q 0 d 1\nq d\n", "line 2: 2 cells"),
        ("q d 1\nq d 2\n", "another grade"),
        ("a b c\n", "not a number"),
    ],
)
def test_bad_judgments_name_their_line(tmp_path, content, message):
    (tmp_path / "qrels").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_judgments(tmp_path / "qrels")


@pytest.mark.real_data
def test_an_index_beats_bm25_on_stories():
    folder = find_data_file("retrieval/fairytaleqa/corpus.jsonl").parent
    index = riemb.index(texts=folder, stemmer="english", progress=False)
    scores = riemb.evaluate(index, "retrieval", path=folder, split="dev", baselines=True)
    assert scores["fairytaleqa/dev"]["ndcg@10"] > scores["fairytaleqa/dev/bm25"]["ndcg@10"] > 0.6


@pytest.mark.real_data
def test_densities_beat_bm25_on_cranfield():
    model = riemb.train(
        data="cranfield", model="density", baselines=True, threads=1, progress=False
    )
    ours, bm25 = (model.metrics[name]["ndcg@10"] for name in ("retrieval", "retrieval/bm25"))
    assert ours > bm25 == pytest.approx(0.334, abs=1e-3)


def test_anyones_trec_run_is_scored_as_trec_eval_scores_it(cli, collection):
    draw = random.Random(1)
    run = {
        q: {str(d): draw.randint(0, 5) / 2 for d in draw.sample(range(160), 60)} for q in "01234"
    }
    lines = (f"{q} Q0 {d} 1 {score} theirs\n" for q in run for d, score in run[q].items())
    Path("theirs.trec").write_text("".join(lines))
    each = pytrec_eval.RelevanceEvaluator(collection, set(NAMES.values())).evaluate(run).values()
    wanted = {ours: sum(one[theirs] for one in each) / 12 for ours, theirs in NAMES.items()}
    command = "evaluate", "task=retrieval", "run=theirs.trec", "format=json"
    for judged in "judgments=trec.qrels", "data.path=toy":
        _, out, err = cli(*command, judged)
        assert list(json.loads(out).values()) == [pytest.approx(wanted)]
        assert "lacks 7 queries" in err
    Path("theirs.trec").write_text("0 Q0 5 1 2.0 a\n0 Q0 5 2 1.0 a\n")
    assert "line 2: query 0 already has document 5" in cli(*command, judged)[2]

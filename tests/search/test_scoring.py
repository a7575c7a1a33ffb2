import json
import pickle
from pathlib import Path

import pytest
import torch

import riemb

PAPERS = [
    {"_id": "10", "title": "Iron", "text": "zinc and tin"},
    {"_id": "2", "title": "", "text": "the cat, the dog\n\x1b[31mand the fox"},
    {"_id": "0", "title": "", "text": "unheard"},
    {"_id": "30", "title": "", "text": "plum fig lime"},
]


@pytest.fixture(scope="module")
def density(train):
    return train(model="density", r2=3)


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("method", ["words", "fit", "hybrid"])
@pytest.mark.parametrize("name", ["density", "jose", "grassmann", "long_matrix", "doc2vec"])
@pytest.mark.first_cases(3)
def test_each_method_finds_the_topic_and_skips_a_query_with_no_known_word(train, name, method):
    model = train(model=name, epochs=20, evaluate=False)
    texts = ["iron zinc gold tin lead", "unheard", "cat dog wolf fox goat"]
    metal, nothing, beast = model.search_many(texts, 5, method)
    assert [
        {model.document_labels[row] for row, _ in hits} for hits in (metal, nothing, beast)
    ] == [
        {"metal"},
        set(),
        {"beast"},
    ]
    assert dict(model.search(texts[0], 5, method)) == pytest.approx(dict(metal), abs=1e-4)
    with pytest.raises(ValueError, match="no known word"):
        model.search("unheard", method=method)


def test_the_default_method_is_hybrid_where_word_counts_are_stored_and_else_words(density, train):
    assert (
        density.search("cat")
        == density.search("cat", method="hybrid")
        != density.search("cat", 10, "words")
    )
    jose = train()
    assert jose.search("cat") == jose.search_many(["cat"])[0] != jose.search("cat", method="fit")
    with pytest.raises(ValueError, match="method must be one of"):
        jose.search("cat", method="bm25")
    with pytest.raises(ValueError, match="put it in a list"):
        jose.search_many("cat")


def test_among_equal_scores_the_top_k_is_the_start_of_a_longer_list():
    words = [f"w{number}" for number in range(200)]
    vectors = riemb.Model.from_vectors(words, torch.eye(4).repeat(50, 1))
    index = riemb.index(vectors, [[word] for word in words], rank=2)
    for query in (
        lambda k: index.search("w0", k),
        lambda k: index.to_model().document_neighbors(4, k),
        lambda k: vectors.neighbors("w4", k),
        lambda k: vectors.analogy("w1", "w5", "w4", k),
    ):
        whole = query(150)
        assert all(query(k) == whole[:k] for k in (1, 2, 7, 60))
    assert [row for row, _ in index.search("w0", 3)] == [0, 4, 8]


def test_an_index_is_saved_whole_and_serves_every_query_that_takes_documents(density, tmp_path):
    density.save(tmp_path / "run")
    for other in riemb.load(tmp_path / "run"), pickle.loads(pickle.dumps(density)):
        assert other.search("cat tin") == density.search("cat tin")
        assert torch.equal(other.embed(["cat tin"]), density.embed(["cat tin"]))
    assert riemb.load(tmp_path / "run", limit=20).search("the")
    assert density.metrics["classification"]["macro_f1"] > 0.9
    assert density.document_labels[density.document_neighbors("d40", 1)[0][0]] == "metal"
    first, second = density.documents.points[:2]
    assert density.similarity(first, second) == pytest.approx(
        dict(density.document_neighbors(0, 90))[1]
    )
    assert density.similarity("cat", "iron") == pytest.approx(
        dict(density.neighbors("cat", 30))["iron"]
    )
    assert riemb.export(density, tmp_path / "all.tsv", "documents").count == 90


def test_the_commands_index_add_and_search(cli, density):
    riemb.export(density, "vectors.txt")
    write_lines("papers.jsonl", PAPERS[:3])
    write_lines("new.jsonl", PAPERS[3:])
    first = ["index", "checkpoint=vectors.txt", "data.path=papers.jsonl", "rank=2", "output=papers"]
    status, _, err = cli(*first)
    assert (status, "The vectors lack 3 of the 12 tokens" in err) == (0, True), err
    assert "already holds a run" in cli(*first)[2]
    adding = ["index", "checkpoint=papers", "add=true", "output=more"]
    assert "'10' belongs to more than one document" in cli(*adding, "data.path=papers.jsonl")[2]
    assert "has rank 2" in cli(*adding, "data.path=new.jsonl", "rank=3")[2]
    assert cli(*adding, "data.path=new.jsonl")[0] == 0
    assert cli("search", "checkpoint=more", "text=fig", "method=hybrid")[1].split()[3] == "30"

    _, out, err = cli("search", "checkpoint=more", "text=dog zzz")
    header, best, *others = out.splitlines()
    assert header.split() == ["id", "score", "text"]
    assert (best.split()[0], len(others)) == ("2", 2)
    assert best.endswith("the cat, the dog \\x1b[31mand the fox")
    assert "\x1b" not in out
    assert "lacks 1 of the 2 query words: zzz" in err
    assert "no known word" in cli("search", "checkpoint=more", "text=zzz")[2]
    more = riemb.load("more")
    assert more.to_model().document_neighbors("30") == more.to_model().document_neighbors(3)


def test_a_file_of_queries_gives_a_trec_run_and_counts_the_empty_ones(cli, density):
    riemb.index(density, ["cat dog", "cat dog", "iron"], ids=["a", "b", "q3"]).save("run")
    write_lines(
        "q.jsonl", [{"_id": f"q{n}", "text": t} for n, t in enumerate(["cat", "zzz", "iron"], 1)]
    )
    command = ["search", "checkpoint=run", "queries=q.jsonl", "k=1", "skip_own_id=false"]
    assert "3 queries, 1 of them with no result" in cli(*command, "output=run.trec")[1]
    rows = [line.split() for line in Path("run.trec").read_text().splitlines()]
    assert [row[:4] for row in rows] == [["q1", "Q0", "b", "1"], ["q3", "Q0", "q3", "1"]]
    assert "overwrite=true" in cli(*command, "output=run.trec")[2]
    assert cli(*command, "skip_own_id=true")[1].splitlines()[1].startswith("q3 Q0 b 1")
    riemb.index(density, ["cat"], ids=["my file"]).save("blank")
    assert "'my file', which has a blank" in cli(*command, "checkpoint=blank")[2]


def test_hits_of_a_trained_model_show_rows_and_look_their_text_up(cli, train, topics):
    Path("lines.txt").write_text("\n".join(topics[0]))
    train("lines.txt", output="run")
    header, best = cli("search", "checkpoint=run", "text=cat", "k=1")[1].splitlines()
    assert header.split() == ["row", "score", "text"]
    assert best.split()[2:6] == topics[0][int(best.split()[0])].split()[:4]
    Path("lines.txt").write_text("cat\n" * 90)
    assert cli("search", "checkpoint=run", "text=cat")[1].split()[:3] != header.split()
    assert "has changed" in cli("search", "checkpoint=run", "text=cat", "method=hybrid")[2]


def test_a_stemmer_is_stored_and_applied_to_queries(train, tmp_path):
    texts = ["the dogs were running", "a cat sleeps", "universities agreed"] * 5
    train(texts, model="density", stemmer="english", output=tmp_path / "run")
    model = riemb.load(tmp_path / "run")
    assert {"dog", "run", "agre"} <= set(model.vocabulary)
    assert model.search("Dog runs", 1)[0][0] == 0
    assert model.row("Sleeping") == model.vocabulary["sleep"]
    for tokens in ["universities", "agreed"], model.tokenizer(texts[2]):
        assert torch.allclose(model.embed([tokens])[0], model.documents.points[2], atol=1e-5)
    assert train(texts, warm_start=tmp_path / "run").tokenizer.stemmer == "english"
    assert "dog" in train([text.split() for text in texts], stemmer="english").vocabulary
    with pytest.raises(ValueError, match=r"data\.stemmer must be one of .*german"):
        train(texts, stemmer="klingon")


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("grassmann", {}, "have no sign"),
        ("jose", {"add": True}, "add needs an index"),
        ("jose", {"rank": 17}, "between 1 and d = 16"),
        ("jose", {"texts": []}, "is empty"),
    ],
)
def test_an_index_that_cannot_be_made_is_refused(train, source, arguments, message):
    with pytest.raises(ValueError, match=message):
        riemb.index(train(model=source, epochs=1), **{"texts": ["cat"]} | arguments)


def test_imported_vectors_that_have_none_of_the_words_are_refused(words):
    with pytest.raises(ValueError, match="none of the words"):
        riemb.index(words, ["zzz"])

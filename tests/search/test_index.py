import copy
import json
import pickle
import random
from pathlib import Path

import pytest
import torch

import riemb
from riemb.ranking.scores import EXACT
from riemb.search import changes, encoding, postings, stored_passages

FIXTURES = Path(__file__).parents[1] / "fixtures"
LONG = (
    "The plum is ripe. " * 200 + "A Wolf took the goat from the barn. " + "The fig is not. " * 200
)


@pytest.fixture
def index(words):
    fields = [{"status": "open", "year": 2020, "tags": ["a", "b"]}, {"status": "done"}, {}]
    return riemb.index(words, ["cat dog", "cat iron", LONG], ids=["x", 7, "z"], fields=fields)


def found_ids(index, text, **options):
    return [index.document_ids[row] for row, _ in index.search(text, **options)]


def test_it_trains_its_own_words_from_texts_that_come_only_once(topics):
    texts, labels = topics
    index = riemb.index(texts=iter(texts), dim=16, subsample=0, threads=1, progress=False)
    assert {labels[row] for row, _ in index.search("iron", 25)} == {"metal"}
    assert (len(index), index.document_ids) == (90, None)


def test_a_hit_is_the_best_passage_of_its_document(index):
    (hit, *_) = index.passages("wolf barn")
    assert (hit.id, hit.row, hit.text) == ("z", 2, LONG[hit.start : hit.end])
    assert "A Wolf took the goat" in hit.text
    assert len(hit.text) < 1500
    assert index.search("wolf barn")[0] == (2, hit.score)
    assert [hit.id for hit in index.passages("plum", 3)] == ["z"] * 3
    assert len(index.search("plum")) == 3


def test_a_new_word_is_found_at_once_and_forgotten_with_its_document(index):
    with pytest.raises(ValueError, match="no known word"):
        index.search("kubernetes")
    index.add(["Kubernetes"], ids=["k"])
    assert found_ids(index, "kubernetes") == ["k"]
    index.update(["terraform"], ["k"])
    assert index.search_many(["kubernetes"]) == [[]]
    assert found_ids(index, "terraform") == ["k"]


def test_an_update_keeps_the_row_and_fields_and_a_removal_moves_rows_up(index):
    index.update(["tin tin tin"], ids=["x"])
    assert (index.passages("tin")[0].row, index.passages("tin")[0].fields["year"]) == (0, 2020)
    index.update(["tin tin tin"], ids=["x"], fields=[{"status": "new"}])
    assert index.passages("tin")[0].fields == {"status": "new"}
    index.remove([7])
    assert (index.document_ids, index.search("barn")[0][0]) == (["x", "z"], 1)
    index.remove(["x", "z"])
    assert (index.document_ids, index.search_many(["cat", "barn"])) == ([], [[], []])
    index.add(["cat"], ["again"])
    assert found_ids(index, "cat") == ["again"]


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.add(["fig", "tin"], ["new", "x"]), "'x' belongs to more than one"),
        (lambda index: index.add(["fig", "tin"], ["new"]), "1 ids for 2 texts"),
        (lambda index: index.add(["fig"], fields=["open"]), "a dict for each text"),
        (lambda index: index.add("fig"), "put it in a list"),
        (lambda index: index.update(["fig", "tin"], ["x", "new"]), "no document has the id 'new'"),
        (lambda index: index.update(["fig"]), "give the id"),
        (lambda index: index.remove(["x", "new"]), "no document has the id 'new'"),
        (lambda index: index.remove(["x", "x"]), "given twice"),
    ],
)
def test_a_refused_change_changes_nothing(index, change, message, is_stored, tmp_path):
    if is_stored:
        index.save(tmp_path)
    index.add(["lime"], ["unsaved"])
    before = index.passages("cat fig tin lime", 99)
    with pytest.raises(riemb.errors.UserError, match=message):
        change(index)
    assert index.passages("cat fig tin lime", 99) == before


def test_where_filters_before_the_top_k_and_changes_no_score(index):
    scores = dict(index.search("cat dog"))
    assert index.search("cat dog", 1, where={"status": "done"}) == [(1, scores[1])]
    assert found_ids(index, "cat dog", where={"status": ["done", "open"]}) == ["x", "7"]
    for where in {"year": 2020}, {"year": "2020"}, {"tags": "b", "status": {"open"}}:
        assert found_ids(index, "cat", where=where) == ["x"]
        assert found_ids(index, "cat", where=where, method="fit") == ["x"]
    assert index.search("cat", where={"tags": "b", "status": "done"}) == []
    with pytest.raises(
        ValueError, match="no document has the field 'state'; the fields are status"
    ):
        index.search("cat", where={"state": "open"})


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_give_the_index_that_is_built_afresh(words, seed, tmp_path, monkeypatch):
    for module in changes, encoding, postings, stored_passages:
        monkeypatch.setattr(module, "BLOCK_SLOTS", 8)
    draw, tokens = random.Random(seed), [*words.vocabulary, *(f"new{n}" for n in range(30))]

    def document():
        text = " ".join(draw.choices(tokens, k=draw.choice([0, 3, 20, 20, 700])))
        return text, {"team": draw.choice("abc")}

    def built(held):
        texts, fields = zip(*held.values(), strict=True)
        return riemb.index(words, texts, ids=list(held), fields=fields)

    def answers(index):
        found = {"ids": index.document_ids}
        for query in "cat new1", "new2 new3 tin tin":
            for where in None, {"team": "a"}:
                (ranked,) = index.rank([query], 999, EXACT, where)
                with index.reading() as stored:
                    for hit in stored.shown(ranked, 999):
                        key = (
                            query,
                            str(where),
                            hit.id,
                            hit.row,
                            hit.text,
                            hit.start,
                            str(hit.fields),
                        )
                        found[key] = pytest.approx(hit.score, rel=1e-5)
        return found

    held = {"first": ("cat", {"team": "a"})} | {f"d{n}": document() for n in range(6)}
    (index := built(held)).save(tmp_path)
    for step in range(15):
        others = list(held)[1:]
        names = draw.sample(others, min(len(others), draw.randint(1, 3)))
        action = draw.choice(["add", "add", "update", "remove"])
        names = [f"{step}-{n}" for n in range(3)] if action == "add" else names
        if action == "remove":
            index.remove(names)
            held = {name: own for name, own in held.items() if name not in names}
        else:
            held |= {name: document() for name in names}
            getattr(index, action)([held[n][0] for n in names], names, [held[n][1] for n in names])
        if draw.random() < 0.4:
            index.save()
            index = riemb.load(tmp_path)
        if step % 3 == 2:
            fresh, found = answers(built(held)), answers(index)
            assert found.pop("ids") == fresh.pop("ids") == list(held)
            assert {key: score.expected for key, score in found.items()} == fresh


def test_a_change_reaches_the_folder_when_it_is_saved(index, tmp_path):
    index.save(tmp_path / "a")
    reader = riemb.load(tmp_path / "a")
    index.remove(["x"])
    assert reader.document_ids == ["x", "7", "z"]
    with pytest.raises(ValueError, match="has not saved yet"):
        reader.remove(["z"])
    index.save(tmp_path / "a")
    assert reader.document_ids == ["7", "z"]
    index.add(["fox"], ["new"])
    index.save(tmp_path / "b")
    assert (len(reader), len(riemb.load(tmp_path / "b"))) == (2, 3)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        index.save(tmp_path / "a")
    index.save(tmp_path / "a", overwrite=True)
    assert found_ids(reader, "fox")[0] == "new"


def test_an_index_and_a_model_replace_each_other_only_when_told(index, words, tmp_path):
    words.save(tmp_path)
    for item in index, words, index:
        with pytest.raises(FileExistsError):
            item.copy().save(tmp_path) if item is index else item.save(tmp_path)
        (item.copy() if item is index else item).save(tmp_path, overwrite=True)
        assert type(riemb.load(tmp_path)) is type(item)
    assert {path.name for path in tmp_path.iterdir()} == {"README.md", "riemb-index.sqlite"}


def test_copies_and_pickles_answer_alike_and_change_alone(index):
    for twin in pickle.loads(pickle.dumps(index)), copy.deepcopy(index), index.copy():
        assert twin.passages("cat wolf") == index.passages("cat wolf")
        twin.remove(["x"])
    assert len(riemb.index(index, ["fig"], add=True)) == len(index) + 1 == 4
    assert b"riemb." not in pickle.dumps(index.passages("cat"))


def test_without_its_text_an_index_scores_the_same(index, words):
    bare = riemb.index(words, ["cat dog", "cat iron", LONG], store_text=False)
    assert bare.search("wolf barn") == index.search("wolf barn")
    hit = bare.passages("wolf barn")[0]
    assert hit.text is None
    assert "Wolf took" in LONG[hit.start : hit.end]


def test_imported_words_are_stemmed_and_match_in_any_case():
    vectors = riemb.Model.from_vectors(["Dogs", "Paris", "cats", "dog", "it's"], torch.eye(5))
    index = riemb.index(vectors, ["A dog in PARIS", "Cats", "running"], 2, stemmer="english")
    assert list(index.to_model().vocabulary) == ["dog", "pari", "cat", "it's"]
    assert [index.search(text)[0][0] for text in ("paris", "DOGS", "cat", "runs")] == [0, 0, 1, 2]


def test_with_subwords_a_misspelt_query_finds_its_word(train):
    index = riemb.index(train(model="jose_words", subwords=True), ["grape", "copper steel"])
    assert index.search("coppper")[0][0] == 1


def test_adding_to_a_model_of_densities_makes_each_document_a_passage_without_text(train):
    model = train(model="density", r2=3)
    index = riemb.index(model, ["zebra"], add=True, ids=["new"])
    assert index.document_ids == [*model.document_ids, "new"]
    hit, (row, score) = index.passages("iron zinc")[0], model.search("iron zinc")[0]
    assert (hit.text, hit.score) == (None, pytest.approx(score, rel=0.05))
    assert (index.document_labels[hit.row], model.document_labels[row]) == ("metal", "metal")
    assert index.passages("zebra")[0].text == "zebra"


def test_a_stored_index_without_counts_or_texts_can_be_added_to(caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = riemb.load(FIXTURES / "release_2" / "index")
    index = riemb.index(old, ["cow"], add=True, ids=["later"])
    assert isinstance(old, riemb.Model)
    assert "no word counts" in caplog.text
    assert found_ids(index, "iron zinc", k=4) == found_ids(old, "iron zinc", k=4)
    assert (
        index.to_model().document_neighbors("d0", 1)[0][0] == old.document_neighbors("d0", 1)[0][0]
    )
    index.remove(["d0"])
    assert len(index) == len(old.document_ids)


def test_it_serves_the_tasks_of_a_model(words, topics, tmp_path):
    index = riemb.index(words, topics[0], labels=topics[1])
    scores = riemb.evaluate(index, "classification", baselines=True)
    assert min(own["macro_f1"] for own in scores.values()) > 0.9
    assert riemb.export(index.to_model(), tmp_path / "all.npy", "documents").count == 90
    assert {row // 30 for row, _ in index.search("cat iron", where={"label": "fruit"})} == {0}


def test_fields_of_json_keep_their_types_and_leave_out_the_text(words, tmp_path):
    rest = {"year": 2020, "price": 1.5, "open": True, "by": {"name": "Ana"}, "code": "007"}
    (path := tmp_path / "a.jsonl").write_text(
        json.dumps({"_id": 1, "title": "A", "text": "cat"} | rest)
    )
    (hit,) = riemb.index(words, path).passages("cat", where={"open": True, "price": "1.5"})
    assert (hit.id, hit.text, hit.fields) == ("1", "A cat", rest)


def test_a_large_corpus_trains_its_words_on_a_sample_and_is_indexed_whole(monkeypatch):
    monkeypatch.setattr("riemb.encoders.choice._MOST_TRAINED_DOCUMENTS", 2)
    index = riemb.index(None, ["a b", "c d", "e f", "g h"], dim=8, epochs=1, progress=False)
    assert (sorted(index.to_model().vocabulary), index.search("h")[0][0]) == (list("abef"), 3)


def test_it_is_renewed_in_place_and_keeps_other_writers_out_until_it_is_saved(tmp_path):
    riemb.index(None, ["red fox", "old owl"], ids=["a", "b"], dim=16, epochs=2, seed=5).save(
        tmp_path
    )
    index = riemb.load(tmp_path)
    index.add(["zebra stripes"], ids=["c"])
    index.renew(rank=2)
    with pytest.raises(ValueError, match="not saved yet"):
        riemb.load(tmp_path).remove(["a"])
    index.save()
    model = riemb.load(tmp_path).to_model()
    assert ("zebra" in model.vocabulary, model.document_ids) == (True, ["a", "b", "c"])
    assert (model.documents.points.shape, model.settings.seed) == ((3, 16, 2), 5)


def test_it_does_not_pass_for_a_model(words):
    index = riemb.index(words, ["cat dog", "iron"])
    assert not hasattr(index, "documents")
    index.to_model().documents.points.zero_()
    assert index.to_model().documents.points.any()


def test_named_queries_are_answered_as_a_run_or_a_table(words, tmp_path):
    index = riemb.index(words, ["cat dog", "iron zinc"], ids=["beasts", "metals"])
    answers = riemb.answer_queries(index, {"q1": "zinc"}, k=1)
    assert next(answers.trec_lines()).split()[:4] == ["q1", "Q0", "metals", "1"]
    answers.save(tmp_path / "hits.jsonl")
    assert json.loads((tmp_path / "hits.jsonl").read_text())["text"] == "iron zinc"

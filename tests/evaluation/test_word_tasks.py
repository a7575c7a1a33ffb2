import json
import math
import os
from pathlib import Path

import pytest

import riemb
from riemb.datasets.pairs import read_word_pairs as read_pairs
from riemb.datasets.word_files import read_analogies, read_categories
from riemb.evaluation.categorization import purity
from riemb.io.lines import read_lines


@pytest.fixture
def model(model_of):
    angles = {"cat": 0, "dog": 0.1, "fox": 0.3, "tin": 1.5, "zinc": 1.6}
    return model_of("euclidean", {w: [3 * math.cos(a), 3 * math.sin(a)] for w, a in angles.items()})


@pytest.fixture
def file(tmp_path):
    def write(content, encoding="utf-8"):
        (tmp_path / "mine.txt").write_bytes(content.encode(encoding))
        return tmp_path / "mine.txt"

    return write


def test_word_similarity_by_hand(model, file):
    path = file("Cat dog 9\ncat fox 3\ncat tin 4\ncat zinc 1\ncat unicorn 5\n")
    assert riemb.evaluate(model, "word_similarity", path=path) == {
        "mine": {"spearman": pytest.approx(1 - 6 * 2 / (4 * 15)), "covered": 4, "total": 5}
    }


def test_analogies_are_scored_by_section(model, file):
    path = file(": one\ncat dog tin zinc\ncat dog tin fox\n: two\ncat dog tin unicorn\n")
    scores = riemb.evaluate(model, "analogy", path=path)
    assert scores["mine/one"] == {"accuracy": 0.5, "covered": 2, "total": 2}
    assert math.isnan(scores["mine/two"]["accuracy"])
    assert scores["mine"] == {"accuracy": 0.5, "covered": 2, "total": 3}


def test_purity_by_hand(model, file):
    assert purity("aabbbc", [0, 0, 0, 1, 1, 1]) == pytest.approx(4 / 6)
    path = file("word,category\ncat,a\ndog,a\nfox,m\ntin,m\nzinc,m\nunicorn,a\n")
    scores = riemb.evaluate(model, "categorization", path=path)["mine"]
    assert scores == {"purity": 0.8, "covered": 5, "total": 6}


@pytest.mark.parametrize(
    "content",
    [
        "cat dog 7.5\nnan null 1\n",
        "Word 1;Word 2;Mean\r\ncat;dog;7,5\r\n\r\nnan;null;1",
        'My pairs\n"a","b","sd","score"\n"cat","dog",0.2,7.5\n"nan","null",0.1,1\n',
        "\tword1\tword2\tPOS\tsim\n0\tcat\tdog\tN\t7.5\n1\tnan\tnull\tN\t1\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pairs_read_the_same_however_they_were_saved(file, content, encoding):
    found = [pair[:3] for pair in read_pairs(file(content, encoding))]
    assert found == [("cat", "dog", 7.5), ("nan", "null", 1)]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_pairs, "", "holds no rows"),
        (read_pairs, "a,b,1\nc,d,high\ne,f,2\n", "line 2: the score in column 3, 'high'"),
        (read_pairs, "a,b,1\nc,d,2,5\ne,f,2\n", "line 2: 4 cells"),
        (read_analogies, "a b c d\na b c\n", "line 2: 3 cells where the table has 4"),
        (read_categories, "x,y,z\na,b,c\n", "name two of them word and category in a header"),
    ],
)
def test_a_bad_benchmark_file_gets_its_cause(file, read, content, message):
    with pytest.raises(ValueError, match=message):
        read(file(content))


def test_the_commands_print_scores_with_their_coverage(cli, model, file):
    model.save("run")
    own = "data.path=" + str(file("cat dog 9\ncat tin 4\ncat unicorn 5\n"))
    assert cli("evaluate", "checkpoint=run", own)[1].split("\n")[1].split() == [
        "mine",
        "1.0000",
        "2/3",
        "(67%)",
    ]
    assert (
        json.loads(cli("evaluate", "checkpoint=run", own, "format=json")[1])["mine"]["total"] == 3
    )
    assert "has the data sets wordsim353" in cli("evaluate", "checkpoint=run", "data=nope")[2]
    assert (
        cli("analogy", "checkpoint=run", "a=cat", "b=dog", "c=tin", "k=1")[1].split()[0] == "zinc"
    )


def test_classification_repeats_the_score_of_training(train):
    model = train(epochs=1, seed=3)
    assert riemb.evaluate(model, "classification") == {"topics": model.metrics["classification"]}


@pytest.mark.real_data
def test_the_public_benchmarks_give_the_reference_values_on_glove(model_of):
    folder = Path(os.environ["RIEMB_DATA"])
    rows = [line.split(" ") for line in read_lines(folder / "glove.6B.50d.top50k.txt.xz")]
    glove = model_of("euclidean", {word: list(map(float, values)) for word, *values in rows})
    scores = riemb.evaluate(glove, "word_similarity")
    assert [s["total"] for s in scores.values()] == [353, 3000, 999, 3500, 65, 2034, 287]
    # Computed with NumPy in float64.
    found = [scores[name]["spearman"] for name in ("wordsim353", "men", "simlex999")]
    assert found == pytest.approx([0.525, 0.659, 0.265], abs=1e-3)

    analogies = riemb.evaluate(glove, "analogy")
    assert len(analogies) == 15
    assert analogies["google"]["accuracy"] == pytest.approx(0.497, abs=1e-3)
    assert riemb.evaluate(glove, "contextual_similarity")["scws"]["total"] == 2003
    assert riemb.evaluate(glove, "categorization", "ap")["ap"]["purity"] > 0.5


def test_the_score_may_come_first_and_a_total_row_is_no_pair(tmp_path):
    from riemb.datasets.sentence_pairs import read_own

    (path := tmp_path / "pairs.csv").write_text("score,a,b\n7.5,cat,dog\n1,sun,tea\n")
    assert [pair[:3] for pair in read_pairs(path)] == [("cat", "dog", 7.5), ("sun", "tea", 1)]
    path.write_text("a,b,score\ncat,dog,7.5\nsun,tea,1\nTotal,,8.5\n")
    for read in read_pairs, read_own:
        with pytest.raises(ValueError, match="line 4: a pair needs two"):
            read(path)

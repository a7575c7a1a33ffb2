import pytest


@pytest.fixture(scope="module")
def checkpoint(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "a=1, b"
    train(output=folder)
    return f"checkpoint={folder}"


def test_it_lists_the_nearest_words(cli, checkpoint, topic_words):
    status, out, _ = cli("neighbors", checkpoint, "word=Café", "k=3")
    words = [line.split()[0] for line in out.splitlines()]
    assert (status, len(words)) == (0, 3)
    assert set(words) < set(topic_words["fruit"])


def test_it_lists_the_nearest_documents_with_their_labels(cli, checkpoint):
    _, out, _ = cli("neighbors", checkpoint, "document=d40", "k=2")
    assert [line.split()[2] for line in out.splitlines()] == ["label", "metal", "metal"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["word=aple"], "near spellings: apple"),
        (["word=null"], "'null' is not in the vocabulary"),
        (["document=7"], "no document has the id '7'"),
        ([], "either word=WORD, document=ID or text="),
        (["word=cat", "k=0"], "k must be at least 1"),
        (["wrod=cat"], "did you mean word"),
        (["word=cat", "checkpoint=."], "has no model.json"),
    ],
)
def test_a_bad_query_gets_its_cause(cli, checkpoint, arguments, message):
    status, _, err = cli("neighbors", checkpoint, *arguments)
    assert status == 1
    assert message in err

"""Downloads from a server on loopback, of archives laid out like the publishers'."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from riemb.datasets.converters import as_it_is
from riemb.datasets.corpora import named_source
from riemb.datasets.downloads import find_data_file
from riemb.datasets.judgments import named_benchmark, read_judgments
from riemb.datasets.publishers import PUBLISHED, sts_files
from riemb.datasets.query_files import read_query_file
from riemb.datasets.word_files import read_categories
from riemb.evaluation import sts


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points every publisher at loopback; `publish(name, content)` serves that file's download."""
    served, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            content = served.get(self.path)
            self.send_response(404 if content is None else 200)
            if self.path.endswith("cran.tar.gz"):  # as its host is reported to
                self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    base = f"http://127.0.0.1:{server.server_port}"
    for name, entry in PUBLISHED.items():
        monkeypatch.setitem(
            PUBLISHED, name, entry._replace(url=f"{base}/{entry.url.partition('://')[2]}")
        )
    monkeypatch.setenv("RIEMB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("RIEMB_OFFLINE")
    monkeypatch.delenv("RIEMB_DATA", raising=False)

    def serve(name, content, genuine=True):
        url = PUBLISHED[name].url
        served[url.removeprefix(base)] = content
        for other, entry in PUBLISHED.items():
            if entry.url == url and entry.checksum and genuine:
                PUBLISHED[other] = entry._replace(
                    checksum=f"md5:{hashlib.md5(content).hexdigest()}"
                )
        return requests

    yield serve
    server.shutdown()
    server.server_close()


STS_ROW = b'main\tfile\t2012\t1\t4.5\t"one\ttwo\textra\n'
CORPORA = {
    "20news": (
        "20news.tsv",
        tar_of(
            {
                "20news-bydate-test/sci.med/9": b'"caf\xe9\n\tau lait',
                "20news-bydate-train/rec.autos/7": b"car",
            }
        ),
        [("car", "rec.autos", "train"), ('"café au lait', "sci.med", "test")],
    ),
    "movie_reviews": (
        "movie-reviews.tsv",
        zip_of({"movie_reviews/README": b"x", "movie_reviews/pos/cv0_1.txt": b"good \nfilm"}),
        [("good film", "pos", None)],
    ),
    "imdb": (
        "imdb.tsv",
        tar_of(
            {
                "aclImdb/train/neg/0_3.txt": b"a<br />b",
                "aclImdb/train/unsup/0_0.txt": b"c",
                "aclImdb/train/urls_neg.txt": b"d",
            }
        ),
        [("a b", "neg", "train")],
    ),
    "text8": ("text8", zip_of({"text8": b" anarchism is"}), [(" anarchism is", None, None)]),
}


@pytest.mark.parametrize("data", CORPORA)
def test_a_corpus_is_downloaded_with_a_progress_bar_and_converted_once(publish, capsys, data):
    name, archive, expected = CORPORA[data]
    requests = publish(name, archive)
    for _ in range(2):
        assert [document[:3] for document in named_source(data).read()] == expected
    assert len(requests) == 1
    assert "100%" in capsys.readouterr().err


def test_semeval_and_category_files_are_converted(publish):
    for year, score in (2013, b"3.5"), (2014, b"1"):  # both years have a set called OnWN
        for pairs, scores in sts_files(year).values():
            publish(pairs, b"a\tb\nc\td\n")
            publish(scores, b"\n" + score + b"\n")
    assert dict(sts.read_sets("sts14"))["sts14/OnWN"] == [(1, "c", "d")]
    for split in "train", "dev", "test":
        publish(f"sts-benchmark/sts-{split}.csv", STS_ROW)
    assert [document.text for document in named_source("sts_benchmark").read()] == [
        '"one',
        "two",
    ] * 3
    assert dict(sts.read_sets("sts13"))["sts13/OnWN"] == [(3.5, "c", "d")]
    publish("categorization/ap.tsv", b",category,word\n0,animal,cat\n1,animal,\n")
    assert read_categories(find_data_file("categorization/ap.tsv")) == [("cat", "animal")]


def test_a_wrong_checksum_or_archive_leaves_no_data_file(publish, tmp_path):
    publish("20news.tsv", b"<html>sign in</html>", genuine=False)
    with pytest.raises(ValueError, match="does not have the checksum sha256:8f1b"):
        find_data_file("20news.tsv")
    publish("20news.tsv", tar_of({"other": b""}))
    with pytest.raises(ValueError, match="none of the expected files"):
        find_data_file("20news.tsv")
    assert not list(tmp_path.glob("cache/datasets/20news*"))


def test_offline_the_message_says_which_file_to_put_where_and_that_works(
    publish, tmp_path, monkeypatch
):
    saved = tmp_path / "cache" / "downloads" / "text8.zip"
    with pytest.raises(FileNotFoundError, match="HTTP 404") as refusal:
        find_data_file("text8")
    assert f"Save {PUBLISHED['text8'].url} as {saved}, or put text8 in" in str(refusal.value)
    monkeypatch.setenv("RIEMB_OFFLINE", "1")
    requests = publish(*CORPORA["text8"][:2])
    saved.write_bytes(CORPORA["text8"][1])
    assert find_data_file("text8").read_text() == " anarchism is"
    assert len(requests) == 1


@pytest.mark.real_data
def test_the_checksums_of_plain_files_are_those_of_the_real_ones():
    plain = {n: e for n, e in PUBLISHED.items() if e.convert is as_it_is and e.checksum}
    assert len(plain) == 12
    for name, entry in plain.items():
        algorithm, digest = entry.checksum.split(":")
        assert hashlib.new(algorithm, find_data_file(name).read_bytes()).hexdigest() == digest


def test_the_search_collections_and_ohsumed_are_converted(publish):
    corpus = b'{"_id": "7", "title": "A title.", "text": "A text."}\n'
    files = {"corpus.jsonl": corpus, "queries.jsonl": corpus, "qrels/train.tsv": b"7\t7\t1\n"}
    files = {f"scifact/{name}": content for name, content in files.items()}
    publish("retrieval/scifact/corpus.jsonl", zip_of(files | {"scifact/qrels/test.tsv": b"7 8 1"}))
    assert list(named_source("scifact").read()) == [("A title. A text.", None, None, "7", None)]
    assert read_judgments(named_benchmark("scifact").judgments["test"]) == {"7": {"8": 1}}

    papers = b".I 1\n.T\nlift .\n.A\nb.\n.B\nj.\n.W\nlift .\n  of wings\n.I 2\n.T\n.A\n.B\n.W\n"
    queries = b".I 001\r\n.W\r\nwhy\r\n.I 004\r\n.W\r\nhow\r\nso\r\n"
    files = {"cran.all.1400": papers, "cran.qry": queries, "cranqrel": b"1 1 2 \n2 1 -1\n2 2 4\n"}
    publish("retrieval/cranfield/corpus.jsonl", tar_of(files))
    assert [(d.id, d.text) for d in named_source("cranfield").read()] == [
        ("1", "lift . of wings"),
        ("2", ""),
    ]
    benchmark = named_benchmark("cranfield")
    assert read_query_file(benchmark.queries) == {"1": "why", "2": "how so"}
    assert read_judgments(benchmark.judgments["test"]) == {"1": {"1": 3}, "2": {"2": 1}}

    places = ["test/C01/003", "training/C04/001", "training/C02/001"]
    publish("ohsumed.jsonl", tar_of({f"ohsumed/{place}": b"a\n b" for place in places}))
    assert list(named_source("ohsumed").read()) == [
        ("a b", ["C02", "C04"], "train", "001", None),
        ("a b", ["C01"], "test", "003", None),
    ]


def test_a_missing_wikipedia_extract_is_not_replaced_by_another_corpus(publish):
    publish(*CORPORA["text8"][:2])
    with pytest.raises(FileNotFoundError, match="data=text8 is other Wikipedia text"):
        named_source("wikipedia")
    assert next(iter(named_source("text8").read())).text == " anarchism is"

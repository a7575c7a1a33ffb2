"""Threads, processes and failed writes lose no change to an index."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest

import riemb
from riemb.search import database

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")

# These run in a process of their own, since they limit it, fork it, or could crash it.
PROGRAMS = {
    "a full disk": """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
index.add(["dog " * 100_000], ids=["new"])
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("index/riemb-index.sqlite"), -1))
try:
    index.save()
    sys.exit("the save did not fail")
except OSError as error:
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
assert index.copy().document_ids == ["old", "new"]
index.save()
""",
    "a forked child that drops the index": """
index.add(["dog"], ids=["new"])
if not (child := os.fork()):
    assert len(index.search("dog")) == 2
    del index
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
index.save()
""",
    "threads that search while it moves": """
from concurrent.futures import ThreadPoolExecutor
index.add(["dog"], ids=["new"])
moving = True
def search():
    while moving:
        assert len(index.search("dog")) == 2
with ThreadPoolExecutor(3) as threads:
    searches = [threads.submit(search) for _ in range(3)]
    try:
        for name in [*"abcdefghij", "index"]:
            index.save(name, overwrite=True)
    finally:
        moving = False
    [future.result() for future in searches]
""",
}


@pytest.fixture
def index(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    riemb.index(words, ["cat"], ids=["old"]).save("index")
    return riemb.load("index")


def run(program):
    start = "import os, sys, riemb\nindex = riemb.load('index')\n"
    return subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True)


@needs_fork
@pytest.mark.parametrize("event", PROGRAMS)
@pytest.mark.first_cases(1)
def test_a_change_reaches_the_folder_despite(index, event):
    done = run(PROGRAMS[event])
    assert done.returncode == 0, done.stderr
    assert index.document_ids == ["old", "new"]


def test_a_save_goes_to_the_own_folder_after_a_change_of_directory(index, tmp_path):
    index.add(["dog"], ids=["new"])
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    index.save()
    assert (len(riemb.load(tmp_path / "index")), list(Path().iterdir())) == (2, [])


def test_a_save_writes_a_folder_again_that_was_deleted(index):
    index.add(["dog"], ids=["new"])
    shutil.rmtree("index")
    index.save()
    assert riemb.load("index").document_ids == ["old", "new"]


@pytest.mark.wide
def test_copying_the_folder_lets_no_second_writer_in(index, words):
    index.add(["dog"], ids=["new"])
    shutil.copytree("index", "backup")
    assert "has not saved yet" in run("index.add(['tin'], ids=['other']); index.save()").stderr
    with pytest.raises(ValueError, match="has not saved yet"):
        riemb.index(words, ["fig"]).save("index", overwrite=True)
    index.save()
    assert riemb.load("index").document_ids == ["old", "new"]


def test_two_threads_save_one_index(index):
    def add_and_save(thread):
        for number in range(10):
            index.add(["dog"], ids=[f"{thread}-{number}"])
            index.save()

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(add_and_save, "ab"))
    assert len(riemb.load("index")) == 21


def test_a_list_of_queries_does_not_block_a_save(index, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 5)
    writer, started, saved = riemb.load("index"), threading.Event(), threading.Event()

    def slow_tokenizer(text):
        started.set()
        saved.wait(0.01)
        return text.split()

    reader = riemb.load("index", tokenizer=slow_tokenizer)
    writer.add(["dog"], ids=["new"])
    with ThreadPoolExecutor(1) as thread:
        answers = thread.submit(reader.search_many, ["cat"] * 1000)
        started.wait()
        writer.save()
        saved.set()
    assert (len(answers.result()[0]), len(answers.result()[-1])) == (1, 2)


def test_a_windows_share_is_no_authority_of_the_uri():
    assert database.file_uri(PureWindowsPath(r"\\server\share\a b")) == (
        "file:////server/share/a%20b?mode=rw"
    )
    assert database.file_uri(PureWindowsPath(r"C:\a")) == "file:///C:/a?mode=rw"

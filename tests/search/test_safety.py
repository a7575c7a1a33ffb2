"""Whatever happens during a change, the folder holds the old index or the new one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import riemb

# A file may grow only so far. Beyond that, a write fails as on a full disk, or else kills.
LIMITED = """
import json, os, resource, signal, sys
import riemb.cli.index, riemb.search.building, riemb.api
for command, limit, kills in json.loads(sys.argv[1]):
    if not (child := os.fork()):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kills else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        try:
            riemb.cli.main(command)
        except SystemExit:
            os._exit(1)
        os._exit(0)
    print("status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
READER = """
import riemb, sys
index, seen = riemb.load("index"), set()
while "last" not in seen:
    hits = index.passages("cat", 99)
    versions = {hit.text.split()[1] for hit in hits}
    assert (len(hits), len(versions)) == (20, 1), hits
    if not versions <= seen:
        print(*versions, flush=True)
    seen |= versions
"""


def content(folder):
    return b"".join(path.read_bytes() for path in Path(folder).iterdir())


def write_table(name, version, rows=40):
    lines = (f"{n},cat {version} {'tin fig ' * 100}{version}{n}\n" for n in range(rows))
    Path(name).write_text("id,text\n" + "".join(lines))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")
@pytest.mark.parametrize("key", ["sync=true", "overwrite=true"])
@pytest.mark.wide
def test_a_kill_or_a_full_disk_leaves_the_old_index_or_the_new(cli, words, key):
    words.save("words")
    write_table("old.csv", "old"), write_table("new.csv", "new", 300)
    for name in "old", "new":
        assert cli("index", "checkpoint=words", f"data.path={name}.csv", f"output={name}")[0] == 0
    limits = [len(content("new")) * part // 6 for part in (1, 2, 3, 4, 5, 20)]
    command = ["index", "checkpoint=words", "data.path=new.csv", key]
    cases = [([*command, f"output={n}-{k}"], n, k) for n in limits for k in (False, True)]
    for _, limit, kills in cases:
        shutil.copytree("old", f"{limit}-{kills}")
    done = subprocess.run(
        [sys.executable, "-c", LIMITED, json.dumps(cases)], capture_output=True, text=True
    )
    statuses = [
        int(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("status")
    ]
    assert set(statuses) == {0, 1, -25}, done.stderr
    assert "Traceback" not in done.stderr
    assert any(Path().glob("*-True/*-journal")), "no kill came in the middle of a commit"
    for (_, limit, kills), status in zip(cases, statuses, strict=True):
        found, wanted = riemb.load(f"{limit}-{kills}"), riemb.load("old" if status else "new")
        assert [hit.text for hit in found.passages("cat", 999)] == [
            hit.text for hit in wanted.passages("cat", 999)
        ]
        assert cli(*command, f"output={limit}-{kills}")[0] == 0


@pytest.mark.wide
def test_a_reader_in_another_process_sees_one_version_at_a_time(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (index := riemb.index(words, ["cat first"] * 20, ids=range(20))).save("index")
    with subprocess.Popen(
        [sys.executable, "-c", READER], stdout=subprocess.PIPE, text=True
    ) as reader:
        for version in [*(f"v{n}" for n in range(10)), "last"]:
            assert reader.stdout.readline()
            for half in range(10), range(10, 20):
                index.update([f"cat {version}"] * 10, half)
            index.save()
        reader.communicate()
    assert reader.returncode == 0


@pytest.mark.parametrize("how", ["remove", "update"])
def test_a_removed_documents_text_words_and_fields_are_gone_from_the_folder(topics, tmp_path, how):
    texts = [*topics[0], "Quillfeather owes nineteen crowns. " * 300]
    fields = [{}] * 90 + [{"owner": "Marchbanks"}]
    index = riemb.index(None, texts, ids=range(91), fields=fields, dim=8, epochs=1, progress=False)
    index.save(tmp_path)
    secrets = b"owes nineteen", b"quillfeath", b"Marchbanks"
    assert all(secret in content(tmp_path) for secret in secrets)
    index.remove([90]) if how == "remove" else index.update(["cat"], [90], [{}])
    index.save()
    assert not any(secret in content(tmp_path) for secret in secrets)


def test_store_text_false_keeps_no_text_of_later_documents_either(cli, words):
    words.save("words")
    Path("a.jsonl").write_text('{"id": 1, "title": "Secret plan", "text": "cat eats fig"}')
    Path("b.jsonl").write_text('{"id": 2, "text": "dog eats tin"}')
    cli("index", "checkpoint=words", "data.path=a.jsonl", "output=index", "store_text=false")
    assert "2 documents" in cli("index", "data.path=b.jsonl", "output=index", "add=true")[1]
    assert not any(text in content("index") for text in (b"Secret", b"cat eats", b"dog eats"))


def test_a_damaged_index_is_named_and_can_be_replaced(words, tmp_path):
    riemb.index(words, ["cat"]).save(tmp_path)
    for damaged in content(tmp_path)[:20_000], b"not a database" * 99, b"":
        (tmp_path / "riemb-index.sqlite").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"riemb-index\.sqlite is damaged"):
            riemb.load(tmp_path)
        riemb.index(words, ["dog"]).save(tmp_path, overwrite=True)
        assert riemb.load(tmp_path).passages("dog")[0].text == "dog"

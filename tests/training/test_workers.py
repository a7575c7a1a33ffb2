import subprocess
import sys

import numpy as np
import pytest
import torch
import worker_runs
from threadpoolctl import threadpool_info, threadpool_limits

import riemb
from riemb.evaluation.tasks import TASKS
from riemb.runtime.devices import using_threads
from riemb.sampling.batches import Windows
from riemb.sampling.shares import deal
from riemb.sampling.windows import Sampler
from riemb.store.folder import RunFolder
from riemb.text.bags import Bags
from riemb.training.merging import Merger


@pytest.mark.wide
def test_every_family_gives_the_same_bytes_on_threads_and_processes_and_after_a_resume(
    topics_file, tmp_path
):
    for case in worker_runs.CASES:
        folder = tmp_path / case
        worker_runs.run(case, topics_file, folder / "one thread", stopped=folder / "then processes")
        worker_runs.run(case, topics_file, folder / "two threads", threads=2)
        assert (folder / "then processes" / "resume.safetensors").exists()
    launcher = "-m torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d"
    launcher += " --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    script = worker_runs.__file__, topics_file, tmp_path
    subprocess.run([sys.executable, *launcher.split(), *script], check=True, timeout=300)
    for case in worker_runs.CASES:
        worker_runs.run(case, topics_file, tmp_path / case / "then threads", threads=2)
        tables = [path.read_bytes() for path in (tmp_path / case).glob("*/model.safetensors")]
        assert (len(tables), len(set(tables))) == (5, 1), case
        assert not list((tmp_path / case).glob("*/.riemb-workers"))
        log = riemb.load(tmp_path / case / "processes").log
        assert log[-1]["loss"] < log[0]["loss"], case


@pytest.mark.parametrize("by_document", [True, False])
def test_the_workers_shares_hold_every_token_once(by_document):
    lengths = np.array([0, 5000, 3, 0, *np.random.default_rng(0).integers(1, 900, 200)])
    texts = Bags(np.arange(lengths.sum(), dtype=np.int32), np.append(0, lengths.cumsum()))
    sampler = Sampler(texts, np.ones(lengths.sum()), Windows(2, 1, 0, True), 0, torch.device("cpu"))
    found, owners = [], deal(lengths, 3)
    for worker in range(3):
        rows = torch.from_numpy(np.flatnonzero(owners == worker)) if by_document else None
        share = sampler.share(worker, 3, rows)
        batches = [share.draw(chunk) for chunk in share.chunks(0, 4)]
        found += [batch.tokens for batch in batches]
        assert share.tokens == pytest.approx(lengths.sum() / 3, rel=0.1)
        assert not by_document or all(torch.isin(b.documents, rows).all() for b in batches)
    assert torch.equal(torch.cat(found).sort().values, torch.arange(lengths.sum()))


@pytest.mark.parametrize(("first", "second"), [(None, 3), (3, None), (2, 5)])
def test_a_checkpoint_is_dealt_anew_to_another_number_of_workers(
    train, tmp_path, monkeypatch, first, second
):
    """That is what happens on another number of processes, if train.workers is not set."""
    settings, sizes = {"optimizer": "adam", "checkpoint_seconds": 1e-9}, [first, first, second]
    monkeypatch.setattr("riemb.training.pipeline._workers", lambda *_: sizes.pop(0))
    whole = train(**settings)

    def checkpoint(folder, state, tensors, real=RunFolder.checkpoint):
        real(folder, state, tensors)
        if state.tokens == 7 * 2700:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunFolder, "checkpoint", checkpoint)
    with pytest.raises(KeyboardInterrupt):
        train(**settings, output=tmp_path)
    resumed = train(**settings, output=tmp_path)
    assert resumed.log[-1]["tokens"] == 8 * 2700
    assert whole.similarity(resumed.documents.points, whole.documents.points).min() > 0.99


def test_more_workers_than_documents_train_and_are_pointed_out(train, topics, caplog):
    seen = []
    model = train(topics[0][:2], workers=3, min_count=1, callbacks=[lambda m, _: seen.append(m)])
    assert "too few or too long" in caplog.text
    assert len(model.documents) == 2
    torch.testing.assert_close(seen[-1].state_dict(), model.state_dict())


def test_threads_limit_the_scoring_too(train, monkeypatch):
    seen = set()

    def scores(*_):
        seen.update([torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())])
        return []

    monkeypatch.setattr(type(TASKS["clustering"]), "stored_scores", scores)
    with using_threads(2), threadpool_limits(2):
        train(task="clustering", threads=1)
    assert seen == {1}


@pytest.mark.parametrize("case", ["adam", "pooled", "glove", "senses", "subwords"])
def test_a_merge_finds_every_row_that_moved(case, topics, tmp_path, monkeypatch):
    def merge(self, *arguments, real=Merger.merge):
        real(self, *arguments)
        merges.append(all(torch.equal(c, t.shared) for t in self._tables for c in t.copies))

    # Each rare word is in one text, so most merges pass it by.
    texts = (f"{text} {f'rare{at} ' * 5}" for at, text in enumerate(topics[0]))
    (path := tmp_path / "texts.txt").write_text("\n".join(texts), "utf-8")
    merges = []
    monkeypatch.setattr(Merger, "merge", merge)
    monkeypatch.setitem(worker_runs.CASES[case], "merge_tokens", 60)
    monkeypatch.setitem(worker_runs.CASES[case], "checkpoint_seconds", 600)
    worker_runs.run(case, path, tmp_path / "run")
    assert len(merges) > 9
    assert all(merges)

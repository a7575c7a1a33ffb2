"""Fine-tuning of the tiny transformer, on questions that share no word with their answers."""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mock_cuda import mock_cuda

import riemb
from riemb.finetuning import trainer
from riemb.finetuning.mining import Miner
from riemb.finetuning.pairs import Pairs, Query, listed_pairs
from riemb.sentence_transformers import IGNORED, DensityLoss

ASKED = ["apple", "pear", "plum", "fig", "lime", "peach", "grape", "cafe"]
ANSWERED = ["iron", "zinc", "lead", "gold", "tin", "copper", "steel", "brass"]
TRIPLES = sorted({tuple(sorted(random.Random(n).sample(range(8), 3))) for n in range(200)})
PAIRS = [tuple(" ".join(own[at] for at in some) for own in (ASKED, ANSWERED)) for some in TRIPLES]
QUICK = {"lr": 0.01, "epochs": 6, "batch_size": 12, "device": "cpu", "progress": False}


def write_table(path="faq.csv", rows=PAIRS):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([("Question", "Answer"), *rows])


def index_of(encoder, texts):
    return riemb.index(encoder, texts, ids=range(len(texts)), progress=False)


@pytest.fixture(scope="module")
def tuned(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    return folder, riemb.finetune(encoder, PAIRS, folder, **QUICK)


@pytest.mark.wide
def test_it_learns_and_its_folder_gives_the_score_that_it_reported(tuned):
    folder, scores = tuned
    assert max(scores.values()) > scores[0] + 0.2
    pairs = listed_pairs(PAIRS, 0)
    index = index_of(riemb.Encoder(folder), pairs.documents)
    gains = [
        sum(1 / np.log2(at + 2) for at, (row, _) in enumerate(index.search(text)) if row in grades)
        for text, grades in pairs.validation
    ]
    assert np.mean(gains) == pytest.approx(max(scores.values()))
    assert index.text_encoder.statistics["token_gates"].any()
    assert "A fine-tuned encoder" in (folder / "README.md").read_text()
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".md", ".safetensors"}


@pytest.mark.wide
def test_the_folder_serves_a_classifier_and_clusters_and_is_not_overwritten(tuned, topics, encoder):
    classifier = riemb.Classifier(encoder=tuned[0], progress=False).fit(*topics)
    assert classifier.predict(["cat dog wolf"]).tolist() == ["beast"]
    assert len(riemb.cluster(topics[0], 3, encoder=tuned[0], progress=False).sizes) == 3
    with pytest.raises(FileExistsError, match="overwrite=true"):
        riemb.finetune(encoder, PAIRS, tuned[0])
    with pytest.raises(FileExistsError, match="holds no fine-tuned encoder"):
        riemb.finetune(encoder, PAIRS, encoder.name, overwrite=True)


@pytest.mark.wide
def test_training_scores_as_the_index_does_also_beyond_the_window(tuned):
    encoder = riemb.Encoder(tuned[0], query_prompt="query: ", passage_prompt="passage: ")
    queries, passages = ["apple fig", "cat"], ["iron tin", " ".join(ANSWERED * 9), "cat dog cat"]
    index = index_of(encoder, passages)
    loss, fitted = DensityLoss(encoder.trainable(), index), index.text_encoder
    found = (
        loss._texts(encoder.features(queries, query=True)),
        loss._texts(encoder.features(passages)),
    )
    encoded = fitted.encode(passages, 1)
    bases = torch.nn.functional.normalize(encoded.factors, dim=1).numpy()
    wanted = [((q.tokens @ bases) ** 2).sum(2) @ q.weights for q in fitted.encode_queries(queries)]
    np.testing.assert_allclose(loss.head(*found).detach(), wanted, atol=1e-3)
    vectors = torch.stack([text.text_vector for text in found[1]])
    torch.testing.assert_close(vectors, encoded.vectors, atol=1e-4, rtol=0)


def test_no_judged_or_held_out_document_is_a_negative(encoder):
    documents = [answer for _, answer in PAIRS]
    queries = [Query(documents[row], {row: 1, row + 1: 0, row + 2: 2}) for row in range(30)]
    pairs = Pairs([*documents, documents[1]], queries, [], {40, 41})
    batches = list(Miner(index_of(encoder, pairs.documents), pairs, 12, 0).epoch())
    positives = set()
    for batch in batches:
        assert not {documents[40], documents[41]} & set(batch.passages)
        for query, labels in zip(batch.queries, batch.labels, strict=True):
            judged = documents[documents.index(query) :][:3]
            assert [text in judged for text in batch.passages] == list(map(bool, labels))
            positives.add(batch.passages[labels.index(1)])
    assert positives == set(documents[:32])
    assert any(IGNORED in labels for batch in batches for labels in batch.labels)


def test_queries_are_held_out_by_document():
    pairs = listed_pairs(
        [*PAIRS, *((f"{question} again", answer) for question, answer in PAIRS)], 0
    )
    assert len(pairs.validation) == 2 * len(pairs.held) >= 10
    assert not any(query.relevant & pairs.held for query in pairs.training)


@pytest.mark.wide
def test_a_run_that_does_not_help_keeps_the_untrained_weights(encoder, tmp_path, caplog):
    same = [(answer, answer) for _, answer in PAIRS]
    scores = riemb.finetune(encoder, same, tmp_path, **QUICK | {"lr": 1.0, "epochs": 1})
    assert scores[0] == max(scores.values())
    assert riemb.Encoder(tmp_path).checksum == encoder.checksum
    assert "did not help" in caplog.text


@pytest.mark.wide
def test_an_interrupted_run_resumes_to_the_same_weights(tuned, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_SAVED_STEPS", 4)
    calls, real = [], DensityLoss.forward

    def forward(*arguments):
        calls.append(None)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(DensityLoss, "forward", forward)
    with pytest.raises(KeyboardInterrupt):
        riemb.finetune(encoder, PAIRS, tmp_path, **QUICK)
    assert riemb.finetune(encoder, PAIRS, tmp_path, **QUICK) == pytest.approx(tuned[1])
    assert len(calls) == max(tuned[1]) + 2
    torch.testing.assert_close(riemb.Encoder(tmp_path).learnt, riemb.Encoder(tuned[0]).learnt)


def test_bad_pairs_get_their_cause(cli, transformer):
    def refusal(*keys):
        return cli("finetune", f"encoder={transformer}", "output=out", *keys)[2]

    write_table(rows=PAIRS[:5])
    assert "too few pairs: 5 queries" in refusal("data.path=faq.csv")
    assert "no column 'ask'" in refusal("data.path=faq.csv", "question_column=ask")
    Path("corpus.csv").write_text("id,text\nd1,iron\n")
    Path("queries.csv").write_text("id,text\nq1,apple\n")
    Path("judged.txt").write_text("q1 0 other 1\n")
    judged = "queries=queries.csv", "judgments=judged.txt"
    assert "none of the documents that" in refusal("data.path=corpus.csv", *judged)
    assert "name their column" in refusal("data.path=faq.csv", "data.text_column=answer", *judged)
    assert not Path("out").exists()


@pytest.mark.wide
def test_the_command_takes_a_corpus_with_long_documents(cli, transformer):
    rows = (
        {"id": n, "text": f"{answer}. " * (150 if n < 3 else 1)}
        for n, (_, answer) in enumerate(PAIRS)
    )
    Path("corpus.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("queries.tsv").write_text("".join(f"q{n}\t{q}\n" for n, (q, _) in enumerate(PAIRS)))
    Path("judged.txt").write_text("".join(f"q{n} 0 {n} 1\n" for n in range(len(PAIRS))))
    keys = (
        "data.path=corpus.jsonl queries=queries.tsv judgments=judged.txt train.epochs=1 output=out"
    )
    status, out, log = cli("finetune", f"encoder={transformer}", *keys.split())
    assert status == 0, log
    assert out.splitlines()[1].split()[0] == "0"
    assert "too long for the encoder's window of 48 tokens" in log


@pytest.mark.wide
def test_two_processes_train_one_encoder(transformer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table()
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += [
        "-m",
        "riemb",
        "finetune",
        f"encoder={transformer}",
        "data.path=faq.csv",
        "output=out",
    ]
    keys = "train.lr=0.01", "train.epochs=8", "train.batch_size=12", "device=cpu", "threads=1"
    out = subprocess.check_output([*command, *keys], text=True, timeout=200)
    assert out.count("kept") == 1
    assert riemb.Encoder("out").learnt["token_gates"].any()


@pytest.mark.wide
def test_the_loss_trains_with_plain_columns_and_on_a_gpu_as_on_the_cpu(encoder):
    index, found = index_of(encoder, [answer for _, answer in PAIRS]), []
    with mock_cuda():
        for device in "cpu", "cuda:1":
            loss = DensityLoss(encoder.trainable(), index).to(device)
            optimizer, steps = torch.optim.SGD(loss.parameters(), 0.01), []
            for _ in range(3):
                columns = (loss.model.preprocess(list(own)) for own in zip(*PAIRS[:8], strict=True))
                moved = [
                    {key: own[key].to(device) for key in ("input_ids", "attention_mask")}
                    for own in columns
                ]
                optimizer.zero_grad()
                steps.append(loss(moved, None))
                steps[-1].backward()
                optimizer.step()
            found.append([step.item() for step in steps])
    assert found[0][-1] < found[0][0]
    assert found[1] == pytest.approx(found[0], rel=1e-3)


ON_A_GPU = """
import json, sys
from mock_cuda import mock_cuda
import riemb, riemb.finetuning.tuning

with mock_cuda(gpus=1) as counts:
    scores = riemb.finetune(sys.argv[1], "faq.csv", "out", **json.loads(sys.argv[2]))
print(json.dumps([list(scores.values()), counts["kernel", "native_layer_norm_backward"]]))
"""


@pytest.mark.wide
def test_the_whole_run_learns_on_a_gpu(transformer, tmp_path, monkeypatch):
    """In a process of its own, because the trainer's libraries remember which devices exist."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support"))
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "cuda:0")  # It does not ask `torch.cuda`.
    write_table()
    settings = json.dumps(QUICK | {"device": "cuda"})
    printed = subprocess.check_output([sys.executable, "-c", ON_A_GPU, transformer, settings])
    scores, backward_kernels = json.loads(printed)
    assert max(scores) > scores[0] + 0.2
    assert backward_kernels > 0
    assert riemb.Encoder("out", device="cpu").learnt["token_gates"].any()


def test_an_encoder_takes_no_kernels_from_the_hub(encoder):
    assert not encoder.trainable()[0].model.use_kernels

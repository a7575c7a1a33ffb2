import json
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import riemb


def test_scoring_during_a_run_leaves_its_result_as_it_is(train):
    watched = train(evaluate_every=2, task="classification", epochs=5)
    assert torch.equal(watched.words.weight, train(epochs=5).words.weight)


def test_scores_reach_the_log_tensorboard_and_the_report(train, tmp_path, cli):
    train(evaluate_every=2, tensorboard=True, task="classification", epochs=4, output="run")
    log = map(json.loads, (tmp_path / "run/log.jsonl").read_text().splitlines())
    scores = {r["epoch"]: r["scores"]["classification"]["macro_f1"] for r in log if "scores" in r}
    assert list(scores) == [2, 4]
    events = EventAccumulator("run/tensorboard").Reload()
    assert b"optimizer.lr" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    drawn = [event.value for event in events.Scalars("classification/macro_f1")]
    assert drawn == pytest.approx(list(scores.values()))
    train(task="classification", epochs=4, output="plain")
    widths = []
    for name in "run", "plain":
        cli("report", f"runs={name}")
        widths.append(int.from_bytes((tmp_path / name / "report/loss.png").read_bytes()[16:20]))
    assert widths[0] > widths[1]


def test_a_callback_ends_a_run_which_never_passes_for_the_whole_run(train, tmp_path):
    seen = []

    def stop_after_three(model, record):
        seen.append((record["epoch"], model.words.weight.clone()))
        model.words.weight.data.zero_()  # it is a copy
        return record["epoch"] >= 3

    model = train(callbacks=[stop_after_three], output=tmp_path)
    assert [epoch for epoch, _ in seen] == [1, 2, 3]
    assert torch.allclose(riemb.load(tmp_path).words.weight, seen[-1][1], atol=1e-6)
    assert model.metrics
    assert not (tmp_path / "resume.safetensors").exists()
    with pytest.raises(ValueError, match="a callback stopped it after epoch 3"):
        train(output=tmp_path)
    whole = train(output=tmp_path, overwrite=True)
    assert whole.log[-1]["epoch"] == whole.settings.train.epochs > 3


def test_a_callback_that_ends_the_last_epoch_leaves_the_whole_run(train, tmp_path):
    first = train(epochs=2, callbacks=[lambda _, record: record["epoch"] == 2], output=tmp_path)
    assert train(epochs=2, output=tmp_path).log == first.log


def test_bad_watchers_are_refused_before_training(train):
    with pytest.raises(ValueError, match="list of functions"):
        train(callbacks=["print"])
    with pytest.raises(ValueError, match="give an output"):
        train(tensorboard=True)


def test_a_sweep_calls_the_callbacks_that_it_names(cli, topics_file, monkeypatch):
    Path("noting.py").write_text(
        "def note(model, record):\n    print('noted', model.settings.seed, record['epoch'])\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    keys = [f"data.path={topics_file}", "train.epochs=2", "engine=torch", "evaluate=false"]
    out = cli("train", "-m", *keys, "seed=0,1", "train.callbacks=noting.note,noting.note")[1]
    assert (out.count("noted"), out.count("noted 1 2")) == (8, 2)
    assert "MODULE.FUNCTION" in cli("train", *keys, "train.callbacks=note")[2]

"""Records what the installed riemb offers and stores, for `test_release.py` to hold later ones to.

`python record.py FOLDER` wrote `tests/fixtures/release_1`, with commit ba34ddf installed. Those
files are never written again; a later release gets a folder of its own.
"""

import contextlib
import inspect
import io
import json
import os
import pickle
import re
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from unittest import mock

import torch

import riemb
from riemb.cli import main

MODULES = ["riemb", "riemb.geometry", "riemb.nn", "riemb.estimators"]
TEXTS = ["iron zinc gold tin iron zinc", "cat dog fox cow cat dog", "the tin cat the gold dog"] * 4
CORPUS = "id\tlabel\ttext\n" + "".join(f"d{i}\t{'abc'[i % 3]}\t{t}\n" for i, t in enumerate(TEXTS))
TINY = {"dim": 6, "epochs": 6, "min_count": 1, "subsample": 0, "threads": 1, "device": "cpu"}
INTERRUPTED = TINY | {"model": "grassmann", "r2": 2, "optimizer": "adam", "engine": "torch"}
QUICK = ["data.path=corpus.tsv", "data.min_count=1", "train.epochs=1", "engine=torch"]
QUICK += ["evaluate=false", "device=cpu"]
SWEEP = ["-m", "model=jose,grassmann", "optimizer.lr=0.05,1e-2", "data.tokenizer='words'"]


def parameters(function):
    return [
        [name, part.kind.name, "required" if part.default is part.empty else repr(part.default)]
        for name, part in inspect.signature(function).parameters.items()
    ]


def signatures():
    """The arguments of each public function, class and method; None for other attributes."""
    found = {}
    for module in MODULES:
        for name in import_module(module).__all__:
            item = getattr(import_module(module), name)
            found[f"{module}.{name}"] = parameters(item)
            bases = item.__mro__ if inspect.isclass(item) else []
            own = [base for base in bases if base.__module__.startswith("riemb")]
            for member in {member for base in own for member in vars(base)}:
                if member == "__call__" or not member.startswith("_"):
                    value = getattr(item, member)
                    is_routine = inspect.isroutine(value)
                    found[f"{module}.{name}.{member}"] = parameters(value) if is_routine else None
    return found


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main(list(arguments))
    return out.getvalue()


def commands():
    """Each command's keys with their defaults, as `--help` lists them."""
    names = re.findall(r"^  (\w+)  ", printed("--help"), re.MULTILINE)
    pages = {name: printed(name, "--help").split("Keys, with their defaults:")[1] for name in names}
    return {
        name: dict(re.findall(r"^  ([\w.]+)=(\S*)", page, re.MULTILINE))
        for name, page in pages.items()
    }


def groups():
    found = re.findall(r"^  (\w+)=(\w+(?: \| \w+)+)$", printed("train", "--help"), re.MULTILINE)
    return {group: options.split(" | ") for group, options in found}


def flat(settings, prefix=""):
    found = {}
    for key, value in settings.items():
        found |= flat(value, f"{key}.") if isinstance(value, dict) else {prefix + key: value}
    return found


def default_run(model):
    """The folder that a model's run goes to, and the settings that it stores."""
    folder = printed("train", f"model={model}", *QUICK).split("run folder: ")[1].strip()
    settings = flat(json.loads(Path(folder, "model.json").read_text())["settings"])
    del settings["train.threads"], settings["output"]
    return {"folder": Path(folder).as_posix(), "settings": settings}


def sweep_cells():
    printed("train", *SWEEP, *QUICK, "output=grid")
    return sorted(path.parent.name for path in Path("grid").glob("*/model.json"))


def answers(model):
    """What a stored model says."""
    return {
        "neighbors": model.neighbors("iron", 3),
        "documents": model.document_neighbors("d0", 3),
        "search": model.search("zinc gold", 3),
        "embed": model.embed(["cat dog the"]).flatten().tolist(),
    }


def store(folder):
    from riemb.storage.folder import RunFolder

    from riemb.estimators import AllButTheTop, DocumentEmbedder
    from riemb.nn import Embedding, InvariantFeatures

    def train(**settings):
        return riemb.train("corpus.tsv", progress=False, **settings)

    def checkpoint_and_stop(*arguments, real=RunFolder.checkpoint):
        real(*arguments)
        if arguments[1].tokens >= 200:
            raise KeyboardInterrupt

    model = train(model="grassmann", r2=2, output="finished", **TINY)
    with (
        mock.patch.object(RunFolder, "checkpoint", checkpoint_and_stop),
        contextlib.suppress(KeyboardInterrupt),
    ):
        train(output="interrupted", checkpoint_seconds=1e-9, **INTERRUPTED)
    for name in "finished", "interrupted":
        shutil.copytree(name, folder / name)
    network = torch.nn.Sequential(Embedding(model), InvariantFeatures(model.geometry.words, 2))
    estimator = DocumentEmbedder(dim=6, epochs=6, min_count=1, threads=1, device="cpu")
    estimator.set_params(settings={"subsample": 0}).fit(TEXTS)
    centring = AllButTheTop(1).fit(estimator.transform(TEXTS))
    torch.save({"model": model.state_dict(), "network": network.state_dict()}, folder / "state.pt")
    for name, item in {
        "model": model,
        "network": network,
        "estimators": (estimator, centring),
    }.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(item))
    return {
        "model": answers(model),
        "network": network(network[0].ids(["iron cat"])).flatten().tolist(),
        "estimators": centring.transform(estimator.transform(["iron cat"])).flatten().tolist(),
        "uninterrupted": train(**INTERRUPTED).documents.points.flatten().tolist(),
    }


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("corpus.tsv").write_text(CORPUS)
        record = {
            "signatures": dict(sorted(signatures().items())),
            "commands": commands(),
            "groups": groups(),
            "models": {model: default_run(model) for model in groups()["model"]},
            "cells": sweep_cells(),
            "answers": store(target),
        }
    lines = [
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in items.items()) + "\n}"
        if isinstance(items, dict)
        else f'"{part}": {json.dumps(items)}'
        for part, items in record.items()
    ]
    (target / "record.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

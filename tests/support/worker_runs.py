"""Toy runs of every family. Under torchrun, it trains and resumes those that its folder lacks."""

import shutil
import sys
from pathlib import Path
from unittest import mock

from riemb.config.keywords import settings_from_keywords
from riemb.store.folder import RunFolder
from riemb.sweeps.running import run_training
from riemb.training.processes import Processes, join_processes

CASES = {
    "adam": {"model": "jose", "optimizer": "adam", "workers": 2},
    "torch": {"model": "jose", "optimizer": "adam", "engine": "torch", "batch_size": 300},
    "long_matrix": {"model": "long_matrix", "optimizer": "adam"},
    "sphere_pretraining": {"model": "grassmann", "workers": 3},
    "pooled": {"model": "pv_dm"},
    "glove": {"model": "glove"},
    "senses": {"model": "senses", "split_count": 50},
    "subwords": {"model": "jose_words", "subwords": True},
    "density": {"model": "density"},
}
_SMALL = {"dim": 16, "epochs": 3, "subsample": 0, "device": "cpu", "evaluate": False}
_SMALL |= {"workers": 4, "merge_tokens": 400, "checkpoint_seconds": 1e-9}


def run(case, texts, output, threads=1, processes=None, stopped=None):
    """`stopped` gets a copy of the folder as a kill after the third checkpoint would leave it."""
    settings = settings_from_keywords(
        _SMALL | CASES[case] | {"threads": threads, "output": str(output)}
    )
    settings.data.path, calls = str(texts), []

    def checkpoint(folder, *arguments, real=RunFolder.checkpoint):
        real(folder, *arguments)
        calls.append(1)
        if stopped and len(calls) == 3:
            shutil.copytree(folder.path, stopped)

    with mock.patch.object(RunFolder, "checkpoint", checkpoint):
        run_training(settings, processes=processes or Processes())


if __name__ == "__main__":
    texts, root, processes = Path(sys.argv[1]), Path(sys.argv[2]), join_processes()
    for case in CASES:
        run(case, texts, root / case / "processes", 1, processes, root / case / "then threads")
        run(case, texts, root / case / "then processes", 1, processes)
    processes.leave()

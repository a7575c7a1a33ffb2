"""Tests, times and scores the CUDA path in one go; it needs pytest and 20 Newsgroups.

Speeds are for d = 100, window 5, 2 negatives and subsampling 1e-3, and count corpus tokens before
subsampling. A model's traffic is the least that its kernels can move: each centre word reads its
own row, its negatives', its window's and its document's. Caches can lift that above the card's
copy bandwidth. `--toy` runs every part at a tiny size, on the CPU if there is no GPU.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import torch
from floor import kept_share, mean_partners
from machine import describe_machine

import riemb

CASES = {
    "jose": {"model": "jose"},
    "jose, Adam": {"model": "jose", "optimizer": "adam"},
    "long_matrix (1,4)": {"model": "long_matrix"},
    "grassmann (1,3)": {"model": "grassmann"},
    "grassmann (3,3)": {"model": "grassmann", "r1": 3, "r2": 3},
    "spectahedron, Bures, r = 3": {"model": "spectahedron"},
    "lie, spd, n = 14": {"model": "lie"},
}
TIMED = {"window": 5, "negatives": 2, "subsample": 1e-3, "evaluate": False}
EPOCHS = {"triton": 20, "torch": 1}
TOY = {"window": 1, "negatives": 1, "epochs": 1, "subsample": 0}
KERNEL_TESTS = Path(__file__).parents[1] / "tests" / "training" / "test_triton_engine.py"


def run_kernel_tests(toy: bool) -> bool:
    chosen = "frozen_words" if toy else "not ampere"
    command = [sys.executable, "-m", "pytest", "-q", str(KERNEL_TESTS), "-k", chosen]
    return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0


def copy_bandwidth(device: str, floats: int, repeats: int = 20) -> float:
    """Bytes read and written in a second."""
    source = torch.rand(floats, device=device)
    target = source.clone()
    target[0].item()  # waits for the device
    start = time.perf_counter()
    for _ in range(repeats):
        target.copy_(source)
    target[0].item()
    return 2 * 4 * floats * repeats / (time.perf_counter() - start)


def bytes_per_token(model: riemb.Model) -> float:
    rows = 1 + model.settings["train"]["negatives"] + mean_partners(model)
    floats = rows * model.words.weight.shape[1]
    floats += 0 if model.documents is None else model.documents.weight.shape[1]
    return 4 * floats * kept_share(model)


def speed(model: riemb.Model) -> float:
    return model.log[-1]["tokens"] / model.log[-1]["seconds"]


def toy_data() -> dict:
    draw = random.Random(0)
    labels = ["abcd", "wxyz"] * 5
    return {"texts": [" ".join(draw.choices(label, k=6)) for label in labels], "labels": labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true")
    toy = parser.parse_args().toy
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not toy:
        sys.exit("torch sees no CUDA device; --toy tries this script without one")
    if device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"

    def train(**settings: object) -> riemb.Model:
        data = toy_data() | TOY | {"min_count": 1} if toy else {"data": "20news"}
        return riemb.train(device=device, progress=False, **settings | data)

    def report(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    start = time.perf_counter()
    card = torch.cuda.get_device_name() if device == "cuda" else "No GPU (Triton's interpreter)"
    print(f"{card}; {describe_machine('triton')}{'; toy sizes' if toy else ''}\n")
    passed = run_kernel_tests(toy)
    bandwidth = copy_bandwidth(device, 1 << (16 if toy else 28))
    print(
        f"Kernel tests {'pass' if passed else 'FAIL'}. Copy bandwidth {bandwidth / 1e9:.0f} GB/s.\n"
    )

    report("Model", "triton, M tokens/s", "torch, M tokens/s", "Ratio", "Share of bandwidth")
    report(*["---"] * 5)
    for name, case in CASES.items():
        fused, plain = (train(engine=e, epochs=n, **TIMED, **case) for e, n in EPOCHS.items())
        share = speed(fused) * bytes_per_token(fused) / bandwidth
        speeds = (f"{speed(model) / 1e6:.3g}" for model in (fused, plain))
        report(name, *speeds, f"{speed(fused) / speed(plain):.1f}", f"{share:.0%}")

    print("\n| Model, with its defaults | Macro-F1 | Seconds of training |\n|---|---|---|")
    for name in "jose", "long_matrix", "grassmann":
        model = train(model=name, engine="triton")
        score = model.metrics["classification"]["macro_f1"]
        report(name, f"{score:.4f}", f"{model.log[-1]['seconds']:.1f}")
    print(f"\nAll of this took {time.perf_counter() - start:.0f} s.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()

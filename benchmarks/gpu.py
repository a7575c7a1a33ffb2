"""The whole picture of the CUDA path in one command; it needs pytest and 20 Newsgroups.

It runs the kernel tests. Then it takes each model with its defaults. It checks one step against
autograd, on a full-size batch of a few frequent words, where a race would lose updates. It times
both engines over the last of three epochs, so that neither's warm-up counts. And it trains in full
on the GPU and on the CPU.

Tokens are counted before subsampling; GloVe's are pairs. The share of bandwidth is the least that
the kernels can move, over the GPU's speed of copying; caches can lift it above 100%. Quality is
macro-F1, or WordSim353 for a model of words alone.

`--toy` runs every part at a tiny size. Without a GPU it uses the tests' mocked CUDA device and
their executor of compiled kernels, and its figures mean nothing.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch
from floor import kept_share, mean_contexts
from machine import describe_machine

import riemb
from riemb.config.custom import CustomCode
from riemb.config.keywords import group_options, settings_from_keywords
from riemb.engines.probe import compare_with_torch
from riemb.training.resolution import resolve

TESTS = Path(__file__).parents[1] / "tests"
EDGE_MODELS = "inclusion", "poincare", "factorization"
CASES = {name: {"model": name} for name in group_options("model") if name not in EDGE_MODELS} | {
    "jose, Adam": {"model": "jose", "optimizer": "adam"},
    "grassmann (3,3)": {"model": "grassmann", "r1": 3, "r2": 3},
}
TOY = {"window": 1, "negatives": 1, "epochs": 1, "subsample": 0, "min_count": 1}
COLUMNS = ["Model", "Step equals autograd's", "triton, M tokens/s", "torch, M tokens/s"]
COLUMNS += ["Share of bandwidth", "Peak GB", "Quality on the GPU", "On the CPU"]


def run_kernel_tests(toy: bool) -> bool:
    chosen = ["-k", "step_many_rows" if toy else "cuda"]
    tests = [str(path) for path in TESTS.rglob("test_triton_engine.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not full_matrix", *tests, *chosen]
    return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0


def copy_bandwidth(floats: int, repeats: int = 20) -> float:
    """Bytes read and written in a second."""
    source = torch.rand(floats, device="cuda")
    target = source.clone()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        target.copy_(source)
    torch.cuda.synchronize()
    return 2 * 4 * floats * repeats / (time.perf_counter() - start)


def bytes_per_token(model: riemb.Model) -> float:
    rows = 1 + model.settings.train.negatives + mean_contexts(model)
    floats = rows * model.words.weight.shape[1]
    floats += 0 if model.documents is None else model.documents.weight.shape[1]
    return 4 * floats * kept_share(model)


def speed(model: riemb.Model) -> float:
    """Tokens a second in the last epoch."""
    before, last = [{"tokens": 0, "seconds": 0}, *model.log][-2:]
    return (last["tokens"] - before["tokens"]) / (last["seconds"] - before["seconds"])


def step_difference(settings: dict, toy: bool) -> str | None:
    from riemb.engines.triton_engine import TritonEngine

    chosen = {key: value for key, value in settings.items() if key not in ("texts", "labels")}
    family, _, recipe, _ = resolve(settings_from_keywords(chosen), CustomCode())
    recipe = family.stages(recipe, range(1))[-1].recipe
    # Gradient clipping would hide a lost update.
    recipe = replace(recipe, optimizer=replace(recipe.optimizer, clip=1e9))
    sizes = (8, 12) if toy else (65_536, 256)
    return compare_with_torch(TritonEngine, recipe, torch.device("cuda", 0), *sizes)


def quality(model: riemb.Model, pairs: Path | None) -> str:
    if model.documents is not None:
        (scores,) = riemb.evaluate(model, "classification").values()
        return f"{scores['macro_f1']:.4f}"
    data = None if pairs else "wordsim353"
    (scores,) = riemb.evaluate(model, "word_similarity", data, path=pairs).values()
    return f"{scores['spearman']:.4f}"


def measure(settings: dict, bandwidth: float, pairs: Path | None) -> list[str]:
    def train(**chosen: object) -> riemb.Model:
        return riemb.train(progress=False, evaluate=False, **settings | chosen)

    if difference := step_difference(settings, toy=bool(pairs)):
        return [f"NO: {difference}"]
    torch.cuda.reset_peak_memory_stats()
    fused = train(device="cuda", engine="triton")
    peak = torch.cuda.max_memory_allocated()
    # At toy size, one run serves for both.
    timed = fused if pairs else train(device="cuda", engine="triton", epochs=3)
    plain = train(device="cuda", engine="torch", epochs=len(timed.log))
    # At toy size, the torch engine spares the CPU its compiling.
    on_cpu = train(device="cpu", engine="torch" if pairs else "auto")
    is_counted = fused.settings.model.objective == "weighted_squares"
    return [
        "yes",
        *(f"{speed(model) / 1e6:.3g}" for model in (timed, plain)),
        "" if is_counted else f"{speed(timed) * bytes_per_token(fused) / bandwidth:.0%}",
        f"{peak / 1e9:.2f}",
        *(quality(model, pairs) for model in (fused, on_cpu)),
    ]


def report(toy_folder: Path | None) -> bool:
    start, toy = time.perf_counter(), toy_folder is not None
    data, pairs = {"data": "20news"}, None
    if toy_folder is not None:
        draw, labels = random.Random(0), ["abcd", "wxyz"] * 5
        data = TOY | {"texts": [draw.choices(label, k=6) for label in labels], "labels": labels}
        (pairs := toy_folder / "pairs.csv").write_text("a,b,9\na,x,1\nc,y,2\n")
    print(f"{torch.cuda.get_device_name()}; {describe_machine('triton')}{'; toy sizes' * toy}\n")
    passed, bandwidth = run_kernel_tests(toy), copy_bandwidth(1 << (16 if toy else 28))
    print(f"Kernel tests {'pass' if passed else 'FAIL'}. Copying: {bandwidth / 1e9:.0f} GB/s.\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name, case in CASES.items():
        if toy:
            case = case | ({"matrix_size": 5} if case["model"] == "lie" else {"dim": 16})
        cells = measure(case | data, bandwidth, pairs)
        passed &= cells[0] == "yes"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nAll of this took {time.perf_counter() - start:.0f} s.")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true")
    toy = parser.parse_args().toy
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if not torch.cuda.is_available():
            if not toy:
                sys.exit("torch sees no CUDA device; --toy tries this script without one")
            sys.path.append(str(TESTS / "support"))
            import ptx
            from mock_cuda import mock_cuda

            stack.enter_context(mock_cuda())
            stack.enter_context(ptx.executing())
        sys.exit(not report(Path(folder) if toy else None))


if __name__ == "__main__":
    main()

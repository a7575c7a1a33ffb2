"""The host's time for a step of the Triton engine, and the ceiling that it puts on any GPU.

It needs no GPU: Triton's real launcher runs against a mock driver, whose kernels do nothing. A real
driver adds its own few microseconds to each launch. The batches are those of 20 Newsgroups. The
sampler's operators would run on the GPU, so they are timed on a chunk of one document, where
little but their dispatch is left.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from machine import describe_machine

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import mock_driver

from riemb.config.custom import CustomCode
from riemb.config.keywords import settings_from_keywords
from riemb.engines.problem import Problem
from riemb.engines.triton_engine import TritonEngine
from riemb.sampling.windows import Sampler
from riemb.training.plan import make_plan
from riemb.training.processes import Processes

BATCH = 65_536


def seconds(work, repeats=200):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(model):
    settings = settings_from_keywords({"model": model, "data": "20news", "device": "cpu"})
    settings.train.batch_size = BATCH
    plan = make_plan(settings, None, CustomCode(), Processes())
    corpus, recipe = plan.corpus, plan.stages[-1].recipe
    rows = {"words": len(corpus.vocabulary), "documents": len(corpus.lengths)}
    engine = TritonEngine(Problem.start(recipe, plan.execution, 0, **rows))
    sampler = Sampler(
        corpus.bags, corpus.vocabulary.counts, recipe.sampling, 0, torch.device("cpu")
    )
    pieces = -(-sampler.tokens // engine.chunk_tokens)
    chunk = next(sampler.chunks(0, pieces))
    batch = sampler.draw(chunk)
    totals, steps = torch.empty(len(batch.tokens), 3), engine.steps_for(len(batch.tokens))

    launching = seconds(lambda: engine.launch(batch, totals, 0.1, 0.1))
    one = sampler.whole_documents(0, 0, 1)
    sampling = seconds(lambda: list(sampler.chunks(0, pieces)), 20) / pieces
    sampling += seconds(lambda: (sampler._describe(chunk.segments), sampler.draw(one)), 20)
    ceiling = chunk.tokens / (launching + sampling)
    cells = f"{launching / steps * 1e6:.0f} | {sampling * 1e3:.1f} | {ceiling / 1e6:,.0f}"
    print(f"| `{model}` | {cells} |")


if __name__ == "__main__":
    if sys.argv[1:] != ["--under-the-mock"]:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "--under-the-mock"]
            sys.exit(subprocess.run(command, env=mock_driver.environment(folder)).returncode)
    mock_driver.activate()
    torch.set_num_threads(1)
    print(describe_machine("triton"), end="\n\n")
    print(
        "| `model=` | µs a step | ms to sample a chunk | Ceiling, M tokens/s |\n|---|---|---|---|"
    )
    for name in "jose", "grassmann", "spectahedron":
        measure(name)

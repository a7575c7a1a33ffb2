"""20 Newsgroups through riemb's CUDA branches, under the tests' stand-in for a card.

The stand-in computes on the CPU, so this gives quality and no speed. Each run is stopped by SIGTERM
and resumed. `embed` is scored by the mean similarity of five epochs' points to those of a hundred.
"""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unittest import mock

os.environ["TRITON_INTERPRET"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from stand_in import stand_in

import riemb
from riemb.datasets.corpora import named_source
from riemb.sampling.windows import Sampler


def stopped_and_resumed(**settings: object) -> riemb.Model:
    def chunks(sampler, epoch, *others, real=Sampler.chunks):
        if epoch == 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return real(sampler, epoch, *others)

    with tempfile.TemporaryDirectory() as folder, stand_in():
        settings |= {"device": "cuda", "output": folder, "task": "classification"}
        with mock.patch.object(Sampler, "chunks", chunks), suppress(SystemExit):
            riemb.train(progress=False, **settings)
        assert Path(folder, "resume.safetensors").exists()
        return riemb.train(progress=False, **settings).cpu()


def report(name: str, card: float, cpu: float) -> None:
    print(f"| {name} | {card:.3f} | {cpu:.3f} |", flush=True)


def macro_f1(model: riemb.Model) -> float:
    return model.metrics["classification"]["macro_f1"]


def main() -> None:
    print("| | CUDA branches | CPU |\n|---|---|---|")
    documents = list(named_source("20news").read())
    on_cpu = {"device": "cpu", "progress": False, "task": "classification"}
    for name in "jose", "grassmann":
        whole = {"data": "20news", "model": name, "epochs": 10}
        model = riemb.train(**whole, **on_cpu)
        if name == "jose":
            card = stopped_and_resumed(engine="torch", **whole)
            report("Macro-F1 of `jose`, `torch` engine, 10 epochs", macro_f1(card), macro_f1(model))
        texts = [document.text for document in documents[::100]]
        converged, points = (model.embed(texts, epochs=epochs) for epochs in (100, 5))
        with stand_in(), mock.patch("riemb.engines.choice.triton_obstacle", return_value="slow"):
            fitted = model.to("cuda").embed(texts, epochs=5).cpu()
        fits = (float(model.similarity(some, converged).mean()) for some in (fitted, points))
        report(f"`embed` with `{name}`", *fits)

    chosen = [d for d in documents if d.label in ("sci.space", "rec.sport.hockey")][::16]
    part = {"texts": [list(islice(model.tokenizer(d.text), 20, 120)) for d in chosen]}
    part |= {"labels": [d.label for d in chosen], "epochs": 6, "subsample": 1e-3, "min_count": 2}
    part |= {"batch_size": 512, "repeats": 10}
    card = stopped_and_resumed(engine="triton", **part)
    name = f"Macro-F1 on {len(chosen)} posts, interpreted `triton` beside `torch`"
    report(name, macro_f1(card), macro_f1(riemb.train(engine="torch", **part, **on_cpu)))


if __name__ == "__main__":
    main()

"""Runs the manual's examples, page by page, on toy data that is laid out like the real data.

Training is cut to one epoch of the torch engine, which has nothing to compile. Launchers and
torchrun are left out of the commands, because `cli/test_sweep.py` and `training/test_processes.py`
run them. Of each grid among the results, one cell is trained. A tiny transformer stands in for
MiniLM. Set-up scripts and benchmarks are not run.
"""

import json
import random
import re
import runpy
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import torch

import riemb
from riemb.training import plan

ROOT = Path(__file__).parents[1]
GRIDS = [ROOT / "docs/results.md", ROOT / "benchmarks/results/README.md"]
PAGES = sorted({ROOT / "README.md", ROOT / "benchmarks/README.md", *ROOT.glob("docs/*.md"), *GRIDS})
WORDS = "the of a on is man king woman apple bank river gold mine space launch shuttle card fishing"
WORDS += " dc soul mouse matrix graphics drive"


@pytest.fixture
def toy_files(tmp_path, monkeypatch, transformer):
    draw, words = random.Random(0), WORDS.split()
    texts = [" ".join(draw.choices(words, k=12)) for _ in range(40)]
    labelled = "".join(f"{'ab'[at % 2]}\t{text}\n" for at, text in enumerate(texts))
    pairs = "".join(f"{a}\t{b}\t{draw.random():.3f}\n" for a, b in pairwise(words))
    scored = "".join(f"g\tf\ty\t1\t{at % 5}\t{texts[at]}\t{texts[at + 1]}\n" for at in range(20))

    def records(first):
        rows = enumerate(texts, first)
        labels = [["a"], ["b"], ["a", "b"]]
        return "\n".join(json.dumps({"_id": n, "text": t, "label": labels[n % 3]}) for n, t in rows)

    files = {
        "edges.tsv": "child\tparent\npoodle\tdog\ndog\tmammal\ncat\tmammal\nmammal\tanimal\n",
        **dict.fromkeys(["corpus.txt", "data/wikipedia.txt"], "\n".join(texts)),
        **dict.fromkeys(
            ["posts.tsv", *(f"data/{name}.tsv" for name in ("20news", "movie-reviews", "imdb"))],
            "label\ttext\n" + labelled,
        ),
        **dict.fromkeys(
            [f"data/sts-benchmark/sts-{split}.csv" for split in ("train", "dev", "test")], scored
        ),
        **dict.fromkeys(
            ["pairs.csv", "data/word-similarity/MEN/MEN_dataset_natural_form_full"], pairs
        ),
        **dict.fromkeys(["papers.jsonl", "data/retrieval/scifact/corpus.jsonl"], records(0)),
        "new.jsonl": records(40),
        "data/retrieval/scifact/queries.jsonl": records(0),
        "queries.txt": "gold mine\nriver\n",
        **dict.fromkeys(
            ["qrels.txt", *(f"data/retrieval/scifact/qrels/{s}.tsv" for s in ("train", "test"))],
            "1 0 3 1\n2 0 4 1\n",
        ),
        "uses.tsv": "word\tsense\tcontext\n"
        + "".join(f"bank\t{row}" for row in labelled.splitlines(True)),
        "kinds.csv": "man,king,true\nbank,soul,false\n",
        "data/ohsumed.jsonl": records(0),
        **dict.fromkeys(
            ["tickets.csv", "new.csv"], "label,text\n" + labelled.replace("\t", ",") + ",gold\n"
        ),
        "faq.csv": "question,answer\n" + "".join(f"{text[:30]},{text}\n" for text in texts),
        "reviews.csv": "stars,review\n" + labelled.replace("\t", ","),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    riemb.export(
        riemb.Model.from_vectors(words, torch.randn(len(words), 9)), tmp_path / "glove.txt"
    )
    shutil.copytree(transformer, tmp_path / "sentence-transformers/all-MiniLM-L6-v2")
    monkeypatch.setenv("RIEMB_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(
        "riemb.datasets.corpora.docstring_source",
        lambda: riemb.datasets.corpora.named_source("20news"),
    )
    monkeypatch.syspath_prepend(tmp_path)

    def shortened(settings, *others, real=plan.resolve):
        settings.train.epochs, settings.engine, settings.train.threads = 1, "torch", 1
        settings.train.subsample, settings.model.split_count = 0.0, 5
        settings.train.sphere_epochs = min(settings.train.sphere_epochs or 0, 1)
        settings.train.epochs += settings.train.sphere_epochs
        return real(settings, *others)

    monkeypatch.setattr(plan, "resolve", shortened)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.first_cases(1)
def test_every_example_runs(page, cli, toy_files):
    blocks = re.findall(
        r"^```(bash|python|yaml)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    assert blocks or page.name in ("reference.md", "references.md", "architecture.md")
    names = {"__name__": "example"}
    for language, code in blocks:
        if language == "yaml":
            path = Path(re.search(r"^# (\S+\.yaml)$", code, re.MULTILINE)[1])
            path.parent.mkdir(parents=True)
            path.write_text(code, "utf-8")
            continue
        if language == "python":
            if module := re.match(r"# (\w+\.py)\n", code):
                Path(module[1]).write_text(code, "utf-8")
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if "riemb" in words[:4] and words[0] in ("riemb", "python", "torchrun"):
                own = [
                    w
                    for w in words[words.index("riemb") + 1 :]
                    if not re.match(r"hydra[./]launcher", w)
                ]
                if page in GRIDS and own[0] == "train":
                    own = [re.sub("=.*,", "=", w) for w in own if w != "-m"]
                status, _, err = cli(
                    *(w.replace("benchmarks/", f"{ROOT}/benchmarks/") for w in own)
                )
                assert status == 0, f"{line}\n{err}"


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ], (page.name, anchor)


def test_the_results_tables_are_those_of_the_committed_metrics(monkeypatch):
    monkeypatch.chdir(ROOT)
    refreshed = runpy.run_path("scripts/refresh_results.py")["refreshed"]
    page = Path("docs/results.md").read_text("utf-8")
    assert refreshed(page) == page
    assert refreshed(page.replace("| 0.7", "| 0.9")) != page.replace("| 0.7", "| 0.9")


def test_the_reference_is_that_of_the_docstrings():
    reference = runpy.run_path(str(ROOT / "scripts/refresh_reference.py"))["reference"]
    assert reference() == (ROOT / "docs/reference.md").read_text("utf-8")


@pytest.mark.parametrize("others", [{}, {"subwords": True}], ids=str)
@pytest.mark.first_cases(1)
def test_the_family_of_the_manual_learns_its_table_and_finishes(
    train, topic_words, others, tmp_path
):
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    code, names = (
        re.search(r"# labelled.py\n(.*?)```", page, re.DOTALL)[1],
        {"__name__": "labelled"},
    )
    assert len(code.splitlines()) < 80
    exec(code, names)
    train(model="jose_words", family=names["Labelled"], output=tmp_path, **others)
    model = riemb.load(tmp_path)
    for row, topic in enumerate(sorted(topic_words)):
        assert model.neighbors(model.labels.points[row], 1)[0][0] in topic_words[topic]
    plain = train(model="jose_words", **others)
    assert model.vectors.mean(0).norm() < plain.vectors.mean(0).norm() / 2


def test_the_family_of_the_manual_reads_no_test_label_and_takes_rows_without_one(train, topics):
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    names = {"__name__": "labelled"}
    exec(re.search(r"# labelled.py\n(.*?)```", page, re.DOTALL)[1], names)
    settings = {
        "model": "jose_words",
        "family": names["Labelled"],
        "splits": ["train", "test"] * 45,
    }
    labels = [None, *topics[1][1:]]
    changed = [label if row % 2 == 0 else "fruit" for row, label in enumerate(labels)]
    first, second = (train(topics[0], labels=own, **settings) for own in (labels, changed))
    assert torch.equal(first.words.points, second.words.points)

import csv
import json
import re
from pathlib import Path

import pytest


def write_runs(path, runs):
    lines = (
        {
            "swept": [key for key in settings if key != "model"],
            "settings": settings,
            "metrics": metrics,
        }
        for settings, metrics in runs
    )
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


def f1(value):
    return {"classification": {"macro_f1": value, "micro_f1": 1.0}}


def test_a_grid_has_means_deviations_and_missing_cells(cli):
    scores = {
        (1, 1, 0): 0.5,
        (1, 1, 1): 0.7,
        (1, 10, 0): 0.4,
        (1, 2, 0): 0.1,
        (1, 2, 1): 0.1,
        (2, 2, 1): 0.9,
    }
    write_runs(
        "r.jsonl",
        [({"model.r1": a, "model.r2": b, "seed": s}, f1(v)) for (a, b, s), v in scores.items()],
    )
    markdown = cli("report", "runs=r.jsonl", "format=markdown", "digits=2")[1]
    assert re.sub(r"([ -])\1+", r"\1", markdown).splitlines() == [
        "| classification.macro_f1 (n=2) | r2=1 | r2=2 | r2=10 |",
        "|-|-|-|-|",
        "| r1=1 | 0.60 ± 0.14 | 0.10 ± 0.00 | 0.40 (n=1) |",
        "| r1=2 | missing | 0.90 (n=1) | missing |",
    ]
    turned = cli("report", "runs=r.jsonl", "rows=model.r2", "columns=model.r1", "metric=micro_f1")[
        1
    ]
    assert turned.splitlines()[-1].split() == ["r2=10", "1.000", "(n=1)", "missing"]
    assert "differ in model.r1, model.r2" in cli("report", "runs=r.jsonl", "rows=r3")[2]
    assert "classification.micro_f1" in cli("report", "runs=r.jsonl", "metric=nmi")[2]


def test_sources_stand_side_by_side_and_baselines_below(cli):
    Path("all").mkdir()
    extra = {"classification/tfidf": {"macro_f1": 0.2}, "classification/sif": {"macro_f1": 0.3}}
    write_runs("all/a.jsonl", [({"model": name}, f1(0.5) | extra) for name in ("jose", "doc2vec")])
    write_runs("all/b.jsonl", [({"model": "jose"}, f1(0.6))])
    out = cli("report", "runs=all", "digits=1")[1]
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "classification.macro_f1 a b",
        "jose 0.5 0.6",
        "doc2vec 0.5 missing",
        "sif (jose) 0.3 –",
        "sif (doc2vec) 0.3 –",
        "tfidf 0.2 –",
    ]


def test_names_stay_text_in_every_format(cli):
    names = ["=1+1", "a_b & 5% {x} \\input ~$\\frac$", "[x]|<b>"]
    write_runs("r.jsonl", [({"data.path": name}, f1(-0.5)) for name in names])
    assert cli("report", "runs=r.jsonl", "metric=macro_f1", "output=out")[0] == 0
    with Path("out/table.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["data.path"], row["mean"]) for row in rows] == [
        ("'=1+1", "-0.5"),
        *((n, "-0.5") for n in names[1:]),
    ]
    latex = Path("out/table.tex").read_text("utf-8")
    assert r"a\_b \& 5\% \{x\} \textbackslash{}input \textasciitilde{}\$" in latex
    assert r"{[}x]\textbar{}\textless{}b" in latex
    assert r"| \[x\]\|\<b\> | -0.500 |" in " ".join(Path("out/table.md").read_text("utf-8").split())
    assert Path("out/heatmap.png").read_bytes().startswith(b"\x89PNG")


def test_runs_that_were_no_sweep_are_told_apart_by_their_settings(cli, train, tmp_path):
    for name, r2 in ("x", 2), ("y", 3):
        train(model="grassmann", r2=r2, output=tmp_path / "runs" / name)
    out = cli("report", "runs=runs")[1]
    assert [line.split()[0] for line in out.splitlines()] == ["classification", "r2=2", "r2=3"]
    assert cli("report", "runs=runs/report/runs.jsonl")[1] == out == cli("report", "runs=runs")[1]


@pytest.mark.parametrize(
    ("runs", "message"),
    [("nowhere", "does not exist"), (".", "no finished run"), ("bad.txt", "bad.txt, line 1")],
)
def test_what_is_no_sweep_is_refused(cli, runs, message):
    Path("bad.txt").write_text("[1]\n")
    status, _, err = cli("report", f"runs={runs}")
    assert status == 1
    assert message in err

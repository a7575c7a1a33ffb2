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


def first_table(out):
    return out.split("\n\n")[0].splitlines()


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
    assert first_table(re.sub(r"([ -])\1+", r"\1", markdown)) == [
        "| classification.macro_f1 (n=2) | r2=1 | r2=2 | r2=10 |",
        "|-|-|-|-|",
        "| r1=1 | 0.60 ± 0.14 | 0.10 ± 0.00 | 0.40 (n=1) |",
        "| r1=2 | missing | 0.90 (n=1) | missing |",
    ]
    turned = cli("report", "runs=r.jsonl", "rows=model.r2", "columns=model.r1", "metric=micro_f1")[
        1
    ]
    assert first_table(turned)[-1].split() == ["r2=10", "1.000", "(n=1)", "missing"]
    assert "differ in model.r1, model.r2" in cli("report", "runs=r.jsonl", "rows=r3")[2]
    assert "classification.micro_f1" in cli("report", "runs=r.jsonl", "metric=nmi")[2]


def test_sources_stand_side_by_side_and_baselines_below(cli):
    Path("all").mkdir()
    extra = {"classification/tfidf": {"macro_f1": 0.2}, "classification/sif": {"macro_f1": 0.3}}
    write_runs("all/a.jsonl", [({"model": name}, f1(0.5) | extra) for name in ("jose", "doc2vec")])
    write_runs("all/b.jsonl", [({"model": "jose"}, f1(0.6))])
    out = cli("report", "runs=all", "digits=1")[1]
    assert [" ".join(line.split()) for line in first_table(out)] == [
        "classification.macro_f1 a b",
        "jose 0.5 0.6",
        "doc2vec 0.5 –",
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


@pytest.mark.wide
def test_runs_that_were_no_sweep_are_told_apart_by_their_settings(cli, train, tmp_path):
    for name, r2 in ("x", 2), ("y", 3):
        train(model="grassmann", engine="torch", epochs=2, r2=r2, output=tmp_path / "runs" / name)
    out = cli("report", "runs=runs")[1]
    assert [line.split()[0] for line in first_table(out)] == ["classification", "r2=2", "r2=3"]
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


def seeded(settings, *values):
    return [(settings | {"seed": seed}, f1(value)) for seed, value in enumerate(values)]


def test_latex_marks_the_cells_that_tie_and_the_reference_can_be_chosen(cli):
    scores = {1: (0.5, 0.52, 0.51), 2: (0.7, 0.72, 0.71), 3: (0.72, 0.7, 0.72)}
    write_runs("r.jsonl", [run for r2 in scores for run in seeded({"model.r2": r2}, *scores[r2])])
    keys = "report", "runs=r.jsonl", "metric=macro_f1"
    table = first_table(cli(*keys, "format=latex")[1])
    assert [line.split()[0] for line in table if r"\textbf" in line] == ["r2=2", "r2=3"]
    assert "These tie for first: r2=3; r2=2." in cli(*keys)[1]
    _, out, log = cli(*keys, "format=csv", "reference=model.r2=2")
    low, reference, high = (row["p_value"] for row in csv.DictReader(out.splitlines()))
    assert (float(low) < 0.001, reference, float(high) > 0.5) == (True, "", True)
    assert "Differences are from r2=2." in log
    assert "no cell has" in cli(*keys, "reference=model.r2=9")[2]


def test_one_seed_names_no_best_cell_and_other_settings_are_named(cli):
    lines = (
        {"swept": ["model.r1"], "settings": {"model.r1": r1, "optimizer.lr": lr}, "metrics": f1(lr)}
        for r1, lr in ((1, 0.1), (2, 0.6))
    )
    Path("r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    out = cli("report", "runs=r.jsonl", "format=latex")[1]
    assert ("No cell is called the best" in out, r"\textbf" in out) == (True, False)
    assert "% optimizer.lr: 0.1 at r1=1; 0.6 at r1=2" in out


def test_sweeps_combine_with_nothing_missing_and_no_pick_among_sizes(cli):
    def run(model, **swept):
        settings = {"model": model, "model.r1": 1, "model.r2": 1, "model.dim": 8}
        swept = {f"model.{key}": value for key, value in swept.items()}
        metrics = f1(0.5) | {"classification/validation": {"macro_f1": 0.5}}
        return json.dumps({"swept": list(swept), "settings": settings | swept, "metrics": metrics})

    runs = [run("grassmann", r1=r1, r2=r2) for r1 in (1, 2) for r2 in (1, 2)]
    runs += [run("long_matrix", r1=3, r2=4), run("jose", dim=8), run("jose", dim=16)]
    Path("r.jsonl").write_text("\n".join(runs))
    for keys in [], ["select=validation"], ["select=validation", "rows=model,model.r1,model.r2"]:
        table = "".join(first_table(cli("report", "runs=r.jsonl", *keys)[1]))
        assert (table.count("0.500"), "missing" in table) == (7, False)


def test_an_edited_table_is_not_replaced(cli):
    write_runs("r.jsonl", seeded({"model.r2": 1}, 0.5))
    assert [cli("report", "runs=r.jsonl", "output=out")[0] for _ in range(2)] == [0, 0]
    Path("out/table.tex").write_text("mine")
    assert "table.tex was edited" in cli("report", "runs=r.jsonl", "output=out")[2]
    assert Path("out/table.tex").read_text() == "mine"

"""Turn a sweep into a table, with the mean ± sd over seeds, and into figures.

  riemb report runs=runs/grid
  riemb report runs=runs/grid metric=nmi rows=model.r1 columns=model.r2 format=latex
  riemb report runs=runs/grid select=validation format=booktabs

It prints the table, and writes it as Markdown, CSV and LaTeX beside a heat map, the curves
and runs.jsonl. That file holds the runs' settings and scores, and can replace their folder.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

from riemb.cli.arguments import parse
from riemb.errors import InputError
from riemb.io.outputs import check_folder_name
from riemb.io.safe_files import written_aside
from riemb.io.settings import between, one_of, setting
from riemb.io.terminal import printable_lines

logger = logging.getLogger(__name__)


@dataclass
class Report:
    runs: str | None = setting(None, "folders of runs, or runs.jsonl files, separated by commas")
    metric: str | None = setting(None, "TASK, METRIC or TASK.METRIC, or several; null: the first")
    rows: str | None = setting(None, "the keys that make the table's rows; null: those that vary")
    columns: str | None = setting(None, "the keys that make its columns; also metric or source")
    format: str = setting(
        "table", "what to print", one_of("table", "markdown", "csv", "latex", "booktabs")
    )
    select: str | None = setting(
        None, "choose each cell's other settings by the scores on this split", one_of("validation")
    )
    digits: int = setting(3, "decimal places", between(0, 12))
    output: str | None = setting(None, "where to write; null: report, in a folder of runs")


def run(arguments: list[str]) -> None:
    query = parse(Report, arguments, __doc__)
    if not query.runs:
        raise InputError("name the sweep's folder with runs=FOLDER")
    from riemb.sweeps.formats import FORMATS, describe_picks
    from riemb.sweeps.picking import pick
    from riemb.sweeps.report import arrange, offered_metrics
    from riemb.sweeps.summaries import collect

    if query.output:
        check_folder_name(Path(query.output).expanduser())
    whole = Path(query.runs).expanduser()
    paths = [whole] if whole.exists() else [Path(part).expanduser() for part in _listed(query.runs)]
    records = collect(paths)
    layout = _listed(query.metric), _listed(query.rows), _listed(query.columns)
    table, picks = pick(records, *layout) if query.select else (arrange(records, *layout), [])
    print(printable_lines(FORMATS[query.format][1](table, query.digits)), end="")
    if picks:
        print(printable_lines(describe_picks(picks, query.format, query.digits)), end="")
    if query.metric is None:
        logger.info("metric= chooses among %s", ", ".join(offered_metrics(records)))
    trained = [record for record in records if record.log]
    if query.output is None and not trained:
        return

    from riemb.sweeps.figures import draw_heat_map, draw_losses
    from riemb.sweeps.report import varying_keys

    home = next((path for path in paths if path.is_dir()), Path())
    output = Path(query.output).expanduser() if query.output else home / "report"
    forms = "markdown", "csv", "booktabs" if query.format == "booktabs" else "latex"
    texts = {f"table.{FORMATS[form][0]}": FORMATS[form][1](table, query.digits) for form in forms}
    texts["runs.jsonl"] = "".join(record.to_json() + "\n" for record in records)
    for name, text in texts.items():
        with written_aside(output / name) as draft:
            draft.write_text(text, "utf-8", newline="\n")
    draw_heat_map(table, query.digits, output / "heatmap.png")
    if trained:
        draw_losses(trained, varying_keys(records), layout[0], output / "loss.png")
    logger.info("The tables and figures are in %s", output)


def _listed(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").strip("[]").split(",") if part.strip()]

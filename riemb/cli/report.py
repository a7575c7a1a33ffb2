"""Turn a sweep into tables and figures, and test which of its cells differ.

  riemb report runs=runs/grid
  riemb report runs=runs/grid metric=nmi rows=model.r1 columns=model.r2 format=latex
  riemb report runs=runs/grid select=validation format=booktabs

It prints the report, and writes it as Markdown, CSV and LaTeX beside the figures and
runs.jsonl. That file holds the runs' settings and scores, and can replace their folder.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

from riemb.cli.arguments import parse
from riemb.errors import InputError
from riemb.io.outputs import check_folder_name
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
        None, "choose each cell's other settings on validation, on a word benchmark, or none"
    )
    reference: str | None = setting(
        None, "the cell to test the others against, as KEY=VALUE,...; null: the first"
    )
    digits: int = setting(3, "decimal places", between(0, 12))
    output: str | None = setting(None, "where to write; null: report, in a folder of runs")


def run(arguments: list[str]) -> None:
    query = parse(Report, arguments, __doc__)
    if not query.runs:
        raise InputError("name the sweep's folder with runs=FOLDER")
    from riemb.sweeps.publishing import report, split_names
    from riemb.sweeps.report import offered_metrics

    if query.output:
        check_folder_name(Path(query.output).expanduser())
    whole = Path(query.runs).expanduser()
    paths = (
        [whole] if whole.exists() else [Path(part).expanduser() for part in split_names(query.runs)]
    )
    keys = "metric", "rows", "columns", "select", "reference"
    found = report(paths, **{key: getattr(query, key) for key in keys})
    print(printable_lines(found.text(query.format, query.digits)), end="")
    if query.format == "csv":
        for note in found.notes:
            logger.info("%s", printable_lines(note))
    if query.metric is None:
        logger.info("metric= chooses among %s", ", ".join(offered_metrics(found.records)))
    if query.output or any(record.log for record in found.records):
        home = next((path for path in paths if path.is_dir()), Path())
        output = query.output or home / "report"
        found.save(output, query.digits, booktabs=query.format == "booktabs")
        logger.info("The tables and figures are in %s", output)

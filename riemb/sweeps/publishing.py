"""`riemb.report`: a sweep's table, its comparisons, and their files."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from riemb.errors import InputError
from riemb.io.outputs import check_folder_name
from riemb.io.own_files import checksum, edited_files, refuse_replacing
from riemb.io.safe_files import read_file, written_aside
from riemb.sweeps import formats
from riemb.sweeps.comparison import Comparison, compare, other_differences
from riemb.sweeps.labels import label
from riemb.sweeps.picking import Pick, pick
from riemb.sweeps.report import Table, arrange, varying_keys
from riemb.sweeps.summaries import RunSummary, collect

_CHECKSUMS, _RUNS = ".riemb-report", "runs.jsonl"
_DRAWING_SECONDS = 60
_FIGURES = [
    f"{name}.{kind}" for name in ("heatmap", "loss", "parameters") for kind in ("png", "pdf")
]

PathLike = str | os.PathLike[str]


@dataclass
class SweepReport:
    """What `riemb.report` found. Print it, or call `text` or `save`."""

    records: list[RunSummary]
    table: Table
    comparisons: list[Comparison]
    picks: list[Pick]

    def __str__(self) -> str:
        return self.text()

    @property
    def notes(self) -> list[str]:
        """The verdicts, and the settings that differ beyond the table's keys."""
        notes = [note for comparison in self.comparisons for note in self._notes_of(comparison)]
        return notes + self._at_the_edge() + self._differences()

    def text(self, format: str = "table", digits: int = 3) -> str:
        """The whole report as `table`, `markdown`, `latex` or `booktabs`, or its cells as `csv`."""
        if format not in formats.SUFFIXES:
            raise InputError(f"format must be one of {', '.join(formats.SUFFIXES)}, got {format!r}")
        parts = [formats.main_table(self.table, self.comparisons, format, digits)]
        if self.picks:
            parts.append(formats.picks_table(self.picks, format, digits))
        if format != "csv":
            for comparison in self.comparisons:
                if len(comparison.cells) > 1:
                    parts.append(formats.comparison_table(comparison, format, digits))
                    parts.append(formats.remarks(comparison.notes, format))
            parts.append(formats.remarks(self._at_the_edge() + self._differences(), format))
        return "\n".join(filter(None, parts))

    def save(self, output: PathLike, digits: int = 3, booktabs: bool = False) -> None:
        """Write the tables, the figures and `runs.jsonl`. An edited file is never replaced."""
        folder, latex = Path(output).expanduser(), "booktabs" if booktabs else "latex"
        check_folder_name(folder)
        texts = {_RUNS: "".join(record.to_json() + "\n" for record in self.records)}
        for form in "markdown", "csv", latex:
            table = formats.main_table(self.table, self.comparisons, form, digits)
            texts[f"table.{formats.SUFFIXES[form]}"] = table
        for form in "markdown", latex:
            texts[f"report.{formats.SUFFIXES[form]}"] = self.text(form, digits)
        names = [*texts, *_FIGURES]
        refuse_replacing(_edited(folder, names))
        try:
            for name, text in texts.items():
                with written_aside(folder / name) as draft:
                    draft.write_text(text, "utf-8", newline="\n")
            self._draw(folder, digits)
        finally:
            written = {name: checksum(folder / name) for name in names if (folder / name).is_file()}
            with written_aside(folder / _CHECKSUMS) as draft:
                draft.write_text(json.dumps(written), "utf-8")

    def _draw(self, folder: Path, digits: int) -> None:
        from riemb.sweeps.figures import draw_heat_map, draw_losses, draw_parameters

        def paths(name: str) -> list[Path]:
            return [folder / f"{name}.png", folder / f"{name}.pdf"]

        first = self.comparisons[0]
        draw_heat_map(self.table, digits, *paths("heatmap"))
        if any(cell.facts.parameters for cell in first.cells):
            draw_parameters(first, *paths("parameters"))
        if trained := [record for record in self.records if record.log]:
            draw_losses(trained, varying_keys(self.records), first.metric, *paths("loss"))

    def _notes_of(self, comparison: Comparison) -> list[str]:
        prefix = f"{comparison.metric}: " if len(self.comparisons) > 1 else ""
        return [prefix + note for note in comparison.notes]

    def _at_the_edge(self) -> list[str]:
        names = [
            label(list(own.cell), list(own.cell.values())) for own in self.picks if own.is_at_edge
        ]
        if not names:
            return []
        return [f"The pick is the lowest or highest value tried for: {'; '.join(names) or 'all'}."]

    def _differences(self) -> list[str]:
        picked = list(self.picks[0].chosen) if self.picks else []
        lines = list(other_differences(self.table, picked))
        return ["These settings differ too:", *lines] if lines else []


def report(
    runs: PathLike | Iterable[PathLike],
    *,
    metric: str | Sequence[str] | None = None,
    rows: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    select: str | None = None,
    reference: str | None = None,
) -> SweepReport:
    """Compare the runs in one or more sweeps' folders. The keywords are those of `riemb report`."""
    paths = [runs] if isinstance(runs, str | os.PathLike) else runs
    records = collect([Path(path).expanduser() for path in paths])
    layout = split_names(metric), split_names(rows), split_names(columns)
    select = select or next((record.select for record in records if record.select), "none")
    table, picks = (
        (arrange(records, *layout), []) if select == "none" else pick(records, select, *layout)
    )
    return SweepReport(records, table, compare(table, reference), picks)


def split_names(names: str | Sequence[str] | None) -> list[str]:
    parts = names.strip("[]").split(",") if isinstance(names, str) else names or ()
    return [part.strip() for part in parts if part.strip()]


def _edited(folder: Path, names: list[str]) -> list[Path]:
    """A report of an earlier release has no checksums, and is known by its `runs.jsonl`."""
    if (folder / _CHECKSUMS).exists():
        known = read_file(folder / _CHECKSUMS, lambda path: dict(json.loads(path.read_bytes())))
    elif (folder / _RUNS).exists():
        written = (folder / _RUNS).stat().st_mtime + _DRAWING_SECONDS
        paths = (folder / name for name in names)
        return [path for path in paths if path.exists() and path.stat().st_mtime > written]
    else:
        known = {}
    return edited_files(folder, {name: known.get(name, "") for name in names})

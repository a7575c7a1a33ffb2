"""Runs the cells of a sweep so that one's failure spares the rest, and says how each ended."""

import secrets
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from riemb.cli import explain
from riemb.cli.overrides import cell_name, cell_values, swept_keys
from riemb.cli.printing import print_table
from riemb.errors import InputError
from riemb.runs import cells
from riemb.runs.configuration import to_settings
from riemb.runs.settings import Settings

# Trains a run; gives whether it had to, and its scores as text.
Train = Callable[[Settings], tuple[bool, str]]


@dataclass
class Sweep:
    """It is sent to the launcher's other processes, which report through files in `folder`."""

    folder: Path
    swept: set[str]
    launch: str = field(default_factory=lambda: secrets.token_hex(8))

    def run_cell(self, config: DictConfig, train: Train, reports: bool) -> None:
        hydra = HydraConfig.get()
        grid = hydra.sweeper.get("params") or {}
        swept = self.swept | swept_keys(f"{key}={values}" for key, values in grid.items())
        values = cell_values(hydra.overrides.task, swept)
        cell = cells.Cell(cell_name(values), values, self.launch)

        def report(status: str, detail: str = "") -> None:
            if reports:
                cells.write_cell(self.folder, cell._replace(status=status, detail=detail))

        report(cells.UNFINISHED)
        try:
            settings = to_settings(Settings, config)
            if settings.triangular and settings.model.r1 > settings.model.r2:
                report(cells.SKIPPED, "r1 > r2")
                return
            if settings.output is not None:
                settings.output = str(Path(settings.output, cell.name))
            trained, scores = train(settings)
            report(cells.DONE if trained else cells.KEPT, scores)
        except Exception as error:
            if (message := explain(error)) is None:
                traceback.print_exc()
            message = message or f"{type(error).__name__}: {error}"
            print(f"riemb: error: {cell.name or 'the run'}: {message}", file=sys.stderr)
            report(cells.FAILED, message)

    def summarize(self) -> None:
        """Print each cell's status, and raise if any is not done."""
        own = [cell for cell in cells.read_cells(self.folder) if cell.launch == self.launch]
        if own:
            print()
        print_table((cell.name or ".", cell.status, cell.detail) for cell in own)
        if bad := [cell for cell in own if cell.status in (cells.FAILED, cells.UNFINISHED)]:
            raise InputError(
                f"{len(bad)} of {len(own)} cells are not done; the same command runs only those"
            )

"""Runs the cells of a sweep so that one's failure spares the rest, and says how each ended."""

import gc
import hashlib
import math
import secrets
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from riemb.cli import explain
from riemb.cli.overrides import cell_values, swept_keys
from riemb.cli.printing import print_table
from riemb.config.keywords import to_settings
from riemb.config.settings import Settings
from riemb.errors import DivergedError, InputError
from riemb.sweeps import cells


class Trained(NamedTuple):
    folder: Path | None
    had_to: bool  # false if the folder held the run already
    summary: str
    validation: float  # the first score on a validation split, or NaN


@dataclass
class Sweep:
    """It is sent to the launcher's other processes, which report through files in `folder`."""

    folder: Path
    swept: set[str]
    launch: str = field(default_factory=lambda: secrets.token_hex(8))

    def run_cell(
        self,
        config: DictConfig,
        train: Callable[[Settings, dict[str, str]], Trained],
        reports: bool,
    ) -> float:
        """Gives the validation score, which a sweeper such as Optuna's maximises."""
        hydra = HydraConfig.get()
        grid = hydra.sweeper.get("params") or {}
        swept = self.swept | swept_keys(f"{key}={values}" for key, values in grid.items())
        values = cell_values(hydra.overrides.task, swept)
        cell = cells.Cell(cells.cell_name(values), values, self.launch)
        key = hashlib.sha256(repr(sorted(hydra.overrides.task)).encode()).hexdigest()[:16]

        is_search = "direction" in hydra.sweeper
        # Optuna refuses NaN, so a trial without a score gets the worst there is.
        sign = -1 if is_search and "minimize" in str(hydra.sweeper["direction"]) else 1
        worst = -sign * math.inf

        def report(status: str, detail: str = "", merit: float | None = None) -> None:
            if reports:
                ended = cell._replace(status=status, detail=detail, merit=merit)
                cells.write_cell(self.folder, key, ended)

        gc.collect(1)  # the cell before may have left tables in cycles, and collections are rare
        report(cells.UNFINISHED)
        try:
            settings = to_settings(Settings, config)
            if settings.triangular and settings.model.r1 > settings.model.r2:
                report(cells.SKIPPED, "r1 > r2")
                return worst
            trained = train(settings, values)
            if settings.output is not None and trained.folder is not None:
                is_root = trained.folder == Path(settings.output).expanduser()
                cell = cell._replace(name="" if is_root else trained.folder.name)
            if reports and math.isnan(trained.validation) and is_search:
                raise InputError(
                    "the sweeper needs a validation score; give the data a split named validation, "
                    "or set task.validation=0.2"
                )
            merit = sign * trained.validation if is_search else None
            report(cells.DONE if trained.had_to else cells.KEPT, trained.summary, merit)
            return worst if math.isnan(trained.validation) else trained.validation
        except Exception as error:
            if (message := explain(error)) is None:
                traceback.print_exc()
            message = message or f"{type(error).__name__}: {error}"
            print(f"riemb: error: {cell.name or 'the run'}: {message}", file=sys.stderr)
            is_result = is_search and isinstance(error, DivergedError)
            report(cells.DIVERGED if is_result else cells.FAILED, message)
            return worst

    def summarize(self) -> None:
        """Print each cell's status and a search's best trial, and raise if any cell is not done."""
        own = [cell for cell in cells.read_cells(self.folder) if cell.launch == self.launch]
        if own:
            print()
        print_table((cell.name or ".", cell.status, cell.detail) for cell in own)
        if scored := [cell for cell in own if cell.merit is not None]:
            best = max(scored, key=lambda cell: cell.merit or 0)
            print(f"\nbest trial: {self.folder / best.name}")
        elif any(cell.status == cells.DIVERGED for cell in own):
            raise InputError("no trial gave a score; search among lower values of optimizer.lr")
        if bad := [cell for cell in own if cell.status in (cells.FAILED, cells.UNFINISHED)]:
            raise InputError(
                f"{len(bad)} of {len(own)} cells are not done; the same command runs only those"
            )

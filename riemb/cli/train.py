"""Train embeddings, score them and write a run folder.

  riemb train                                     the built-in corpus
  riemb train data.path=corpus.txt output=runs/mine
  riemb train data=20news model=grassmann model.r1=1 model.r2=3 optimizer=adam
  riemb train -m model=grassmann model.r2=1,2,3 seed=0,1 output=runs/grid

Each model has tuned defaults of its own; add --cfg job to see them.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from riemb.cli import log_to_stderr
from riemb.cli.arguments import describe, wants_help
from riemb.cli.overrides import cell_name, prepare, swept_keys
from riemb.configuration import (
    CONFIG_PACKAGE,
    GROUPS,
    group_options,
    settings_from_keywords,
    to_settings,
)
from riemb.settings import Settings


def run(arguments: list[str]) -> None:
    if wants_help(arguments):
        groups = (f"  {group}={' | '.join(group_options(group))}" for group in GROUPS)
        print(describe(settings_from_keywords({}), "\n".join([__doc__ or "", *groups])))
        return
    flags, overrides = prepare(arguments)
    with _hydra_command_line([*flags, *overrides]):
        swept = swept_keys(overrides)

        @hydra.main(f"pkg://{CONFIG_PACKAGE}", "train", version_base="1.3")
        def job(config: DictConfig) -> None:
            _train_one(config, swept)

        job()


def _train_one(config: DictConfig, swept: set[str]) -> None:
    settings = to_settings(Settings, config)
    # A launcher may run this in another process.
    log_to_stderr()
    launch = HydraConfig.get()
    if launch.mode == RunMode.MULTIRUN and settings.output is not None:
        grid = launch.sweeper.get("params") or {}
        swept = swept | swept_keys(f"{key}={values}" for key, values in grid.items())
        settings.output = str(Path(settings.output, cell_name(launch.overrides.task, swept)))

    # Imported late, so that help and mistyped keys do not wait for torch.
    from riemb.pipeline import run_training
    from riemb.training.ranks import join_ranks

    ranks = join_ranks()
    if not ranks.leads:
        logging.getLogger("riemb").setLevel(logging.WARNING)
    model, folder, _ = run_training(
        settings, default_parent=Path("runs"), show_progress=True, ranks=ranks
    )
    if model is None:
        return
    for task, scores in model.metrics.items():
        print(f"{task}: " + ", ".join(f"{name} {value:.4f}" for name, value in scores.items()))
    print(f"run folder: {folder}", flush=True)


@contextmanager
def _hydra_command_line(arguments: list[str]) -> Iterator[None]:
    """Show Hydra these arguments, and have it raise its errors rather than print them."""
    argv, setting = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["riemb train", *arguments], "1"
    try:
        yield
    except HydraException as error:
        cause = error.__cause__
        detail = f": {cause}" if isinstance(cause, OmegaConfBaseException) else ""
        raise ValueError(str(error).split("\nSee ")[0].strip() + detail.split("\n")[0]) from error
    finally:
        sys.argv = argv
        if setting is None:
            del os.environ["HYDRA_FULL_ERROR"]
        else:
            os.environ["HYDRA_FULL_ERROR"] = setting

"""Train embeddings, score them and write a run folder.

  riemb train                                     the built-in corpus
  riemb train data.path=corpus.txt output=runs/mine
  riemb train data=20news model=grassmann model.r1=1 model.r2=3 optimizer=adam
  riemb train -m model=grassmann model.r1=1,2 model.r2=1,2,3 triangular=true output=runs/grid
  riemb train -m experiment=ranks data.path=posts.tsv model=grassmann

Each model has tuned defaults of its own; add --cfg job to see them.
"""

import logging
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from textwrap import fill, indent

from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from riemb.cli import log_to_stderr
from riemb.cli.help import describe, wants_help
from riemb.cli.overrides import prepare, swept_keys
from riemb.cli.printing import figures
from riemb.cli.ranks import rank_sweeps
from riemb.cli.sweep import Sweep, Trained
from riemb.config import composing
from riemb.config.keywords import GROUPS, group_options, settings_from_keywords, to_settings
from riemb.config.settings import Settings
from riemb.errors import InputError

_COMMON_KEYS = (
    *("data.path", "output", "model.dim", "model.r1", "model.r2", "train.epochs"),
    *("optimizer.lr", "seed", "device", "train.threads", "overwrite"),
)


def run(arguments: list[str]) -> None:
    if wants_help(arguments):
        print(_help())
        return
    flags, overrides, folder = prepare(arguments)
    is_sweep = bool({"-m", "--multirun"} & set(flags))
    has_ranks = is_sweep and "experiment=ranks" in overrides
    with _hydra_command_line([]):
        sweeps = rank_sweeps(overrides) if has_ranks else [overrides]
    sweep = Sweep(folder, set())
    try:
        for own_overrides in sweeps:
            with _hydra_command_line([*flags, *own_overrides]):
                _launch(replace(sweep, swept=swept_keys(own_overrides)))
    finally:
        # Also when a launcher raises because it has lost a job, unless the user interrupted.
        if isinstance(sys.exception(), Exception | None):
            sweep.summarize()
    # Only a command that ends well closes its connections; see `Processes.leave`.
    if os.environ.get("WORLD_SIZE", "1") != "1" and "riemb.training.pipeline" in sys.modules:
        from riemb.training.processes import join_processes

        join_processes().leave()


def _launch(sweep: Sweep) -> None:
    @composing.main
    def job(config: DictConfig) -> float:
        return _job(config, sweep)

    job()


def _help() -> str:
    groups = (
        fill(f"{group}={' | '.join(group_options(group))}", 96, subsequent_indent="    ")
        for group in GROUPS
    )
    manual = f"{__doc__}\nConfig groups:\n" + indent("\n".join(groups), "  ")
    return describe(settings_from_keywords({}), manual, _COMMON_KEYS)


def _job(config: DictConfig, sweep: Sweep) -> float:
    # A launcher may run this in another process.
    log_to_stderr()
    launch = HydraConfig.get()
    if launch.mode != RunMode.MULTIRUN:
        return _train(to_settings(Settings, config)).validation
    if (at_once := launch.launcher.get("n_jobs")) and config.train.threads is None:
        config.train.threads = _threads_each(at_once)
    is_follower = os.environ.get("WORLD_SIZE", "1") != "1" and os.environ.get("RANK", "0") != "0"
    return sweep.run_cell(config, _train, reports=not is_follower)


def _threads_each(jobs: int) -> int:
    """joblib's cells share this machine."""
    import joblib

    from riemb.runtime.devices import allowed_cpus

    at_once = jobs if jobs > 0 else max(1, joblib.cpu_count() + 1 + jobs)
    return max(1, allowed_cpus() // at_once)


def _train(settings: Settings, cell: dict[str, str] | None = None) -> Trained:
    # Imported late, so that help and mistyped keys do not wait for torch.
    from riemb.sweeps.running import run_training
    from riemb.training.processes import join_processes

    processes = join_processes()
    if not processes.leads:
        logging.getLogger("riemb").setLevel(logging.WARNING)
    model, folder, trained = run_training(
        settings, default_parent=Path("runs"), show_progress=True, processes=processes, cell=cell
    )
    if model is None:
        return Trained(None, trained, "", math.nan)
    lines = [f"{task}: {_listed(scores)}" for task, scores in model.metrics.items()]
    print(*lines, f"run folder: {folder}", sep="\n", flush=True)
    held_out = (scores for task, scores in model.metrics.items() if task.endswith("/validation"))
    first = next((value for scores in held_out for value in scores.values()), math.nan)
    return Trained(folder, trained, lines[0] if lines else "", first)


def _listed(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {figure}" for name, figure in figures(scores).items())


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
        message = str(error).split("\nSee ")[0].split("\n\nConfig search path")[0].strip()
        if "hydra/sweeper" in message:
            detail += "; Optuna's sweeper comes with riemb's optuna extra"
        if "hydra/launcher" in message:
            detail += "; the joblib and Slurm launchers come with riemb's cluster extra"
        raise InputError(message + detail.split("\n")[0]) from error
    finally:
        sys.argv = argv
        if setting is None:
            del os.environ["HYDRA_FULL_ERROR"]
        else:
            os.environ["HYDRA_FULL_ERROR"] = setting

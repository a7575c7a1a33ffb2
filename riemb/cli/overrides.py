"""Prepares a command line for Hydra, whose grammar trips on ordinary paths and on flag order."""

import re
from collections.abc import Iterable
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from riemb.cli.arguments import split_argument, unquote
from riemb.config.keywords import GROUPS, borrows_lr, check_choice, inherited, unknown_key
from riemb.config.settings import Settings, walk

_FLAGS_WITH_VALUE = {
    *("--cfg", "-c", "--package", "-p", "--info", "-i"),
    *("--config-dir", "-cd", "--config-name", "-cn", "--config-path", "-cp"),
}
_FREE_TEXT = {"output", "warm_start", "task.queries", "task.judgments", "task.score_column"}
_FREE_TEXT |= {f"data.{name}" for name in ("path", "sheet", "include", "exclude", "missing_label")}
_FREE_TEXT |= {f"data.{name}_column" for name in ("text", "label", "id", "split")}
_FREE_TEXT |= {"data.separator", "data.label_separator", "train.callbacks"}
# In a sweep too, a comma is part of these values.
_NEVER_SWEPT = {"output", "data.label_separator", "data.separator", "data.include", "data.exclude"}
_NEVER_SWEPT |= {"train.callbacks"}


def prepare(arguments: list[str]) -> tuple[list[str], list[str], Path]:
    """Hydra's flags, the overrides with keys checked and free text quoted, and a sweep's folder."""
    flags: list[str] = []
    pairs = []
    for argument in arguments:
        awaited = bool(flags) and flags[-1] in _FLAGS_WITH_VALUE and "=" not in argument
        if argument.startswith("-") or awaited:
            flags.append(argument)
        else:
            pairs.append(split_argument(argument))
    is_sweep = bool({"-m", "--multirun"} & set(flags))
    own_configs = any(flag.startswith(("--config", "-cd", "-cn", "-cp")) for flag in flags)
    known = [*GROUPS, *(key for key, _, _ in walk(Settings()))]

    given = {key.lstrip("+"): unquote(value) for key, value in pairs}
    if given.get("warm_start", "null") != "null":
        saved = inherited(given["warm_start"], given.keys())
        pairs[:0] = [(key, "null" if value is None else str(value)) for key, value in saved.items()]
    if is_sweep and "output" not in given and re.fullmatch(r"\w+", given.get("experiment", "")):
        given["output"] = f"runs/{given['experiment']}"
        pairs.append(("output", given["output"]))
    folder = Path("runs" if given.get("output", "null") == "null" else given["output"]).expanduser()

    overrides = []
    if is_sweep and "hydra.sweep.dir" not in given:
        overrides.append(f"hydra.sweep.dir={_quoted(str(folder))}")
    if given.get("hydra/sweeper") == "optuna" and "hydra.sweeper.direction" not in given:
        overrides.append("hydra.sweeper.direction=maximize")
    if borrows_lr(key for key, _ in pairs):
        overrides.append("optimizer.lr_is_borrowed=true")
    for key, value in pairs:
        key = "task.name" if key == "task" else key
        name = key.lstrip("+")
        is_argument = name.startswith("manifold.") and name not in known
        if is_argument and "manifold._target_" in given:
            key = f"++{name}"
        elif not (name in known or own_configs or re.match(r"hydra[./]", name)):
            raise unknown_key(name, known)
        if name in GROUPS and not own_configs and re.fullmatch(r"[\w,]*", value):
            for choice in value.split(","):
                check_choice(name, choice)
        if name in _FREE_TEXT and value != "null" and unquote(value) == value:
            is_swept = is_sweep and name not in _NEVER_SWEPT
            # Brackets keep several columns together as one value.
            parts = re.split(r",(?![^\[]*\])", value) if is_swept else [value]
            value = ",".join(map(_quoted, parts))
        overrides.append(f"{key}={value}")
    return flags, overrides, folder


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def swept_keys(overrides: Iterable[str]) -> set[str]:
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    return {override.key_or_group for override in parsed if override.is_sweep_override()}


def cell_values(cell_overrides: Iterable[str], swept: set[str]) -> dict[str, str]:
    parsed = OverridesParser.create().parse_overrides(list(cell_overrides))
    values = {override.key_or_group: override.value() for override in parsed}
    return {key: str(values[key]) for key in sorted(swept & values.keys())}

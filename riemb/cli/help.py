"""The text of a command's `--help`."""

from collections.abc import Sequence
from dataclasses import Field
from inspect import get_annotations
from typing import Any

from riemb.config.settings import walk

_INPUTS_AND_OUTPUTS = ("checkpoint", "data.path", "data.name", "encoder", "output", "overwrite")
_HEADINGS = {
    "data": "Reading the data",
    "manifold": "The model",
    "model": "The model",
    "optimizer": "The optimizer",
    "train": "Training",
    "task": "Scoring",
}
_OTHERS = "Other keys"


def wants_help(arguments: list[str]) -> bool:
    return bool({"-h", "--help"} & set(arguments))


def own_keys(defaults: Any) -> list[str]:
    """The keys that a command declares itself, and then those of its input and output."""
    keys, declared = [key for key, _, _ in walk(defaults)], get_annotations(type(defaults))
    own = [key for key in keys if key.split(".")[0] in declared.keys() - {"data"}]
    files = [key for key in _INPUTS_AND_OUTPUTS if key in keys]
    return [key for key in own if key not in files] + files


def describe(defaults: Any, manual: str | None, first: Sequence[str]) -> str:
    """The manual, the `first` keys with their defaults, and then the other keys by topic."""
    lines = {key: _line(key, value, field) for key, value, field in walk(defaults)}
    sections = {"Main keys, with their defaults": [lines.pop(key) for key in first]}
    sections |= {heading: [] for heading in (*_HEADINGS.values(), _OTHERS)}
    for key, line in lines.items():
        sections[_HEADINGS.get(key.split(".")[0], _OTHERS)].append(line)
    parts = ("\n".join([f"{heading}:", *own]) for heading, own in sections.items() if own)
    return "\n\n".join([(manual or "").strip(), *parts])


def _line(key: str, value: Any, field: Field[Any]) -> str:
    shown = "null" if value is None else str(value).lower() if isinstance(value, bool) else value
    about = field.metadata["about"]
    if (rule := field.metadata["rule"]) and rule[0].startswith("one of"):
        about += f" ({rule[0]})"
    return f"  {f'{key}={shown}':<38}{about}"

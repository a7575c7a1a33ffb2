"""Turns Hydra's configs, and the keywords of `riemb.train`, into typed settings."""

import difflib
import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

from riemb.config.custom import CustomCode
from riemb.config.settings import CONFIG_FOLDER, ManifoldSettings, Settings, check, walk
from riemb.errors import InputError
from riemb.text.tokenizer import own_name

GROUPS = ("data", "manifold", "model", "optimizer", "experiment")

_INHERITED = ["dim", "matrix_size", "r1", "r2", "with_documents", "similarity", "objective"]
_INHERITED += ["negatives_from"]
# In Python, these keys also take a list.
_LISTS = ("text_column", "include", "exclude")

Schema = TypeVar("Schema")


def group_options(group: str) -> list[str]:
    files = (CONFIG_FOLDER / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def check_choice(group: str, choice: object) -> None:
    if choice not in group_options(group):
        options = ", ".join(group_options(group))
        own_file = "; a file of your own goes in data.path" if group == "data" else ""
        raise InputError(f"{group} must be one of {options}, got {choice!r}{own_file}")


def unknown_key(key: str, known: Iterable[str]) -> ValueError:
    known = list(known)
    same_end = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    near = same_end or difflib.get_close_matches(key, known, n=3)
    hint = f"did you mean {' or '.join(near)}?" if near else f"the keys are {', '.join(known)}"
    return InputError(f"unknown key {key!r}; {hint}")


def to_settings(schema: type[Schema], config: Any) -> Schema:
    """Checked settings from a config or a nested dict; a key outside the schema is refused."""
    try:
        if isinstance(config, DictConfig):
            config = OmegaConf.to_container(config, resolve=True)
        if schema is Settings:
            config = _with_arguments_gathered(config)
        settings = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), config))
    except ConfigKeyError as error:
        raise unknown_key(str(error.full_key), (key for key, _, _ in walk(schema()))) from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    check(settings)
    return cast(Schema, settings)


def _with_arguments_gathered(config: dict[str, Any]) -> dict[str, Any]:
    """The keys beside a manifold's `_target_` are its arguments."""
    manifold = dict(config.get("manifold", {}))
    beside = {key: manifold.pop(key) for key in sorted(manifold.keys() - vars(ManifoldSettings()))}
    if not (beside and manifold.get("_target_")):
        return config
    return config | {"manifold": manifold | {"arguments": (manifold["arguments"] or {}) | beside}}


def settings_and_code(keywords: Mapping[str, Any]) -> tuple[Settings, CustomCode]:
    """The keywords may hold classes and functions, which the settings then only name."""
    given = {key: keywords[key] for key in CustomCode._fields if callable(keywords.get(key))}
    named = {key: value for key, value in keywords.items() if key not in given}
    named |= {key: own_name(part) for key, part in given.items() if key != "manifold"}
    settings = settings_from_keywords(named)
    settings.optimizer.lr_is_borrowed = borrows_lr(keywords)
    return settings, CustomCode(**given)


def borrows_lr(given: Iterable[str]) -> bool:
    """Whether these keys or keywords choose a manifold, and nothing that sets a learning rate."""
    names = {key.split(".")[-1].lstrip("+") for key in given}
    chooses_manifold = bool(names & {"manifold", "_target_"})
    return chooses_manifold and not names & {"lr", "optimizer", "experiment"}


def settings_from_keywords(keywords: Mapping[str, Any]) -> Settings:
    """Settings from group choices and the last parts of keys: `model="grassmann", r2=3`."""
    keys = {key.split(".")[-1]: key for key, _, _ in walk(Settings())}
    del keys["name"], keys["path"]
    keys["task"] = "task.name"
    if keywords.get("warm_start"):
        saved = inherited(keywords["warm_start"], keywords.keys())
        keywords = {key.split(".")[-1]: value for key, value in saved.items()} | dict(keywords)
    choices = []
    for name, value in keywords.items():
        if name in GROUPS:
            check_choice(name, value)
            choices.append(f"{name}='{value}'")
        elif name not in keys:
            raise unknown_key(name, [*GROUPS, *keys])

    from riemb.config.composing import compose

    values: Any = OmegaConf.to_container(compose(choices), resolve=True)
    for name, value in keywords.items():
        if name not in GROUPS:
            *group, last = keys[name].split(".")
            # NumPy numbers, as parameter grids give them.
            plain = value.item() if hasattr(value, "item") else value
            plain = os.fspath(plain) if isinstance(plain, os.PathLike) else plain
            if name in _LISTS and isinstance(plain, list | tuple):
                plain = ",".join(map(str, plain))
            (values[group[0]] if group else values)[last] = plain
    return to_settings(Settings, values)


def inherited(folder: str, given: Collection[str]) -> dict[str, Any]:
    """The choices of a saved run that a warm start keeps, unless a model or experiment is given.

    A part that was the user's own is left out, because a file must never choose code to import.
    """
    try:
        saved = json.loads(Path(folder, "model.json").expanduser().read_bytes())["settings"]
        chosen = {f"data.{key}": saved["data"][key] for key in ("tokenizer", "lowercase")}
        chosen |= {f"data.{key}": saved["data"].get(key) for key in ("stemmer", "casing")}
        if not {"model", "experiment"} & set(given):
            groups = {key: saved[key]["name"] for key in ("model", "manifold")}
            chosen |= {key: name for key, name in groups.items() if name in group_options(key)}
            chosen |= {f"model.{key}": saved["model"][key] for key in _INHERITED}
            for key in {"closure", "undirected"} & saved["data"].keys():
                chosen[f"data.{key}"] = saved["data"][key]
            chosen["model.pooled"] = saved["model"].get("pooled", False)
    except (OSError, ValueError, KeyError, TypeError):
        return {}  # opening the run says what is wrong with it
    chosen = {
        key: value for key, value in chosen.items() if not {key, key.split(".")[-1]} & set(given)
    }
    for key in "data.tokenizer", "model.similarity", "model.objective":
        if not str(chosen.get(key)).isidentifier():
            raise InputError(f"{folder} was trained with {chosen[key]}; give that as {key}")
    return chosen

"""`key=value` arguments for the commands that need no config groups, and every command's help."""

import sys
from functools import reduce
from typing import Any, TypeVar

from riemb.config.keywords import to_settings, unknown_key
from riemb.config.settings import check, walk
from riemb.errors import InputError

Schema = TypeVar("Schema")


def parse(schema: type[Schema], arguments: list[str], manual: str | None) -> Schema:
    """The schema's dataclass, filled in. Text values are taken as they are, without quoting."""
    if wants_help(arguments):
        print(describe(schema(), manual))
        sys.exit(0)
    known = [key for key, _, _ in walk(schema())]
    values = {}
    for argument in arguments:
        key, value = split_argument(argument)
        # A group's name chooses within it, as in data=men.
        key = f"{key}.name" if f"{key}.name" in known else key
        # These groups' keys need no prefix.
        key = next((full for full in (key, f"task.{key}", f"model.{key}") if full in known), key)
        if key not in known:
            raise unknown_key(key, known)
        values[key] = value
    texts = {key: unquote(values.pop(key)) for key in text_keys(schema()) & values.keys()}
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *groups, last = key.split(".")
        (nested.setdefault(groups[0], {}) if groups else nested)[last] = (
            None if value == "null" else value
        )
    settings = to_settings(schema, nested)
    for key, text in texts.items():
        *groups, last = key.split(".")
        setattr(reduce(getattr, groups, settings), last, text)
    check(settings)
    return settings


def wants_help(arguments: list[str]) -> bool:
    return bool({"-h", "--help"} & set(arguments))


def split_argument(argument: str) -> tuple[str, str]:
    key, equals, value = argument.partition("=")
    if not equals:
        raise InputError(f"expected key=value, got {argument!r}")
    return key, value


def text_keys(settings: Any) -> set[str]:
    return {key for key, _, field in walk(settings) if field.type in (str, str | None)}


def unquote(value: str) -> str:
    """The value without the quotes that Hydra's users put around it."""
    is_quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if is_quoted else value


def describe(defaults: Any, manual: str | None) -> str:
    """A command's help: its manual, then its keys with their defaults."""
    lines = []
    for key, value, field in walk(defaults):
        shown = (
            "null" if value is None else str(value).lower() if isinstance(value, bool) else value
        )
        about = field.metadata["about"]
        if (rule := field.metadata["rule"]) and rule[0].startswith("one of"):
            about += f" ({rule[0]})"
        lines.append(f"  {f'{key}={shown}':<38}{about}")
    return "\n".join([(manual or "").strip(), "", "Keys, with their defaults:", *lines])

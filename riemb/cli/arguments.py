"""`key=value` arguments for the commands that need no config groups."""

import sys
from functools import reduce
from typing import Any, TypeVar

from riemb.cli.help import describe, own_keys, wants_help
from riemb.config.keywords import to_settings, unknown_key
from riemb.config.settings import check, walk
from riemb.errors import InputError

Schema = TypeVar("Schema")


def parse(schema: type[Schema], arguments: list[str], manual: str | None) -> Schema:
    """The schema's dataclass, filled in. Text values are taken as they are, without quoting."""
    if wants_help(arguments):
        print(describe(schema(), manual, own_keys(schema())))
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

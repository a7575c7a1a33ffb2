"""Writes docs/reference.md from the docstrings of the public names.

Run it from the checkout after changing one. The tests check that it changes nothing.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from riemb.store.run import Run

PAGE = Path("docs/reference.md")
MODULES = (
    "riemb",
    "riemb.nn",
    "riemb.sentence_transformers",
    "riemb.estimators",
    "riemb.geometry",
    "riemb.errors",
)
# Methods that only riemb itself needs.
INNER = {"attach", "cached", "closed_form", "data", "describe", "find_token", "for_contexts"}
INNER |= {"fused_step", "is_column_mean", "is_function_of_gram", "is_function_of_grams", "is_own"}
INNER |= {"known_counts", "pieces", "reading", "replace", "title"}
INNER |= {"of_record", "record", "build", "check_unchanged", "rank_each", "source_of"}


def call(name: str, function: Any) -> str:
    """The call with its defaults. The annotations are left to the editor."""
    given = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in given if p.name not in ("self", "cls")]
    return name + str(inspect.Signature(plain))


def members(kind: type) -> Iterator[str]:
    """Those that the class itself defines and explains."""
    # A model's record is its base class.
    own = vars(Run) | vars(kind) if issubclass(kind, Run) else vars(kind)
    for name, member in own.items():
        is_property = isinstance(member, property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if (
            not name.startswith("_")
            and (is_property or is_method)
            and member.__doc__
            and name not in INNER
        ):
            shown = name if is_property else call(name, getattr(kind, name))
            yield f"- `{shown}`: {' '.join(member.__doc__.split())}"


def entry(name: str, thing: Any) -> str:
    if not thing.__doc__ or thing.__doc__.startswith(f"{name}("):
        raise ValueError(f"{name} has no docstring")
    parts = [f"### `{name}`", inspect.cleandoc(thing.__doc__)]
    if not inspect.isclass(thing):
        parts.insert(1, f"`{call(name, thing)}`")
    else:
        fields = getattr(thing, "_fields", None) or getattr(thing, "__dataclass_fields__", None)
        if fields:
            parts.append(f"Fields: {', '.join(f'`{field}`' for field in fields)}.")
        elif "__init__" in vars(thing) and name != "Model":
            parts.insert(1, f"`{call(name, thing.__init__)}`")
        parts.append("\n".join(members(thing)))
    return "\n\n".join(filter(None, parts))


def reference() -> str:
    parts = ["# Reference", "Made from the docstrings by `scripts/refresh_reference.py`."]
    for module in map(import_module, MODULES):
        parts.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=str.lower):
            if callable(thing := getattr(module, name)):
                parts.append(entry(name, thing))
    return re.sub(r"(?<!`)(</?b>)", r"`\1`", "\n\n".join(parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")

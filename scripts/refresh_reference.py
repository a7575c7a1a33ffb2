"""Writes docs/reference.md from the docstrings of the public names.

Run it from the checkout after changing one. The tests check that it changes nothing.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path("docs/reference.md")
MODULES = ("riemb", "riemb.nn", "riemb.estimators", "riemb.geometry", "riemb.errors")


def call(name: str, function: Any) -> str:
    """The call with its defaults. The annotations are left to the editor."""
    given = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in given if p.name not in ("self", "cls")]
    return name + str(inspect.Signature(plain))


def members(kind: type) -> Iterator[str]:
    """Those that the class itself defines and explains."""
    for name, member in vars(kind).items():
        is_property = isinstance(member, property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if not name.startswith("_") and (is_property or is_method) and member.__doc__:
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
        parts += [
            entry(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)
        ]
    return re.sub(r"(?<!`)(</?b>)", r"`\1`", "\n\n".join(parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")

"""A geoopt manifold as plain data: `{"class": name, "arguments": {...}}`."""

import enum
import inspect
from typing import Any

import geoopt
from torch import Tensor

from riemb.errors import InputError

Record = dict[str, Any]
_GEOOPT = "geoopt."


def record_of(base: Any) -> Record:
    """The arguments are those that the manifold keeps as attributes of the same names."""
    kind = type(base)
    is_geoopts = getattr(geoopt.manifolds, kind.__name__, None) is kind
    name = _GEOOPT + kind.__name__ if is_geoopts else kind.__qualname__
    if isinstance(base, geoopt.ProductManifold):
        factors = zip(base.manifolds, base.shapes, strict=True)
        listed = [[record_of(factor), list(shape)] for factor, shape in factors]
        return {"class": name, "arguments": {"factors": listed}}
    if isinstance(base, geoopt.Scaled):
        arguments = {"manifold": record_of(base.base), "scale": _plain(base.scale)}
        return {"class": name, "arguments": arguments}
    values = {key: getattr(base, key, None) for key in inspect.signature(kind.__init__).parameters}
    kept = {key: _plain(value) for key, value in values.items()}
    return {"class": name, "arguments": {k: v for k, v in kept.items() if v is not None}}


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor) and value.numel() == 1:
        # geoopt keeps a curvature in float32, and sometimes as its inverse softplus.
        return float(f"{float(value.detach()):.6g}")
    if isinstance(value, enum.Enum):
        return value.value
    return value if isinstance(value, int | float | str) else None


def name_of(record: Record) -> str:
    """Such as `geoopt.PoincareBall(c=1.0)`."""
    shown = []
    for key, value in record["arguments"].items():
        if key == "factors":
            shown += [f"{name_of(factor)}: {' x '.join(map(str, size))}" for factor, size in value]
        else:
            shown.append(f"{key}={name_of(value) if isinstance(value, dict) else value}")
    return f"{record['class']}({', '.join(shown)})"


def built_from(record: Record, own: type | None = None) -> Any:
    """The manifold, or None if it needs a class other than geoopt's and the user's `own`."""
    name, arguments = record["class"], dict(record["arguments"])
    if name.startswith(_GEOOPT):
        kind = getattr(geoopt.manifolds, name.removeprefix(_GEOOPT), None)
        if not (isinstance(kind, type) and issubclass(kind, geoopt.Manifold)):
            raise InputError(f"geoopt has no manifold {name!r}")
    elif own is not None and own.__qualname__ == name:
        kind = own
    else:
        return None
    if "factors" in arguments:
        factors = [(built_from(factor, own), tuple(size)) for factor, size in arguments["factors"]]
        return None if any(factor is None for factor, _ in factors) else kind(*factors)
    if kind is geoopt.Scaled:
        inner = built_from(arguments["manifold"], own)
        return None if inner is None else kind(inner, arguments["scale"])
    return kind(**arguments)

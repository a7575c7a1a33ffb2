"""The speed of the manual's own similarity and loss beside the built-in ones, measured in turn."""

import re
import statistics
from pathlib import Path

from machine import describe_machine

import riemb

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")


def example(name: str) -> object:
    """The class or function of this name in the manual, without the lines that use it."""
    code = re.search(rf"```python\n([^`]*(?:class|def) {name}\([^`]*?)(?:\nriemb\.|```)", PAGE)[1]
    names = {"__name__": "manual"}
    exec(code, names)
    return names[name]


def seconds(**own: object) -> float:
    chosen = {"data": "20news", "model": "grassmann", "epochs": 3, "threads": 2, "engine": "numba"}
    chosen["sphere_epochs"] = 0
    return riemb.train(progress=False, evaluate=False, **chosen, **own).log[-1]["seconds"]


if __name__ == "__main__":
    print(describe_machine("numba"), end="\n\n")
    for key, name in ("similarity", "SoftMaximum"), ("objective", "softmax"):
        ratios = [seconds() / seconds(**{key: example(name)}) for _ in range(3)]
        print(f"{key}={name}: {statistics.median(ratios):.2f} of the built-in's speed")

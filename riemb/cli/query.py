"""What the commands that question a trained model share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import riemb
from riemb.settings import one_of, setting

if TYPE_CHECKING:
    from riemb.model import Model


@dataclass
class OwnManifold:
    _target_: str | None = setting(None, "the import path of your own class, if the run used one")


@dataclass
class Query:
    checkpoint: str | None = setting(None, "a run folder")
    vectors: str = setting(
        "words", "what stands for a word; sum is both, centred", one_of("words", "contexts", "sum")
    )
    device: str = setting("auto", "cpu, cuda, cuda:N or auto")
    manifold: OwnManifold = field(default_factory=OwnManifold)

    def load(self) -> "Model":
        from riemb.geometry.catalog import import_manifold

        if not self.checkpoint:
            raise ValueError("name a run folder with checkpoint=FOLDER")
        own = import_manifold(self.manifold._target_) if self.manifold._target_ else None
        return riemb.load(self.checkpoint, self.device, manifold=own).with_vectors(self.vectors)


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Print rows of equal length in aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

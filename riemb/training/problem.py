"""What an engine is asked to optimise."""

from dataclasses import dataclass

import torch

from riemb.geometry import Geometry, ManifoldEmbedding, Similarity
from riemb.settings import Settings
from riemb.training.objectives import Objective


@dataclass(frozen=True)
class Problem:
    """The tables, with the similarity and objective that tie them together."""

    tables: dict[str, ManifoldEmbedding]  # words, contexts and, where trained, documents
    similarity: Similarity
    objective: Objective
    settings: Settings
    frozen_words: bool = False

    @classmethod
    def start(cls, settings: Settings, geometry: Geometry, words: int, documents: int) -> "Problem":
        """Random tables for resolved settings. They are drawn on the CPU, whatever the device."""
        generator = torch.Generator().manual_seed(settings.seed)
        tables = {
            name: ManifoldEmbedding.random(manifold, rows, generator).to(settings.device)
            for name, (manifold, rows) in geometry.tables(words, documents).items()
        }
        return cls(tables, geometry.similarity, Objective.of(settings.model), settings)

    @property
    def roles(self) -> tuple[str, str]:
        """The table of centre words and negatives, and the table of window words."""
        if self.settings.model.negatives_from == "words":
            return "words", "contexts"
        return "contexts", "words"

    @property
    def learning(self) -> list[str]:
        """The tables that training changes."""
        return ["documents"] if self.frozen_words else list(self.tables)

    @property
    def device(self) -> torch.device:
        return self.tables["words"].weight.device

    @property
    def on_card(self) -> bool:
        return self.device.type == "cuda"

"""Tells Hydra of riemb's settings, and composes its configs. Queries never import this."""

import threading
from dataclasses import asdict, dataclass, field
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig

from riemb.config.settings import CONFIG_FOLDER, ManifoldSettings, Settings


@dataclass
class _Composed(Settings):
    # As is usual in Hydra, the arguments of a `_target_` stand beside it, so this takes any key.
    manifold: Any = field(default_factory=lambda: asdict(ManifoldSettings()))


ConfigStore.instance().store(name="riemb_settings", node=_Composed)
_COMPOSING = threading.Lock()
main = hydra.main(str(CONFIG_FOLDER), "train", version_base="1.3")


def compose(overrides: list[str]) -> DictConfig:
    """It works even inside a program that runs under Hydra itself."""
    with _COMPOSING:
        outer = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with hydra.initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
                return hydra.compose("train", overrides)
        finally:
            GlobalHydra.instance().hydra = outer

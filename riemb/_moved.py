"""Keeps modules importable under the names that a release gave them, because pickles use those."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_NEW_HOMES = {
    "riemb.analysis": "riemb.queries",
    "riemb.analysis.senses": "riemb.queries.senses",
    "riemb.exporting": "riemb.queries.export",
    "riemb.induction": "riemb.queries.induction",
    "riemb.sentences": "riemb.queries.sentence_encoder",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _NEW_HOMES else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_NEW_HOMES[module.__name__])

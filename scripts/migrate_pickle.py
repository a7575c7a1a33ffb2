"""Converts a pickle that names one of riemb's modules by an earlier name.

  python scripts/migrate_pickle.py OLD NEW

It takes files of `pickle` and of `torch.save`. Like any unpickling, it runs code that the file
names, so give it only files that you trust.
"""

import argparse
import pickle
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import torch

MOVED = {
    "riemb.analysis": "riemb.queries",
    "riemb.analysis.senses": "riemb.queries.senses",
    "riemb.exporting": "riemb.queries.export",
    "riemb.induction": "riemb.queries.induction",
    "riemb.sentences": "riemb.queries.sentence_encoder",
}


def migrate(old: Path, new: Path) -> None:
    sys.modules.update({name: import_module(home) for name, home in MOVED.items()})
    is_torch = zipfile.is_zipfile(old)
    item = torch.load(old, weights_only=False) if is_torch else pickle.loads(old.read_bytes())
    with new.open("xb") as file:
        (torch.save if is_torch else pickle.dump)(item, file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    arguments = parser.parse_args()
    try:
        migrate(arguments.old, arguments.new)
    except (OSError, pickle.UnpicklingError) as error:
        sys.exit(f"migrate_pickle: {error}")

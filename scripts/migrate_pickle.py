"""Converts a pickle that names one of riemb's modules by an earlier name.

  python scripts/migrate_pickle.py OLD NEW

It takes files of `pickle` and of `torch.save`. Like any unpickling, it runs code that the file
names, so give it only files that you trust.
"""

import argparse
import pickle
import sys
import zipfile
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import torch

import riemb

# A pickle's classes are looked up in `riemb` itself, which exports them all.
MOVED = ["exporting", "induction", "sentences", "queries", "queries.export", "queries.induction"]
MOVED += ["queries.senses", "queries.sentence_encoder", "queries.tagging"]
# A model of densities held this record, which is now read as a plain tuple.
Collection = namedtuple("Collection", "idf documents mean_length")


class EncoderModel(dict):
    """A classifier or clusters over a transformer held this. They now take its state as it is."""

    def __setstate__(self, state: dict) -> None:
        self.update(state)


def migrate(old: Path, new: Path) -> None:
    sys.modules.update({f"riemb.{name}": riemb for name in MOVED})
    sys.modules["riemb.training.densities"] = SimpleNamespace(Collection=Collection)
    sys.modules["riemb.labelling.encoded_texts"] = SimpleNamespace(EncoderModel=EncoderModel)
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

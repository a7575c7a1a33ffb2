"""The keys of the commands that train their own words, unless they get words or an encoder."""

from dataclasses import dataclass, field
from typing import Any

import riemb
from riemb.cli.query import OwnFunctions, TextInput, Writer
from riemb.errors import InputError
from riemb.io.settings import between, one_of, setting


@dataclass
class Texts(TextInput):
    stemmer: str | None = setting(
        None, "a language to stem, or none; null: for an index, that of the texts"
    )
    tokenizer: str | None = setting(None, "as for riemb train; null: terms")
    casing: str | None = setting(None, "turkish lower-cases I to ı", one_of("turkish"))


@dataclass
class Words(OwnFunctions):
    dim: int | None = setting(
        None, "the dimension; null: 100 for trained words, 128 for an encoder", between(1)
    )


@dataclass
class Training:
    epochs: int | None = setting(
        None, "passes over the corpus; null: more for a smaller corpus", between(1)
    )


@dataclass
class OwnWords(Writer):
    encoder: str | None = setting(
        None, "a pretrained transformer: NAME[@REVISION] on the Hub, or a folder"
    )
    data: Texts = field(default_factory=Texts)
    model: Words = field(default_factory=Words)
    train: Training = field(default_factory=Training)
    seed: int | None = setting(
        None, "the random seed for training the words; null: 0", between(0, 2**32 - 1)
    )
    threads: int | None = setting(
        None, "CPU threads; null: all that are available", between(1, 4096)
    )

    def given_model(self) -> "riemb.Model | riemb.Index | None":
        if self.checkpoint and self.encoder:
            raise InputError("give either a checkpoint's word vectors or an encoder")
        return self.open() if self.checkpoint else None

    @property
    def keywords(self) -> dict[str, Any]:
        """Those of `riemb.train` that are set."""
        given = {key: getattr(self.data, key) for key in ("stemmer", "tokenizer", "casing")}
        given |= {"dim": self.model.dim, "epochs": self.train.epochs, "seed": self.seed}
        return {k: v for k, v in (given | {"threads": self.threads}).items() if v is not None}


@dataclass
class Labelling(OwnWords):
    map: bool = setting(True, "draw map.html and map.png")

    def print_files(self, table: str, kind: str) -> None:
        folder = self.target("FOLDER")
        print(f"\nrows: {folder / table}")
        if self.map:
            print(f"map: {folder / 'map.html'}")
        print(f"{kind}: {self.output}")

"""The keys shared by the commands that load a checkpoint."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import riemb
from riemb.config.custom import imported
from riemb.config.inputs import find_source, read_like
from riemb.config.settings import InputSettings, ReadingSettings
from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.io.outputs import Suffixes, choose_format
from riemb.io.safe_files import check_free
from riemb.io.settings import between, one_of, setting
from riemb.text.source import Source


@dataclass
class OwnManifold:
    _target_: str | None = setting(None, "the import path of your own class, if the run used one")


@dataclass
class OwnFunctions:
    similarity: str | None = setting(None, "the import path of your own class, if the run used one")
    objective: str | None = setting(None, "the import path of your own loss, to embed new texts")
    family: str | None = setting(None, "the import path of your own family, to embed new texts")


@dataclass
class Query:
    checkpoint: str | None = setting(
        None, "a folder, hf://OWNER/NAME, or a word2vec, GloVe or .vec file"
    )
    vectors: str = setting(
        "words",
        "the table of word vectors; sum adds both and centres them",
        one_of("words", "contexts", "sum"),
    )
    limit: int | None = setting(None, "load only the N most frequent words", between(1))
    encoding: str | None = setting(None, "the encoding of a file of word vectors; null: UTF-8")
    device: str = setting("auto", "cpu, cuda, cuda:N or auto")
    manifold: OwnManifold = field(default_factory=OwnManifold)
    model: OwnFunctions = field(default_factory=OwnFunctions)
    tokenizer: str | None = setting(
        None, "the import path of your own function, if the run used one"
    )

    def load(self, texts: ReadingSettings | None = None, stored: Any = None) -> "riemb.Model":
        """The checkpoint as a model. `texts` may say where its own texts are now."""
        found = self.open(texts, stored)
        return found.to_model() if isinstance(found, riemb.Index) else found

    def stored(self) -> Any:
        """Whatever the checkpoint holds."""
        if not self.checkpoint:
            raise InputError("name a run folder or a file of word vectors with checkpoint=PATH")
        return riemb.load(
            self.checkpoint,
            self.device,
            manifold=imported("manifold._target_", self.manifold._target_),
            tokenizer=imported("tokenizer", self.tokenizer),
            **{n: imported(f"model.{n}", getattr(self.model, n)) for n in vars(OwnFunctions())},
            limit=self.limit,
            encoding=self.encoding,
            encoder=getattr(self, "encoder", None),
        )

    def open(
        self, texts: ReadingSettings | None = None, stored: Any = None
    ) -> "riemb.Model | riemb.Index":
        from riemb.store.stored_texts import find_texts

        found = self.stored() if stored is None else stored
        model = getattr(found, "model_", found)  # a classifier's or a clustering's
        if isinstance(model, riemb.Index):
            return model if self.vectors == "words" else model.to_model().with_vectors(self.vectors)
        if not isinstance(model, riemb.Model):
            raise InputError(
                f"{self.checkpoint} uses a pretrained encoder, so it has no word vectors"
            )
        if texts is not None and texts.path is not None:
            find_texts(model, texts)
        return model.with_vectors(self.vectors)


@dataclass
class Writer(Query):
    output: str | None = setting(None, "where to write")
    overwrite: bool = setting(False, "replace what is already there")

    def target(self, example: str) -> Path:
        if not self.output:
            raise InputError(f"name what to write, as in output={example}")
        return Path(self.output).expanduser()

    def file(self, suffixes: Suffixes, default: str) -> tuple[Path, str] | None:
        """The output, if one is named and can be written, and its format."""

        if not self.output:
            return None
        kind = choose_format(path := self.target(""), suffixes, default)
        check_free(path, self.overwrite)
        return path, kind


@dataclass
class EncoderWriter(Writer):
    encoder: str | None = setting(None, "where the checkpoint's encoder is now, if it has moved")


@dataclass
class ContextQuery(Query):
    stop_words: str | None = setting(None, "a file of stop words; null: English ones")

    def read_stop_words(self) -> list[str] | None:

        if self.stop_words is None:
            return None
        return "".join(read_lines(Path(self.stop_words).expanduser(), has_key=False)).split()


@dataclass
class TextInput(InputSettings):
    name: str = setting("", "a named data set; chosen with data=NAME")

    def like(self, model: Any) -> "TextInput":
        """With the keys that the model's own texts were read with, where they fit."""

        if not self.name and self.path is None:
            raise InputError("name the texts with data.path=FILE or data=NAME")
        return self if model is None else read_like(self, model.data)

    def source(self, model: "riemb.Model") -> Source:

        return find_source(self.like(model))


@dataclass
class OwnTexts(ReadingSettings):
    """For a command that may need the model's own texts again."""

    path: str | None = setting(None, "where the model's own texts are now, if they have moved")

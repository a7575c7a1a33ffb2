"""What the commands that question a trained model share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import riemb
from riemb.errors import InputError
from riemb.runs.settings import InputSettings, ReadingSettings, between, one_of, setting

if TYPE_CHECKING:
    from riemb.model import Model
    from riemb.text.source import Source


@dataclass
class OwnManifold:
    _target_: str | None = setting(None, "the import path of your own class, if the run used one")


@dataclass
class OwnFunctions:
    similarity: str | None = setting(None, "the import path of your own class, if the run used one")
    objective: str | None = setting(None, "that of your own function, which embedding needs")


@dataclass
class Query:
    checkpoint: str | None = setting(None, "a run folder, or a word2vec, GloVe or .vec file")
    vectors: str = setting(
        "words", "what stands for a word; sum is both, centred", one_of("words", "contexts", "sum")
    )
    limit: int | None = setting(None, "take only the commonest so many words", between(1))
    encoding: str | None = setting(None, "a vector file's; null: UTF-8")
    device: str = setting("auto", "cpu, cuda, cuda:N or auto")
    manifold: OwnManifold = field(default_factory=OwnManifold)
    model: OwnFunctions = field(default_factory=OwnFunctions)
    tokenizer: str | None = setting(
        None, "the import path of your own function, if the run used one"
    )

    def load(self, texts: ReadingSettings | None = None) -> "Model":
        """`texts` may say where the model's own texts are now."""
        from riemb.runs.own_parts import imported
        from riemb.runs.stored_texts import find_texts

        if not self.checkpoint:
            raise InputError("name a run folder or a file of word vectors with checkpoint=PATH")
        model = riemb.load(
            self.checkpoint,
            self.device,
            manifold=imported("manifold._target_", self.manifold._target_),
            tokenizer=imported("tokenizer", self.tokenizer),
            similarity=imported("model.similarity", self.model.similarity),
            objective=imported("model.objective", self.model.objective),
            limit=self.limit,
            encoding=self.encoding,
        )
        if texts is not None and texts.path is not None:
            find_texts(model._as_run(), texts)
        return model.with_vectors(self.vectors)


@dataclass
class ContextQuery(Query):
    stop_words: str | None = setting(None, "a file of words that are no content; null: English")

    def read_stop_words(self) -> list[str] | None:
        from riemb.io.lines import read_lines

        if self.stop_words is None:
            return None
        return "".join(read_lines(Path(self.stop_words).expanduser(), has_key=False)).split()


@dataclass
class TextInput(InputSettings):
    name: str = setting("", "a named data set; chosen with data=NAME")

    def like(self, model: "Model") -> "TextInput":
        """With the keys that the model's own texts were read with, where they fit."""
        from riemb.runs.inputs import read_like

        if not self.name and self.path is None:
            raise InputError("name the texts with data.path=FILE or data=NAME")
        return read_like(self, model.settings)

    def source(self, model: "Model") -> "Source":
        from riemb.runs.inputs import find_source

        return find_source(self.like(model))


@dataclass
class OwnTexts(ReadingSettings):
    """For a command that may need the model's own texts again."""

    path: str | None = setting(None, "where the model's own texts are now, if they have moved")

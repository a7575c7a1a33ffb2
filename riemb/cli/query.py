"""What the commands that question a trained model share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import riemb
from riemb.errors import InputError
from riemb.runs.settings import InputSettings, between, one_of, setting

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

    def load(self) -> "Model":
        from riemb.runs.own_parts import imported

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
        return model.with_vectors(self.vectors)


@dataclass
class ContextQuery(Query):
    stop_words: str | None = setting(None, "a file of words that are no content; null: English")

    def read_stop_words(self) -> list[str] | None:
        from riemb.io.lines import read_lines

        if self.stop_words is None:
            return None
        return "".join(read_lines(Path(self.stop_words).expanduser())).split()


@dataclass
class TextInput(InputSettings):
    name: str = setting("", "a named data set; chosen with data=NAME")

    def source(self) -> "Source":
        from riemb.runs.inputs import find_source

        if not self.name and self.path is None:
            raise InputError("name the texts with data.path=FILE or data=NAME")
        return find_source(self)

"""From the `data` settings to documents and a tokenizer."""

from pathlib import Path

from riemb.datasets.corpora import named_source
from riemb.runs.own_parts import imported
from riemb.runs.settings import DataSettings, InputSettings
from riemb.text.documents import FileOptions, file_source
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter, Tokenizer


def find_source(data: InputSettings) -> Source:
    if data.path is None:
        return named_source(data.name)
    options = FileOptions(**{name: getattr(data, name) for name in vars(FileOptions())})
    return file_source(Path(data.path).expanduser(), options)


def find_tokenizer(data: DataSettings, own: Splitter | None = None) -> Tokenizer:
    lowercase = data.tokenizer == "words" if data.lowercase is None else data.lowercase
    return Tokenizer(data.tokenizer, lowercase, own or imported("data.tokenizer", data.tokenizer))

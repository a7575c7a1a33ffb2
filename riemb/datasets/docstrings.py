"""The built-in corpus: the docstrings of the installed libraries, labelled by package.

They are found in the source files with a regular expression. Importing the packages, or even
parsing them, would take ten times as long.
"""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from riemb.errors import MissingFileError
from riemb.text.source import Document, Source, content_key

_PACKAGES = ("numpy", "scipy", "sklearn", "torch")
_TRIPLE_QUOTED = re.compile(r'"""(.*?)"""', re.DOTALL)
# What precedes a docstring: a header's colon, the start of the file, or a call that attaches one.
_INTRODUCTION = re.compile(
    r"(:[ \t]*(#.*)?\n|\A|(add_newdoc|add_docstr)\w*\([^()]*(\([^()]*)?)\s*r?\Z"
)
_LEAST_WORDS = 20


def docstring_source() -> Source:
    return Source(
        name="docstrings",
        origin="the built-in corpus",
        read=_read,
        key=lambda: content_key(path for _, path in _source_files()),
    )


def _source_files() -> Iterator[tuple[str, Path]]:
    for package in _PACKAGES:
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            raise MissingFileError(f"the built-in corpus needs the source files of {package}")
        root = Path(spec.origin).parent
        for path in sorted(root.rglob("*.py")):
            if not {"tests", "testing"} & set(path.relative_to(root).parts):
                yield package, path


def _read() -> Iterator[Document]:
    seen = set()
    for package, path in _source_files():
        code = path.read_text("utf-8", errors="replace")
        for match in _TRIPLE_QUOTED.finditer(code):
            text = match[1]
            if len(text.split(None, _LEAST_WORDS)) < _LEAST_WORDS or text in seen:
                continue
            if _INTRODUCTION.search(code[max(0, match.start() - 160) : match.start()]):
                # A copy on each side of the split would flatter the score.
                seen.add(text)
                yield Document(text, label=package)

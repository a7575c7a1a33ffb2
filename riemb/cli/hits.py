"""Prints the documents that a search found."""

import re
import shutil
import sys
import textwrap
from typing import Any

import riemb
from riemb.cli.printing import print_table
from riemb.io.terminal import printable
from riemb.text.labels import as_text
from riemb.text.tokenizer import Tokenizer

_WIDEST = 100
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~、。，]+")


def print_hits(
    model: "riemb.Model | riemb.Index", hits: list[dict[str, Any]], query: str | None = None
) -> None:
    """A table, whose header says whether it lists ids or rows. A terminal gets whole paragraphs."""
    has_ids = any(hit["id"] for hit in hits)
    prefix, are_passages = "row:" if has_ids else "", any("fields" in hit for hit in hits)
    names = [hit["id"] or f"{prefix}{hit['row']}" for hit in hits]
    texts = [" ".join((hit["text"] or "").split()) for hit in hits]
    if are_passages and sys.stdout.isatty():
        for name, hit, text in zip(names, hits, texts, strict=True):
            fields = (f"{key}={value}" for key, value in hit["fields"].items() if value != name)
            parts = (f"{key} {value:.3f}" for key, value in hit.get("parts", {}).items())
            print(
                printable(
                    "  ".join(
                        [name, f"{hit['score']:.4f}", *parts, *(f"{one:.40}" for one in fields)]
                    )
                )
            )
            width = min(shutil.get_terminal_size().columns, _WIDEST)
            lines = textwrap.fill(
                printable(text), width, initial_indent="  ", subsequent_indent="  "
            )
            print(_marked(lines, model.tokenizer, query or ""), end="\n\n" if text else "")
        return
    labels = None if are_passages or not hits else model.document_labels
    explained = hits[0].get("parts", {}) if hits else {}
    columns = {
        "id" if has_ids else "row": names,
        "score": [f"{hit['score']:.4f}" for hit in hits],
        **{part: [f"{hit['parts'][part]:.4f}" for hit in hits] for part in explained},
        "label": [as_text(labels[hit["row"]]) for hit in hits] if labels else [],
        "text": texts if any(texts) else [],
    }
    shown = {name: cells for name, cells in columns.items() if cells}
    print_table([list(shown), *zip(*shown.values(), strict=True)])


def _marked(text: str, tokenizer: Tokenizer, query: str) -> str:
    """With the words that the query has in bold."""
    wanted = set(tokenizer(query))

    def mark(word: re.Match[str]) -> str:
        return f"\x1b[1m{word[0]}\x1b[0m" if wanted.intersection(tokenizer(word[0])) else word[0]

    return _WORD.sub(mark, text)

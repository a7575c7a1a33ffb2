"""The text of a web page, a PDF, a Word file, a notebook, a message, or a page of Markdown."""

import email
import email.policy
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from riemb.errors import InputError, UserError
from riemb.io.lines import open_bytes, plain_name
from riemb.io.records import Record
from riemb.runtime.extras import needing

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
# A browser sets these apart from the text around them.
_BLOCKS = re.compile(
    r"^(p|div|br|hr|h[1-6]|title|li|d[dt]|t[dhr]|caption|figcaption|pre|blockquote|section|article"
    r"|aside|nav|header|footer|address|summary|option|button)$"
)


class DamagedFileError(InputError):
    """A library could not make sense of a file."""


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Around a library's reading of a file of this kind."""
    try:
        with needing("documents", f"reading {path}"):
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        raise DamagedFileError(f"{path} is damaged, or is not {kind}: {error}") from None


def read_document(path: Path, encoding: str | None) -> Iterator[Record]:
    """Its one record. Without a known suffix it is a web page."""
    kind, read = _READERS.get(plain_name(path).suffix.lower(), _READERS[".html"])
    with open_bytes(path) as stream:
        content = stream.read()
    with parsing(path, kind):
        record = read(content, encoding)
    yield str(path), record


def message_record(content: bytes, encoding: str | None = None) -> dict[str, Any]:
    """A message's subject and body, and its usual headers. Attachments are left out."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    text = ""
    if (body := message.get_body(("plain", "html"))) is not None:
        payload: Any = body.get_payload(decode=True)
        text = payload.decode(encoding or "utf-8", "replace")
        with suppress(LookupError):  # it may name no character set, or one such as unknown-8bit
            text = payload.decode(body.get_content_charset(""), "replace")
        if body.get_content_subtype() == "html":
            text = _of_html(text, None)["text"]
    headers = {name: str(message[name]) for name in ("from", "to") if name in message}
    if sent := getattr(message["date"], "datetime", None):
        headers["date"] = sent.isoformat()
    return {"title": str(message["subject"] or ""), "text": text, **headers}


def with_front_matter(text: str) -> dict[str, Any]:
    """The record of a page of Markdown. Its fields stay as they were typed."""
    import yaml

    found = _FRONT_MATTER.match(text)
    try:
        fields = found and yaml.load(found[1], yaml.BaseLoader)
    except yaml.YAMLError:  # a rule across the page looks the same
        fields = None
    if found is None or not isinstance(fields, dict):
        return {"text": text}
    return fields | {"text": text[found.end() :]}


def _of_html(content: bytes | str, encoding: str | None) -> dict[str, Any]:
    from bs4 import BeautifulSoup, UnicodeDammit

    if isinstance(content, bytes):
        likely = ["utf-8", *filter(None, [encoding])]
        content = UnicodeDammit(content, user_encodings=likely, is_html=True).unicode_markup or ""
    page = BeautifulSoup(io.StringIO(content), "html.parser")
    for block in page.find_all(_BLOCKS):
        block.insert(0, "\n")
        block.append("\n")
    return {"text": re.sub(r"\s*\n\s*", "\n", page.get_text()).strip()}


def _of_pdf(content: bytes, _: str | None) -> dict[str, Any]:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(content)).pages
    return {"text": "\n\n".join(page.extract_text() for page in pages)}


def _of_word(content: bytes, _: str | None) -> dict[str, Any]:
    import docx

    paragraphs = docx.Document(io.BytesIO(content)).element.xpath("//w:p")  # also those in tables
    return {"text": "\n\n".join(paragraph.text for paragraph in paragraphs)}


def _of_notebook(content: bytes, _: str | None) -> dict[str, Any]:
    return {"text": "\n\n".join("".join(cell["source"]) for cell in json.loads(content)["cells"])}


_READERS: dict[str, tuple[str, Callable[[bytes, str | None], dict[str, Any]]]] = {
    **dict.fromkeys([".html", ".htm", ".xhtml"], ("a web page", _of_html)),
    ".pdf": ("a PDF file", _of_pdf),
    ".docx": ("a Word file", _of_word),
    ".ipynb": ("a notebook", _of_notebook),
    ".eml": ("a message", message_record),
}
SUFFIXES = tuple(_READERS)

"""Which of a folder's files hold its texts."""

import fnmatch
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from riemb.errors import InputError
from riemb.io.lines import is_text, plain_name, read_lines
from riemb.io.own_files import is_own_card
from riemb.io.record_files import format_by_suffix
from riemb.text.fields import FileOptions
from riemb.text.formats import SUFFIXES

logger = logging.getLogger(__name__)

# What file managers and archivers leave behind.
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_LOCK_FILES = ("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "go.sum", "npm-shrinkwrap.json")
_LOCK_FILE = re.compile("|".join(map(fnmatch.translate, (*_LOCK_FILES, "~$*"))), re.I)
# A folder that holds all the files of one of these groups is a run, a sweep or a report.
_OUTPUTS = (
    ("model.json", "model.safetensors"),
    ("resume.safetensors",),
    ("riemb-index.sqlite",),
    (".riemb-lock",),
    (".riemb-sweep",),
    ("runs.jsonl", "table.md"),
)

# Each .gitignore above a file, with its folder.
_Ignored = list[tuple[Path, GitIgnoreSpec]]


class FolderFiles(NamedTuple):
    paths: list[Path]
    excluded: list[Path]  # by the user's keys, or by a .gitignore
    unreachable: list[Path]  # they may hold texts, which cannot be read now


def text_files(folder: Path, options: FileOptions) -> FolderFiles:
    """The log counts the files that are skipped."""
    include, exclude = _patterns(options.include), _patterns(options.exclude)
    skipped: dict[str, list[Path]] = defaultdict(list)

    def reason_to_pass(path: Path, ignored: _Ignored) -> str | None:
        is_folder = path.is_dir()
        name = path.relative_to(folder).as_posix() + ("/" if is_folder else "")
        if path.name.startswith(".") or path.name.casefold() in _LITTER:
            return "hidden"
        if exclude.match_file(name):
            return "in data.exclude"
        if not path.exists():
            return "broken links"
        if is_folder and any(all((path / n).exists() for n in names) for names in _OUTPUTS):
            return "written by riemb"
        if is_own_card(path):
            return "written by riemb"
        # A pattern of the user's own outranks .gitignore and the list of lock files.
        if not include.match_file(name):
            if _is_ignored(path, is_folder, ignored):
                return "in .gitignore"
            if options.include and not is_folder:
                return "not in data.include"
            if not is_folder and _LOCK_FILE.match(path.name):
                return "lock files"
        try:
            return None if is_folder or _may_hold_text(path, options) else "not text"
        except (InputError, OSError) as reason:
            logger.warning("%s. It is skipped", reason)
            return "unreadable"

    def walk(parent: Path, above: set[Path], ignored: _Ignored) -> Iterator[Path]:
        if (parent / ".gitignore").is_file():
            lines = read_lines(parent / ".gitignore", strict=False)
            ignored = [*ignored, (parent, GitIgnoreSpec.from_lines(map(_valid, lines)))]
        for path in sorted(parent.iterdir()):
            if reason := reason_to_pass(path, ignored):
                skipped[reason].append(path)
            elif not path.is_dir():
                yield path
            elif path.resolve() not in above:  # a link back up would never end
                yield from walk(path, above | {path.resolve()}, ignored)

    paths = list(walk(folder, {folder.resolve()}, []))
    counts = ", ".join(
        f"{len(found):,} {reason} (such as {found[0].relative_to(folder)})"
        for reason, found in skipped.items()
    )
    if not paths:
        others = f" but {counts}" if skipped else ""
        raise InputError(f"the folder {folder} holds no files{others}")
    if skipped:
        logger.info("%s: skipped %s", folder, counts)
    excluded = (
        skipped["in data.exclude"] + skipped["not in data.include"] + skipped["in .gitignore"]
    )
    unreachable = skipped["broken links"] + skipped["written by riemb"] + skipped["not text"]
    unreachable += skipped["unreadable"]
    return FolderFiles(paths, excluded, unreachable)


def _patterns(given: str | None) -> GitIgnoreSpec:
    listed = (given or "").removeprefix("[").removesuffix("]") if "," in (given or "") else given
    try:
        return GitIgnoreSpec.from_lines(part.strip() for part in (listed or "").split(","))
    except ValueError as error:
        raise InputError(f"{given!r} is not a list of patterns such as *.md: {error}") from None


def _valid(line: str) -> str:
    """As Git does, skip a line that is no pattern."""
    try:
        GitIgnoreSpec.from_lines([line.rstrip("\n")])
    except ValueError:
        return ""
    return line.rstrip("\n")


def _is_ignored(path: Path, is_folder: bool, ignored: _Ignored) -> bool:
    """The nearest .gitignore that names the path decides."""
    for parent, patterns in reversed(ignored):
        name = path.relative_to(parent).as_posix() + ("/" if is_folder else "")
        if (verdict := patterns.check_file(name).include) is not None:
            return verdict
    return False


def _may_hold_text(path: Path, options: FileOptions) -> bool:
    if not path.is_file():
        return False
    suffix = plain_name(path).suffix.lower()
    # An SVG picture is text, but has no words.
    is_plain = suffix != ".svg" and is_text(path, options.encoding)
    return is_plain or suffix in SUFFIXES or format_by_suffix(path) is not None

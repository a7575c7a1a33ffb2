"""Turns a publisher's download into the file that riemb reads."""

import csv
import json
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from riemb.errors import InputError

# (the download, the file's name, where to write it)
Converter = Callable[[Path, str, Path], None]


def _members(archive: Path, pattern: str) -> Iterator[tuple[re.Match[str], bytes]]:
    """The archive's files whose paths match. Nothing is unpacked to disk."""
    wanted = re.compile(f"(?:.*/)?{pattern}")
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if (match := wanted.fullmatch(name)) and not name.endswith("/"):
                    yield match, zipped.read(name)
        return
    with tarfile.open(archive, "r|*") as tar:
        for member in tar:
            if member.isfile() and (match := wanted.fullmatch(member.name)):
                content = tar.extractfile(member)
                assert content is not None
                yield match, content.read()


def folders_to_table(pattern: str, encoding: str) -> Converter:
    """One document to a file; the pattern's named groups are the other columns."""

    def convert(archive: Path, name: str, target: Path) -> None:
        rows = [
            (match.groupdict(), match[0], " ".join(content.decode(encoding).split()))
            for match, content in _members(archive, pattern)
        ]
        if not rows:
            raise InputError("it holds none of the expected files")
        rows.sort(key=lambda row: (row[0].get("split") != "train", row[1]))
        with target.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, "excel-tab", lineterminator="\n")
            writer.writerow([*rows[0][0], "text"])
            writer.writerows([*columns.values(), text] for columns, _, text in rows)

    return convert


def archive_member(archive: Path, name: str, target: Path) -> None:
    wanted = re.escape(PurePosixPath(name).name)
    for _, content in _members(archive, wanted):
        target.write_bytes(content)
        return
    raise InputError(f"it does not hold {PurePosixPath(name).name}")


def as_it_is(download: Path, name: str, target: Path) -> None:
    shutil.copyfile(download, target)


def word_categories(download: Path, name: str, target: Path) -> None:
    with download.open(encoding="utf-8", newline="") as file:
        rows = [(row.get("word"), row.get("category")) for row in csv.DictReader(file)]
    if not (lines := [f"{word}\t{kind}\n" for word, kind in rows if word and kind]):
        raise InputError("it has no columns word and category")
    target.write_text("word\tcategory\n" + "".join(lines), "utf-8")


def ohsumed(archive: Path, name: str, target: Path) -> None:
    """An abstract lies once in the folder of each of its labels."""
    records: dict[tuple[bool, str], dict[str, Any]] = {}
    for match, content in _members(archive, r"(training|test)/(C\d\d)/(\d+)"):
        split = "test" if match[1] == "test" else "train"
        text = " ".join(content.decode("latin-1").split())
        record: dict[str, Any] = {"id": match[3], "split": split, "label": [], "text": text}
        labels = records.setdefault((split == "test", match[3]), record)["label"]
        labels[:] = sorted([*labels, match[2]])
    _write_lines(target, [json.dumps(records[key]) for key in sorted(records)])


def cranfield(archive: Path, name: str, target: Path) -> None:
    """Into BEIR's layout. The judgments number the queries by position, and grade the best 1."""
    part = PurePosixPath(name).stem
    member = {"corpus": r"cran\.all\.1400", "queries": r"cran\.qry"}.get(part, "cranqrel")
    content = "".join(found.decode("latin-1") for _, found in _members(archive, member))
    if member == "cranqrel":
        rows = [cells for line in content.splitlines() if len(cells := line.split()) == 3]
        lines = [
            f"{query}\t{paper}\t{5 - int(code)}" for query, paper, code in rows if code != "-1"
        ]
        _write_lines(target, lines, "query-id\tcorpus-id\tscore\n")
        return
    # An entry's abstract, which repeats its title, follows the line ".W".
    entries = re.split(r"^\.I .*$", content, flags=re.MULTILINE)[1:]
    texts = (" ".join(entry.partition("\n.W")[2].split()) for entry in entries)
    _write_lines(target, [json.dumps({"_id": str(at), "text": t}) for at, t in enumerate(texts, 1)])


def _write_lines(target: Path, lines: list[str], header: str = "") -> None:
    if not lines:
        raise InputError("it holds none of the expected files")
    target.write_text(header + "".join(f"{line}\n" for line in lines), "utf-8", newline="\n")

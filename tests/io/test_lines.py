import bz2
import csv
import gzip
import io
import lzma

import pytest

from riemb.text.documents import FileOptions, read_documents

TABLE = "label\ttext\na\tone café\nb\tnull NA nan\n"
ROWS = [("one café", "a"), ("null NA nan", "b")]


@pytest.fixture
def read(tmp_path):
    def run(content, name="data.tsv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        documents = read_documents(path, FileOptions(**options))
        return [(document.text.rstrip("\n"), document.label) for document in documents]

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TABLE),
        ("a.tsv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        ("a.tsv.bz2", bz2.compress(TABLE.encode())),
        ("a.tsv.xz", lzma.compress(TABLE.encode())),
        ("compressed.tsv", gzip.compress(TABLE.encode(), mtime=0)),
        ("bom.tsv", TABLE.encode("utf-8-sig")),
        ("spreadsheet.txt", TABLE.replace("\n", "\r\n").encode("utf-16")),
        ("unmarked.tsv", TABLE.encode("utf-16-le")),
        ("unpacked.tsv.gz", TABLE),
        ("fenced.tsv", f"```tsv\n{TABLE}```\n"),
        ("cr.tsv", TABLE.replace("\n", "\r")),
        ("unended.tsv", TABLE.rstrip()),
        ("semicolons.csv", TABLE.replace("\t", ";")),
        ("header.tsv", TABLE.replace("label\ttext", " Label \tTEXT")),
        ("title.tsv", "My corpus\n\n" + TABLE),
        ("gaps.tsv", TABLE.replace("\nb", "\n\n\t\nb") + "\n"),
        ("quoted.csv", '"label","text"\n"a","one café"\n"b","null NA nan"\n'),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_reads_the_same_however_it_was_saved(read, name, content):
    assert read(content, name) == ROWS


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_quoted_cells_hold_delimiters_quotes_and_line_breaks(read, name, delimiter):
    rows = [('say "hi",\tthen\n\ngo', "a"), ('"', "b"), ("long " * 500_000 + ",", "c")]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("text", "label"), *rows])
    assert read(buffer.getvalue(), name) == rows


def test_stray_quotes_in_an_unquoted_table_merge_no_rows(read):
    assert read('label\ttext\na\t"open\nb\tmiddle\nc\tclose"\n') == [
        ('"open', "a"),
        ("middle", "b"),
        ('close"', "c"),
    ]


def test_every_line_is_a_document_and_only_newlines_end_one(read):
    texts = [text for text, _ in read("text, more\n\na\u2028b\x85c\x0cd\nlast", "a.txt")]
    assert texts == ["text, more", "", "a\u2028b\x85c\x0cd", "last"]


def test_columns_and_encoding_can_be_named(read):
    content = "Topic,Body\nx,café\n".encode("cp1252")
    options = {"text_column": "body", "label_column": "topic", "encoding": "cp1252"}
    assert read(content, "a.csv", **options) == [("café", "x")]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TABLE.encode("cp1252"), {}, r"line 2: the byte 0xe9.*data\.encoding"),
        (bytes(64), {}, "binary, and not text"),
        (TABLE, {"encoding": "klingon"}, "not a known text encoding"),
        ("topic\tbody\na\tb\n", {}, r"'topic', 'body'.*data\.text_column"),
        (TABLE, {"label_column": "topic"}, "no column 'topic'"),
        ("Text\tTEXT\na\tb\n", {}, "more than one column"),
        (TABLE + "c\ttoo\tmany\n", {}, "line 4: 3 cells"),
        (TABLE + 'c\t"never\nclosed\n', {}, "line 4: a quoted cell"),
        (lzma.compress(TABLE.encode())[:-20], {}, "damaged or cut short"),
        (b"PK\x03\x04...", {}, "zip archive"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)

"""Turns the bytes of a user's text file into text."""

import gzip
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

import chardet

from fuzzsweep.datasets.files.limits import MAX_BYTES
from fuzzsweep.datasets.files.signatures import GZIP, HEAD, described

# With any more, some files in Windows-1252 are misread: see benchmarks/text_forms.py.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251")
_LETTERS = bytes(byte if byte >= ord("A") else ord(" ") for byte in range(256))


def _sample(content: bytes) -> bytes:
    """What tells the encodings apart: a mark, or the words with two bytes beyond ASCII in a row.

    Given a whole table, chardet takes a lone ² or € among the numbers for a Cyrillic letter.
    """
    if content.isascii() or content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return content[:2]
    words = dict.fromkeys(content.translate(_LETTERS).split())
    return b" ".join(filter(re.compile(rb"[\x80-\xff]{2}").search, words))


def decode(content: bytes, encoding: str | None = None) -> str:
    """The text, with line ends as in Unix. Its encoding is by default one of `ENCODINGS`."""
    if encoding is None:
        sample = _sample(content)
        found = chardet.detect(sample, include_encodings=ENCODINGS, empty_input_encoding="cp1252")
        encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(f"it is not all {encoding} text; set its `encoding`") from error
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"row {line} has a NUL: it is not text, or needs its `encoding` set")
    return text


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, also from within gzip."""
    content = path.read_bytes()
    if content.startswith(GZIP):
        with gzip.open(path) as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
    if what := described(content[:HEAD]):
        raise ValueError(f"it is {what}")
    return decode(content, encoding)

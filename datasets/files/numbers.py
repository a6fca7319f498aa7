"""Turns columns of text into numbers, whether they are written 1,234.5 or 1.234,5."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
DOUBTFUL = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"  # a fraction, or thousands
_SPACES = " \u00a0\u202f'\u2019"


def _grammar(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_SPACES}{'.,'.replace(decimal, '')}]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"^[-+−]?(?:{digits}(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)$"


_NUMBER = {decimal: _grammar(decimal) for decimal in ".,"}
_EITHER = re.compile("|".join(_NUMBER.values()), re.ASCII)


def looks_numeric(cell: str) -> bool:
    return bool(_EITHER.match(cell.strip()))


def tidy(text: str) -> str:
    """One spelling for accents, which macOS stores as separate characters."""
    return unicodedata.normalize("NFC", text.strip())


def plainly(text: str) -> str:
    """Equal for slips of spelling: another case, wide letters, a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def _matching(column: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(column, pattern))


def _bytes(column: Any) -> bytes:
    """Of all cells, and perhaps of the header too: far quicker to search than the cells are."""
    return bytes(column.buffers()[2] or b"")


def trimmed(column: Any) -> Any:
    """Most columns have no space at all, which their bytes show at once."""
    signed = np.frombuffer(column.buffers()[2] or b"", np.int8)  # beyond ASCII, they are negative
    return column if signed.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(column)


def _first(columns: list[Any], pattern: str, unless: str = "^$") -> tuple[int, str] | None:
    """A cell that matches, with its position."""
    for column in columns:
        for part in (column[:20], column):
            if (found := _matching(part, pattern) & ~_matching(part, unless)).any():
                return int(found.argmax()), part[found.argmax()].as_py()
    return None


def find_decimal(columns: list[Any], rows: NDArray[Any], semicolons: bool) -> str:
    """The decimal mark, from cells that can be read in only one way."""
    commas = [column for column in columns if b"," in _bytes(column)]
    if not commas and not semicolons:
        return "."
    points = [column for column in columns if b"." in _bytes(column)]
    point = _first(points, _NUMBER["."], unless=_NUMBER[","])
    comma = _first(commas, _NUMBER[","], unless=_NUMBER["."])
    if point and comma:
        raise ValueError(
            f"row {rows[point[0]]} has {point[1]!r} and row {rows[comma[0]]} has {comma[1]!r}; "
            "write all numbers with one decimal mark, or set `decimal`"
        )
    if not (point or comma) and (doubt := _first(commas + points, DOUBTFUL)):
        raise ValueError(
            f"{doubt[1]!r} in row {rows[doubt[0]]} may be a fraction or thousands; "
            'set `decimal` to "." or ","'
        )
    return "," if comma else "."


def _floats(column: Any, decimal: str) -> NDArray[np.float64]:
    """NaN where a cell is not a number."""
    # Arrow is slow to fail, so it gets only columns that begin with a number.
    if looks_numeric(column[0].as_py()) and (decimal == "." or b"." not in _bytes(column)):
        plain = column
        if decimal == ",":
            buffers = [*column.buffers()[:2], pa.py_buffer(_bytes(column).replace(b",", b"."))]
            plain = pa.Array.from_buffers(column.type, len(column), buffers, offset=column.offset)
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(plain, pa.float64()))
    coded = column.dictionary_encode()
    is_number = _matching(coded.dictionary, _NUMBER[decimal])
    numbers = coded.dictionary.filter(is_number)
    numbers = pc.replace_substring_regex(numbers, f"[{_SPACES}{'.,'.replace(decimal, '')}]", "")
    numbers = pc.replace_substring(pc.replace_substring(numbers, ",", "."), "−", "-")
    values = np.full(len(is_number), np.nan)
    values[is_number] = pc.cast(numbers, pa.float64())
    return values.take(np.asarray(coded.indices, np.intp))


def convert(column: Any, decimal: str, *, codes: bool = False) -> Any:
    """Whole numbers, floats, or objects if there is text among them. A missing value is NaN.

    `codes` are numbers only if each is a different one, so that 1.1 is not 1.10.
    """
    values = _floats(column, decimal)
    if codes or np.isnan(values).any():
        coded = column.dictionary_encode()
        words, indices = coded.dictionary, np.asarray(coded.indices)
        numbers, is_given = _floats(words, decimal), ~np.asarray(pc.is_in(words, pa.array(MISSING)))
        is_text = is_given & np.isnan(numbers)
        if codes and len(np.unique(numbers[np.abs(numbers) < 2**53])) < is_given.sum():
            is_text = is_given
        if is_text.any():
            cells = np.array([int(n) if n.is_integer() else n for n in numbers.tolist()], object)
            cells[is_text] = [tidy(word) for word in words.filter(is_text).to_pylist()]
            return cells[indices]
    is_whole = values[0].is_integer() and (values == np.rint(values)).all()
    return values.astype(np.int64) if is_whole and np.abs(values).max() < 2**53 else values

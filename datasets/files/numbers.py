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


def _floats(column: Any, decimal: str) -> Any:
    """NaN where a cell is not a number."""
    # Arrow is slow to fail, so it gets only columns that begin with a number.
    if looks_numeric(column[0].as_py()) and (decimal == "." or b"." not in _bytes(column)):
        plain = column
        if decimal == ",":
            buffers = [*column.buffers()[:2], pa.py_buffer(_bytes(column).replace(b",", b"."))]
            plain = pa.Array.from_buffers(column.type, len(column), buffers, offset=column.offset)
        with suppress(pa.ArrowInvalid):
            return pc.cast(plain, pa.float64()).to_numpy()
    # pc.if_else would garble a sliced column before pyarrow 25.
    is_text = ~np.asarray(pc.match_substring_regex(column, _NUMBER[decimal]))
    numbers = column.take(pa.array(np.arange(len(column)), mask=is_text))
    numbers = pc.replace_substring_regex(numbers, f"[{_SPACES}{'.,'.replace(decimal, '')}]", "")
    numbers = pc.replace_substring(pc.replace_substring(numbers, ",", "."), "−", "-")
    return pc.cast(numbers, pa.float64()).to_numpy(zero_copy_only=False)


def convert_codes(column: Any, decimal: str) -> Any:
    """Numbers if each code is a different one. Otherwise text, so that 1.1 is not 1.10."""
    coded = column.dictionary_encode()
    words = coded.dictionary
    missing = np.asarray(pc.is_in(words, pa.array(MISSING)))
    numbers = _floats(words, decimal)[~missing]
    # NaN, which stands for text, fails the comparison too.
    if (np.abs(numbers) < 2**53).all() and len(np.unique(numbers)) == len(numbers):
        return convert(column, decimal)
    texts = pa.array([tidy(word) for word in words.to_pylist()], pa.string(), mask=missing)
    return texts.take(coded.indices).to_pandas().array


def convert(column: Any, decimal: str) -> Any:
    """Whole numbers, floats, text, or both of the last as objects. A missing value is NaN."""
    if looks_numeric(column[0].as_py()) and not np.isnan(values := _floats(column, decimal)).any():
        if not (values[0].is_integer() and (values == np.rint(values)).all()):
            return values
        if np.abs(values).max() < 2**53:
            return values.astype(np.int64)
        with suppress(pa.ArrowInvalid):  # long codes, which floats would merge
            return pc.cast(column, pa.int64()).to_numpy()
        return values
    coded = column.dictionary_encode()
    words, values = coded.dictionary, _floats(coded.dictionary, decimal)
    is_text = np.isnan(values) & ~np.asarray(pc.is_in(words, pa.array(MISSING)))
    if is_text.all():
        return pa.array(map(tidy, words.to_pylist())).take(coded.indices).to_pandas().array
    if is_text.any():
        values = np.array([int(v) if v.is_integer() else v for v in values.tolist()], object)
        values[is_text] = [tidy(word) for word in words.filter(is_text).to_pylist()]
    return values[np.asarray(coded.indices)]

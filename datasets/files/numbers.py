"""Turns columns of text into numbers, whether they are written 1,234.5 or 1.234,5."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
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


def _matching(column: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(column, pattern))


def _first(columns: list[Any], pattern: str, unless: str = "^$") -> Iterator[tuple[int, str]]:
    """From each column that has one, a cell that matches, with its position."""
    for column in columns:
        if (found := _matching(column, pattern)).any() and (
            found := found & ~_matching(column, unless)
        ).any():
            yield int(found.argmax()), column[found.argmax()].as_py()


def find_decimal(columns: list[Any], rows: NDArray[Any], semicolons: bool) -> str:
    """The decimal mark, from cells that can be read in only one way."""
    # Most files have no comma at all, which their bytes show sooner than their cells.
    commas = [
        column
        for column in columns
        if b"," in (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    ]
    if not commas and not semicolons:
        return "."
    point = next(_first(columns, _NUMBER["."], unless=_NUMBER[","]), None)
    comma = next(_first(commas, _NUMBER[","], unless=_NUMBER["."]), None)
    if point and comma:
        raise ValueError(
            f"row {rows[point[0]]} has {point[1]!r} and row {rows[comma[0]]} has {comma[1]!r}; "
            "write all numbers with one decimal mark, or set `decimal`"
        )
    if not (point or comma) and (doubt := next(_first(columns, DOUBTFUL), None)):
        raise ValueError(
            f"{doubt[1]!r} in row {rows[doubt[0]]} may be a fraction or thousands; "
            'set `decimal` to "." or ","'
        )
    return "," if comma else "."


def _floats(column: Any, decimal: str) -> Any:
    """NaN where a cell is not a number."""
    head = column[:20].to_pylist()
    if any(map(looks_numeric, head)) and not (
        decimal == "," and pc.any(pc.match_substring(column, ".")).as_py()
    ):
        with suppress(pa.ArrowInvalid):
            plain = pc.replace_substring(column, ",", ".") if decimal == "," else column
            return pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)
    numbers = pc.if_else(pc.match_substring_regex(column, _NUMBER[decimal]), column, None)
    numbers = pc.replace_substring_regex(numbers, f"[{_SPACES}{'.,'.replace(decimal, '')}]", "")
    numbers = pc.replace_substring(pc.replace_substring(numbers, ",", "."), "−", "-")
    return pc.cast(numbers, pa.float64()).to_numpy(zero_copy_only=False)


def convert(column: Any, decimal: str) -> Any:
    """Whole numbers, floats, text, or both of the last as objects. A missing value is NaN."""
    values = _floats(column, decimal)
    if not (gaps := np.isnan(values)).any():
        whole = (values == np.rint(values)).all() and (np.abs(values) < 2**53).all()
        return values.astype(np.int64) if whole else values
    is_text = gaps & ~np.asarray(pc.is_in(column, pa.array(MISSING)))
    if not is_text.any():
        return values
    words = column.filter(is_text).dictionary_encode()
    mixed = values.astype(object)
    mixed[is_text] = np.array([tidy(w) for w in words.dictionary.to_pylist()], object)[
        words.indices
    ]
    return pd.array(mixed, object)

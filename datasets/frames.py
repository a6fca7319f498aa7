"""Reads a table from CSV, a spreadsheet, ARFF, MAT, NPY or Parquet. Slow to import."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.case import as_argument, read_npy
from fuzzsweep.datasets.files import cells
from fuzzsweep.datasets.files.header import find_start, joined_heading
from fuzzsweep.datasets.files.limits import check_bytes, check_cells
from fuzzsweep.datasets.files.numbers import convert, find_decimal, tidy, trimmed
from fuzzsweep.datasets.files.sheets import read_sheet
from fuzzsweep.datasets.files.signatures import GZIP, described, start_of
from fuzzsweep.datasets.files.text import read_text
from fuzzsweep.datasets.io.mat import load_variables
from fuzzsweep.datasets.samples import position_of
from fuzzsweep.datasets.settings import reading

_SPREADSHEETS = {".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"}
_BINARY = {".npy", ".mat", ".parquet", ".pq", *_SPREADSHEETS}


def _from_cells(
    columns: cells.Cells,
    label: str | int | None,
    verbatim: Collection[str],
    header: bool | list[str] | None,
    skip: int,
    decimal: str | None,
    semicolons: bool = False,
) -> pd.DataFrame:
    columns = [trimmed(column[skip:]) for column in columns]
    filled = [np.asarray(pc.binary_length(column)) > 0 for column in columns]
    rows = np.flatnonzero(np.any(filled, axis=0))
    if not len(rows):
        raise ValueError("it is empty")
    if isinstance(header, list):
        names = header + [""] * (len(columns) - len(header))
        if len(names) > len(columns):
            raise ValueError(f"it declares {len(names)} columns, but has {len(columns)}")
    else:
        first = pa.array(rows[: cells.SAMPLE if len(columns) < 500 else 20])
        head = list(zip(*(column.take(first).to_pylist() for column in columns), strict=True))
        start, header = find_start(head, header)
        names, start = joined_heading(head, start) if header else ([""] * len(columns), start)
        names = [tidy(name) for name in names]
        rows = rows[start + header :]
    if not len(rows):
        raise ValueError("it has a header but no rows")
    kept = [i for i, name in enumerate(names) if name or filled[i][rows].any()]
    if header and not names[kept[-1]]:
        row = rows[filled[kept[-1]][rows].argmax()] + skip + 1
        raise ValueError(f"row {row} has more cells than the header has names")
    unbroken = rows[-1] - rows[0] < len(rows)
    columns = [
        columns[i][rows[0] : rows[-1] + 1] if unbroken else columns[i].take(rows) for i in kept
    ]
    rows += skip + 1
    titles: list[Any] = [names[i] for i in kept] if header else list(range(1, len(kept) + 1))
    codes = None
    if label is not None:
        with suppress(ValueError):  # `samples_of` says that there is no such column
            codes = position_of(label, titles)
    texts = {i for i, title in enumerate(titles) if str(title).lower() in verbatim}
    measured = [column for i, column in enumerate(columns) if i != codes and i not in texts]
    decimal = decimal or find_decimal(measured, rows, semicolons)
    converted = {
        i: [tidy(cell) or np.nan for cell in column.to_pylist()]
        if i in texts
        else convert(column, decimal, codes=i == codes)
        for i, column in enumerate(columns)
    }
    return pd.DataFrame(converted, rows).set_axis(titles, axis=1)


def as_frame(data: Any) -> pd.DataFrame:
    """An array (N,), (N, D) or of records, with rows and unnamed columns counted from 1."""
    array = as_argument(data)
    if array.ndim not in (1, 2):
        raise ValueError(f"a table has rows and columns, not the shape {array.shape}")
    check_cells(array.size)
    frame = pd.DataFrame(
        array.astype(array.dtype.newbyteorder("=")), pd.RangeIndex(1, len(array) + 1)
    )
    return frame if array.dtype.names else frame.rename(columns=lambda column: column + 1)


def _from_mat(path: Path, variable: str | None) -> pd.DataFrame:
    """The matrix, followed by each vector of its length as a column of the vector's name.

    Those are listed in `attrs["beside"]`: they may be labels or folds, but are not features.
    The shapes of the variables that do not fit are in `attrs["misfits"]`.
    """
    arrays = load_variables(path, check_cells)
    if not arrays:
        raise ValueError("it holds no matrix; save one by itself, outside any struct")
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    if variable is None and len(matrices) > 1:
        raise ValueError(f"it has several matrices; set `variable` to one of {', '.join(matrices)}")
    columns_apart = not (matrices or variable)  # each feature is a vector of its own
    if columns_apart:  # of the commonest length, so that one vector too long is the misfit
        sizes = Counter(array.size for array in arrays.values() if array.ndim)
        variable = max(arrays, key=lambda name: (sizes[arrays[name].size], arrays[name].size))
    variable = variable or matrices[0]
    if variable not in arrays:
        raise ValueError(unknown("variable", variable, arrays))
    frame = as_frame(arrays.pop(variable))
    if columns_apart and frame.shape[1] == 1:
        frame.columns = pd.Index([variable])
    vectors = {name: array for name, array in arrays.items() if array.shape == (len(frame),)}
    frame = frame.join(pd.DataFrame(vectors, frame.index)) if vectors else frame
    frame.attrs["beside"] = [] if columns_apart else list(vectors)
    frame.attrs["misfits"] = {n: array.shape for n, array in arrays.items() if n not in vectors}
    return frame


def _from_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_cells(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
    # A level of pandas's index may be the `label`, but is no feature.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    frame.attrs["beside"] = named
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def options_of(path: Path) -> set[str]:
    """The keywords on a file's format that `read_frame` uses for a file of this type."""
    suffix = _suffix(path)
    if suffix in _SPREADSHEETS:
        return {"header", "skip", "decimal", "sheet"}
    if suffix in _BINARY:
        return {"variable"} if suffix == ".mat" else set()
    if suffix == ".arff":
        return {"encoding"}
    return {"header", "skip", "decimal", "separator", "encoding"}


def read_frame(
    path: Path,
    *,
    header: bool | None = None,
    skip: int = 0,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    label: str | int | None = None,
    verbatim: Collection[str] = (),
    phrases: bool = False,
) -> pd.DataFrame:
    """Numbers as numbers, text as text, and NaN for what is missing; a column may mix them.

    The index is each row's number in the file, from 1. Columns are the header's names, "" for a
    blank one, or else 1, 2, 3... What is not given is found out, or refused if it is in doubt.
    Pass `header=True` where names may be numbers: such a row cannot be told from data.
    The column `label` holds codes, which stay text if any two are equal only as numbers.
    The columns `verbatim`, named in lower case, stay text in any case.
    With `phrases`, as in a file of labels, spaces beside words do not separate columns.
    """
    path = Path(path)
    suffix = _suffix(path)
    with reading(path, "a table"):
        if not (size := path.stat().st_size):
            raise ValueError("it is empty")
        check_bytes(size)
        if suffix in _BINARY and (start := start_of(path)).startswith((GZIP, b"version ", b"<")):
            raise ValueError(f"it is {described(start) or 'text, despite its extension'}")
        if suffix == ".npy":
            frame = as_frame(read_npy(path))
        elif suffix == ".mat":
            frame = _from_mat(path, variable)
        elif suffix in (".parquet", ".pq"):
            frame = _from_parquet(path)
        elif suffix in _SPREADSHEETS:
            columns = read_sheet(path, sheet, decimal or ".")
            frame = _from_cells(columns, label, verbatim, header, skip, decimal)
        elif suffix == ".arff":
            names, columns = cells.split_arff(read_text(path, encoding))
            frame = _from_cells(columns, label, verbatim, names, 0, ".")
        else:
            text = read_text(path, encoding).removeprefix("# ")  # np.savetxt's header
            separator = separator or cells.find_separator(text.split("\n", skip)[-1])
            if phrases and separator == " " and cells.has_phrases(text):
                separator = "\t"
            text = text if header is False else cells.with_corner(text, separator, skip)
            columns = cells.split(text, separator)
            frame = _from_cells(columns, label, verbatim, header, skip, decimal, separator == ";")
        if twice := [name for name, n in Counter(frame.columns).items() if n > 1 and name != ""]:
            raise ValueError(f"it has two columns named {twice[0]!r}")
        return frame

"""Finds the alternatives and criteria in a table that was made elsewhere, wide or long."""

import math
import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.files.numbers import plainly
from fuzzsweep.pipeline.results.criteria import Criteria, is_cost

_ALTERNATIVES = ("algorithm", "method", "alternative", "model")
_VALUES = ("value", "score", "mean", "result")
_KEYS = "criterion metric dataset case image noise level fold trial seed run".split()  # noqa: SIM905
_BESIDE_A_VALUE = ("std", "sd", "note")
_TOTALS = ("total", "sum", "mean", "average")
_GAPS = ("-", "–", "—", "--")
_NUMBER = re.compile(r"([-+−]?\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(%?)(?:\s*(?:±|\+/-)\s*[\d.]+\s*%?)?")


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return " ".join(str(cell).split()).removesuffix(".0" if isinstance(cell, float) else "")


def _called(columns: Collection[str], names: Collection[str]) -> list[str]:
    return [column for column in columns if column.lower() in names]


def _has_numbers(column: pd.Series) -> bool:
    """Or what was meant as one, such as $5 or 3 kg: that is refused, and not passed over."""
    return any(not isinstance(c, str) or re.match(r"\W*\d", c) for c in column.dropna().unique())


def _numbers(column: pd.Series) -> pd.Series:
    """A paper's "0.91 ± 0.02" is its mean, "91%" is 0.91, and a dash is a gap."""

    def number(row: Any, cell: Any) -> float:
        if pd.isna(cell) or cell in _GAPS:
            return math.nan
        if isinstance(cell, str) and (found := _NUMBER.fullmatch(cell)):
            return float(found[1].replace("−", "-")) / (100 if "%" in cell else 1)
        if isinstance(cell, int | float) and math.isfinite(cell):
            return cell
        raise ValueError(f"Row {row} has {cell!r} under {column.name!r}, not a finite number.")

    return pd.Series([number(*each) for each in column.items()], column.index, float)


def _roles(frame: pd.DataFrame, by: str) -> tuple[list[str], list[str], list[str]]:
    """The columns that name a criterion, those that hold values, and those left out."""
    others = [name for name in frame.columns if name != by]
    texts = [name for name in others if not _has_numbers(frame[name])]
    value = [name for name in _called(others, _VALUES) if name not in texts][:1]
    if value and (frame[by].duplicated().any() or _called(texts, _KEYS)):
        spare = _called(others, _BESIDE_A_VALUE)
        # Later numbers, such as a time, are other measurements unless the rows need them to differ.
        named = [*texts, *spare, *_called(others, _KEYS)]
        later = [name for name in others[others.index(value[0]) + 1 :] if name not in named]
        if not frame.drop(columns=value + spare + later).duplicated().any():
            spare += later
        return [name for name in others if name not in value + spare], value, spare
    if frame[by].duplicated().any():
        keys = [name for name in others if name in texts or name.lower() in _KEYS]
        return keys, [name for name in others if name not in keys], []
    return [], [name for name in others if name not in texts], texts


def _check_spelling(names: pd.DataFrame) -> None:
    """In a long table, "Iris" beside "iris" would silently be two criteria, with gaps in both."""
    for _, column in names.items():
        first = column.drop_duplicates()
        plain = first.map(plainly)
        for row in first.index[plain.duplicated()][:1]:
            other = first[plain == plain[row]].index[0]
            raise ValueError(
                f"Row {other} has {first[other]!r} and row {row} has {first[row]!r}: "
                "spell them alike, or tell them apart."
            )


def _as_criteria(frame: pd.DataFrame, by: str, keys: list[str], values: list[str]) -> pd.DataFrame:
    """(criteria, alternatives)."""
    keys = sorted(keys, key=lambda name: name.lower() not in ("criterion", "metric"))
    names = frame[[by, *keys]].map(_text)
    for row in names.index[names.duplicated()][:1]:
        raise ValueError(
            f"Row {row} repeats {' / '.join(names.loc[row])!r}. Give each alternative one row, "
            "or in a long table one for each criterion."
        )
    numbers = frame[values].apply(_numbers)
    if not keys:
        return numbers.set_axis(names[by]).T
    columns = numbers.set_axis(pd.MultiIndex.from_frame(names)).items()
    table = pd.concat({name: column.unstack(by)[names[by].unique()] for name, column in columns})
    if table.isna().any(axis=None):
        _check_spelling(names)
    return table.droplevel(0) if _called(values, _VALUES) else table


def criteria_in(frame: pd.DataFrame, by: str | None = None, *, transpose: bool = False) -> Criteria:
    """From `read_frame`. Alternatives are in the column `by`: "algorithm", or else the first.

    A table is long if it names an alternative in several rows. Its values are then under "value"
    or the like, or else in all columns of numbers, and the other columns name the criterion.
    """
    frame = frame.set_axis([_text(name) for name in frame.columns], axis="columns")
    if "" in frame.columns[1:] or frame.columns.has_duplicates:
        raise ValueError("Each column after the first needs a name of its own.")
    if by is not None and by not in frame.columns:
        raise ValueError(unknown("column", by, frame.columns))
    if by is None:
        by = next(iter(_called(frame.columns, _ALTERNATIVES)), frame.columns[0])
        if frame[by].dtype.kind == "f" and (frame[by] % 1 > 0).any():
            raise ValueError(
                f"The column {by!r} should name the alternatives, but holds fractions. "
                "Add their names, or choose their column with --by."
            )
    frame = frame.drop(columns=[""] if by and "" in frame.columns else [])  # a saved index
    frame[by] = frame[by].map(_text)
    for row in frame.index[frame[by] == ""][:1]:
        raise ValueError(f"Row {row} names no alternative under {by!r} (NA and null are gaps).")
    remarks = []
    if len(frame) > 2 and (last := frame[by].iloc[-1]).lower().rstrip(":") in _TOTALS:
        frame, remarks = frame[frame[by] != last], [f"The row {last!r} is left out."]
    keys, values, spare = _roles(frame, by)
    if not values:
        raise ValueError(f"No column beside {by!r} holds numbers to rank by.")
    table = _as_criteria(frame, by, keys, values)
    table = table.T if transpose else table
    if table.columns.nlevels > 1:
        table.columns = table.columns.map(" / ".join)
    remarks += [f"Columns left out: {', '.join(spare)}."] if spare else []
    labels = pd.unique(table.index.to_frame().to_numpy().ravel("F"))
    return Criteria(table, tuple(filter(is_cost, labels)), "vector", remarks=tuple(remarks))

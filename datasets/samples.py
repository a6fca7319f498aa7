"""Turns a table into samples and labels. Slow to import."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.contingency import as_labels
from fuzzsweep.datasets.case import Truth
from fuzzsweep.datasets.files.numbers import looks_numeric, plainly, tidy
from fuzzsweep.datasets.summaries import find_summaries

_NUMBERING = re.compile(
    r"(id|idx|index|row|no|nr|number|sample|patient|subject|participant|record|case|obs|#)\.?$",
    re.IGNORECASE,
)
_COMPARED = 8  # features, in the search for a row of totals
_OLD_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")  # what pandas makes of row names that it wrote


class Samples(NamedTuple):
    values: NDArray[np.float64]  # (N, D)
    names: list[Any]  # of the features: text, or numbers if there was no header
    truths: tuple[Truth, ...]


def position_of(column: str | int, names: list[Any]) -> int:
    """A column's name in any case of letters, else its number from 1, or from -1 for the last."""
    spellings: list[Callable[[Any], str]] = [str, lambda name: tidy(str(name)).casefold()]
    for spell in spellings:
        if len(found := [i for i, name in enumerate(names) if spell(name) == spell(column)]) == 1:
            return found[0]
    if isinstance(column, str):
        raise ValueError(unknown("column", column, map(str, names)))
    if not 1 <= abs(column) <= len(names):
        raise ValueError(f"There is no column {column}: they count from 1 to {len(names)}.")
    return column - 1 if column > 0 else len(names) + column


def _refuse(column: pd.Series, bad: Any, remedy: str) -> None:
    if (bad := np.asarray(bad)).any():
        value = column.iloc[bad.argmax()]
        shown = "a missing value" if pd.isna(value) is True else f"{str(value)!r:.60}"
        name = repr(column.name) if isinstance(column.name, str) else column.name
        raise ValueError(f"Row {column.index[bad.argmax()]}, column {name} has {shown}{remedy}")


def _feature(column: pd.Series) -> NDArray[np.float64]:
    if column.dtype.kind not in "biuf":
        is_number = np.array([isinstance(cell, Real | Decimal | np.bool_) for cell in column], bool)
        remedy = ", which is not a number. Correct it, or name the column in `label` or `drop`."
        text = ~is_number & column.notna()
        _refuse(column, text & ~column.astype(object).map(str).map(looks_numeric), remedy)
        _refuse(column, text, ", as text. Convert the column to numbers.")
    _refuse(column, column.isna(), ". Fill it in, remove the row, or `drop` the column.")
    values = column.to_numpy(np.float64)
    _refuse(column, np.isinf(values), ", which is not finite.")
    return np.asarray(values)


def _misspelt(names: list[str]) -> tuple[str, str] | None:
    """A label that is probably another one, and that other."""
    known = set(names)
    if all(name.removesuffix(".0").lstrip("-").isdecimal() for name in names):
        # pandas writes 1 as 1.0 in a column with a gap, so two of its files, joined, have both.
        doubled = [name for name in names if f"{name}.0" in known]
        return (f"{doubled[0]}.0", doubled[0]) if len(doubled) > 1 else None
    spellings = {plainly(name): name for name in reversed(names)}
    words = (name for name in names if len(name) > 2)  # shorter ones may be letters, or genotypes
    pairs = ((name, spellings[plainly(name)]) for name in words)
    return next(((name, usual) for name, usual in pairs if name != usual), None)


def truth_of(column: pd.Series) -> Truth:
    _refuse(column, column.isna(), ", but every row needs a label.")
    codes, labels = pd.factorize(column)
    names: list[Any] = [
        int(each) if isinstance(each, float) and each.is_integer() else each for each in labels
    ]
    if not all(isinstance(name, Real) for name in names):
        names = [tidy(str(name)) for name in names]
        if misspelt := _misspelt(names):
            odd, usual = misspelt
            _refuse(column, codes == names.index(odd), f" beside {usual!r}. Spell them alike.")
    classes = Truth.of(as_labels(names))
    return Truth(classes.codes[codes], classes.names)


def _refuse_totals(frame: pd.DataFrame, values: NDArray[np.float64]) -> None:
    """Refuse a row that is the sum or mean of the others.

    A real sample may lie at the centre of the rest, so the row must also differ in text or size.
    """
    values = values[:, :_COMPARED]
    sizes = np.abs(values)
    apart = (sizes >= 0.45 * sizes.sum(axis=0)).all(axis=1)
    names = np.full(len(frame), "", object)
    for _, column in frame.select_dtypes(exclude="number").items():
        alone = ~column.duplicated(keep=False).to_numpy()
        names[alone] = column[alone]
        apart |= alone
    if not apart.any():
        return
    for found in find_summaries(values[:, None], names.tolist()):
        if found.sure and apart[found.line]:
            name = f", {names[found.line]!r}," if names[found.line] else ""
            raise ValueError(
                f"Row {frame.index[found.line]}{name} is the {found.statistic} of the others. "
                "Remove that row."
            )


def _numbers_the_rows(column: pd.Series) -> bool:
    name = str(column.name)
    if column.dtype.kind not in "iuf" or len(column) < 3:
        return False
    if _NUMBERING.search(name):
        steps = np.diff(column.astype(float))  # unsigned ones would wrap around
        rising = len(column) >= 20 and (steps > 0).all() and not (steps % 1).any()  # with gaps
        return bool(rising or (np.diff(np.sort(column)) == 1).all())
    return bool(_OLD_INDEX.fullmatch(name))


def _features(frame: pd.DataFrame, excluded: set[int]) -> list[int]:
    """The columns to cluster. Row numbers are refused: they give away classes that are sorted."""
    kept = [i for i in range(frame.shape[1]) if i not in excluded]
    if kept[:1] == [0] and frame.columns[0] == "":  # the row names that pandas and R write
        del kept[0]
    for i in kept:
        if _numbers_the_rows(column := frame.iloc[:, i]):
            raise ValueError(
                f"The column {column.name!r} only numbers the rows. Name it in `drop`."
            )
    if not kept:
        raise ValueError("No column is left to cluster.")
    return kept


def _refuse_misfit(frame: pd.DataFrame, label: str | int) -> None:
    """Refuse as the label a MAT file's variable that does not have one value for each row."""
    misfits = {name.casefold(): shape for name, shape in frame.attrs.get("misfits", {}).items()}
    if label in frame or (shape := misfits.get(str(label).casefold())) is None:
        return
    found = f"the shape {shape}" if len(shape) != 1 else f"{shape[0]:,} values"
    message = f"The label {label!r} has {found}, but needs one for each of the {len(frame):,} rows."
    if shape == (frame.shape[1] - len(frame.attrs["beside"]),):
        message += (
            " The matrix has that many columns: save it transposed, with a sample in each row."
        )
    raise ValueError(message)


def samples_of(
    frame: pd.DataFrame, label: Any, drop: Sequence[str | int], name: Path | str
) -> Samples:
    """`label` is a column, an array or None. All other columns but `drop` are features."""
    names = frame.columns.tolist()
    try:
        excluded = {
            position_of(column, names) for column in (*drop, *frame.attrs.get("beside", ()))
        }
        labels = None
        if isinstance(label, np.ndarray):
            if label.shape not in ((len(frame),), (len(frame), 1)):
                raise ValueError(
                    f"There are {len(frame)} rows, but labels of the shape {label.shape}."
                )
            labels = pd.Series(label.ravel(), frame.index, name="label")
        elif label is not None:
            _refuse_misfit(frame, label)
            excluded.add(position := position_of(label, names))
            labels = frame.iloc[:, position]
        kept = _features(frame, excluded)
        values = np.column_stack([_feature(frame.iloc[:, i]) for i in kept])
        _refuse_totals(frame, values)
        return Samples(
            values, [names[i] for i in kept], () if labels is None else (truth_of(labels),)
        )
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error

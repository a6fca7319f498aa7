"""A table's labels in a file of their own: its truths, or a result that was made elsewhere."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.contingency import NOISE
from fuzzsweep.datasets.case import Case, Truth

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 20  # in fewer, a real feature may follow the classes by chance


def _frame(file: Path, rows: int, *, numbered: bool) -> "pd.DataFrame":
    """Read a file of labels without its header, which shows by a word that occurs nowhere below.

    Where the table's header is `numbered` 0, 1, 2..., as pandas writes it, this one may be so too.
    """
    from fuzzsweep.datasets.frames import options_of, read_frame

    if "header" not in options_of(file):
        return read_frame(file, label=-1)
    bare = read_frame(file, label=-1, header=False, phrases=True)
    if len(bare) not in (rows, rows + 1) or len(bare) < 2:
        return bare
    first, rest = bare.iloc[0], bare.iloc[1:]
    has_word = any(isinstance(cell, str) for cell in first[~rest.eq(first).any()])
    # One row too many is no header by itself: that would shift every label unseen.
    is_numbered = numbered and len(rest) == rows and first.tolist() == list(range(len(first)))
    if has_word or is_numbered or first.isna().iloc[0]:
        return rest.infer_objects()
    return bare


def _without_index(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Drop a first column that counts the rows. Refuse identifiers, since nothing is joined."""
    first = frame.iloc[:, 0]
    if frame.shape[1] > 1 and first.dtype.kind in "iuf" and (np.diff(first) == 1).all():
        frame = frame.iloc[:, 1:]
    for name, column in frame.items():
        if len(column) > 2 and column.is_unique:
            raise ValueError(
                f"Every row of the column {name!r} has another value, so these are no labels. "
                "Keep only the labels, in the order of the table's rows."
            )
    return frame


def _refuse_constant(frame: "pd.DataFrame") -> None:
    """A remark or a batch number beside the labels would count as a truth of one class."""
    for name, column in frame.items():
        if frame.shape[1] > 1 and column.nunique() == 1:
            raise ValueError(f"Every row of the column {name!r} has one value. Remove that column.")


def read_labels(
    given: Path | NDArray[Any], rows: int, *, is_truth: bool = True, numbered: bool = False
) -> list[Truth]:
    """Each column of a file or an array, which must have a label for each of a table's rows."""
    from fuzzsweep.datasets.frames import as_frame
    from fuzzsweep.datasets.samples import truth_of

    frame = _frame(given, rows, numbered=numbered) if isinstance(given, Path) else as_frame(given)
    try:
        if frame.shape == (1, rows):
            frame = frame.T.infer_objects()
        if len(frame) != rows:
            message = f"It has {len(frame):,} labels, but its table {rows:,} rows."
            if len(frame) == rows + 1:
                message += " If the first is the column's name, make that a word, or remove it."
            elif len(frame) > rows and isinstance(first := frame.iloc[0, 0], str):
                message += f" They begin with {first!r}: remove any title above them."
            raise ValueError(message)
        if is_truth:
            _refuse_constant(frame)
        return [truth_of(column) for _, column in _without_index(frame).items()]
    except ValueError as error:
        raise ValueError(f"{given if isinstance(given, Path) else '`truth`'}: {error}") from error


def refuse_among_features(truth: Truth, values: NDArray[np.float64], names: list[Any]) -> None:
    """Refuse a feature that codes the classes, as 0 1 2, -1 1 or 2 4 do. It gives them away.

    A lone column, or one without a name, is more likely a coordinate of constructed data.
    """
    classes = len(truth.names)
    if classes < 2 or len(names) < 2 or len(values) < max(_FEWEST_ROWS, 2 * classes):
        return
    firsts = values[np.unique(truth.codes, return_index=True)[1]]  # a row of each class
    may_be_codes = (firsts % 1 == 0).all(axis=0) & (np.ptp(firsts, axis=0) <= classes)
    for column in np.flatnonzero(may_be_codes & [isinstance(name, str) for name in names]):
        codes = firsts[:, column]
        if len(set(codes)) == classes and (codes[truth.codes] == values[:, column]).all():
            raise ValueError(
                f"The column {names[column]!r} only repeats the labels as numbers, and would give "
                "them away. Name it in `drop`."
            )


def check_ignored(truths: list[Truth], labels: Collection[str]) -> None:
    """A mistyped `ignore` would leave the noise points to be scored as one more class."""
    names = {name.casefold(): name for truth in truths for name in truth.names}
    if not any(label.casefold() in names for label in labels):
        raise ValueError(
            f"`ignore` matches no row. {unknown('label', min(labels), names.values())}"
        )


def ignoring(truth: Truth, labels: Collection[str]) -> Truth:
    """The rows with one of these labels, in any case of letters, are clustered but not scored."""
    ignored = {label.casefold() for label in labels}
    kept = np.array([name.casefold() not in ignored for name in truth.names])
    if not kept.any():
        raise ValueError("`ignore` leaves no labelled row.")
    return truth.keeping(kept)


def read_result(file: Path, rows: int) -> Case:
    """Labels made elsewhere, as a table with a column for each result. Noise keeps its -1."""
    results = read_labels(file, rows, is_truth=False)
    columns = [codes - 1 if names[0] == str(NOISE) else codes for codes, names in results]
    return Case("table", np.column_stack(columns))

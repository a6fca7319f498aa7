"""Reads a table of published values, to show beside a run's own."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.algorithms.parameters import is_slip
from fuzzsweep.datasets.files.numbers import MISSING, plainly
from fuzzsweep.datasets.frames import read_frame
from fuzzsweep.datasets.noise import NOISES
from fuzzsweep.datasets.perturbations import PERTURBATIONS
from fuzzsweep.pipeline.results.manifest import Published
from fuzzsweep.sweeps.code.naming import by_value
from fuzzsweep.sweeps.measures import BUILT_IN

_REQUIRED = ("case", "metric", "algorithm", "value")
_NAMES = ("dataset", "case", "noise", "metric", "algorithm")
_PLACE = [*_NAMES, "level"]  # of a value in the results


def _as_name(cell: object) -> str:
    return str(by_value(cell))  # a Parquet file may hold the case 3063 as a number


def _refuse(file: Path, wrong: pd.Series, problem: str) -> None:
    if wrong.any():
        raise ValueError(f"{file}, row {wrong.idxmax()}: {problem}")


def _spelled(file: Path, frame: pd.DataFrame, column: str, ours: Collection[str]) -> pd.Series:
    """The column in the sweep's spelling, with gaps for the rivals and metrics that it lacks.

    A name is a slip if it is close to one of the sweep's, and has values only where that has none.
    """
    written = frame[column].astype(str).str.lower()
    names = written.map({name.lower(): name for name in ours})
    for other in written[names.isna() & ~written.isin([*ALGORITHMS, *BUILT_IN])].unique():
        for name in (name for name in ours if is_slip(other, name)):
            both = frame[(written == other) | (names == name)]
            if not both.duplicated([each for each in _PLACE if each != column]).any():
                remedy = f"Write {name!r} if that is meant, or else remove its rows."
                _refuse(file, written == other, f"this sweep has no {column} {other!r}. {remedy}")
    return names


def read_published(
    file: Path, metrics: Collection[str], algorithms: Collection[str]
) -> list[Published]:
    """The rows about these metrics and algorithms; `dataset`, `noise` and `level` are optional."""
    frame = read_frame(file, header=True, verbatim=_NAMES)
    frame = frame.rename(columns=lambda name: str(name).strip().lower())
    for column in _REQUIRED:
        if column not in frame:
            raise ValueError(f"{file} has no column {column!r}; it needs {', '.join(_REQUIRED)}.")
    frame = frame.reindex(columns=Published._fields).dropna(subset="value")
    frame = frame[~frame["value"].isin(["-", "–", "—"])]
    for column in ("case", "metric", "algorithm"):
        _refuse(file, frame[column].isna(), f"the {column} is missing.")
    for column in ("level", "value"):
        numbers = pd.to_numeric(frame[column], errors="coerce")
        wrong = frame[column].notna() & ~np.isfinite(numbers)
        _refuse(file, wrong, f"the {column} is no finite number.")
        frame[column] = numbers
    optional = ["dataset", "noise"]
    frame[optional] = frame[optional].mask(frame[optional].isin(MISSING))
    for column, ours in (("metric", metrics), ("algorithm", algorithms)):
        frame[column] = _spelled(file, frame, column, ours)
        frame = frame.dropna(subset=column)
    if frame.empty:
        raise ValueError(f"No row of {file} names one of this sweep's metrics and algorithms.")
    repeated = frame.drop_duplicates().duplicated(_PLACE)
    _refuse(file, repeated, "an earlier row has another value for this case, metric and algorithm.")
    texts = ["dataset", "case", "noise"]
    frame[texts] = frame[texts].map(_as_name, na_action="ignore")
    kinds = {kind: kind for kind in ("none", *NOISES, *PERTURBATIONS)}
    frame["noise"] = frame["noise"].map(lambda name: kinds.get(plainly(str(name)), name))
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    return [Published(*row) for row in rows]

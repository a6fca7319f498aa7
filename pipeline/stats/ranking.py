"""TOPSIS (Hwang and Yoon 1981): alternatives by their closeness to the best of every criterion."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown

NORMALIZATIONS = ("none", "vector", "minmax")
Weights = Mapping[Any, float] | Sequence[float] | None


def squared_gaps(values: NDArray[Any], normalize: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """From each of (alternatives, criteria) to its criterion's highest value, and to its lowest."""
    # Squares of very large or small numbers would overflow; a common scale changes no closeness.
    largest = np.abs(values).max(axis=None if normalize == "none" else 0)
    values = values / np.where(largest > 0, largest, 1)
    if normalize != "none":
        scale = np.linalg.norm(values, axis=0) if normalize == "vector" else np.ptp(values, axis=0)
        values = values / np.where(scale > 0, scale, 1)
    return (values.max(axis=0) - values) ** 2, (values - values.min(axis=0)) ** 2


def closeness(to_best: NDArray[Any], to_worst: NDArray[Any]) -> NDArray[Any]:
    """From squared distances; 0.5 where all alternatives are the same."""
    far, total = np.sqrt(to_worst), np.sqrt(to_best) + np.sqrt(to_worst)
    return np.asarray(np.divide(far, total, out=np.full_like(total, 0.5), where=total > 0))


def places(scores: NDArray[Any]) -> NDArray[Any]:
    """Ranks from 1 along the last axis, highest first. Ties share the better rank."""
    rows = pd.DataFrame(np.atleast_2d(scores).round(12))
    ranks = rows.rank(axis="columns", method="min", ascending=False)
    return np.asarray(ranks, np.intp).reshape(scores.shape)


def _check_criteria(names: Collection[Hashable], frame: pd.DataFrame) -> None:
    for name in names:
        if name not in frame.columns:
            raise ValueError(unknown("criterion", name, map(str, frame.columns)))


def _weights_for(frame: pd.DataFrame, weights: Weights) -> NDArray[np.float64]:
    if isinstance(weights, Mapping | pd.Series):
        _check_criteria(list(weights.keys()), frame)
        weights = [weights.get(name, 1.0) for name in frame.columns]
    chosen = np.ones(frame.shape[1]) if weights is None else np.asarray(weights, np.float64)
    if chosen.shape != frame.shape[1:]:
        raise ValueError(f"There are {chosen.size} weights for {frame.shape[1]} criteria.")
    if not (np.isfinite(chosen).all() and chosen.min() >= 0 and chosen.max() > 0):
        raise ValueError("Weights must be finite and not negative, and not all zero.")
    return np.asarray(chosen / chosen.max())


def topsis(
    frame: pd.DataFrame,
    normalize: str = "vector",
    weights: Weights = None,
    cost: Collection[Hashable] = (),
) -> pd.Series:
    """Rank alternatives by their closeness to the best value of every criterion (TOPSIS).

    Parameters
    ----------
    frame : DataFrame
        Finite numbers, with a row for each alternative and a column for each criterion.
    normalize : {"vector", "minmax", "none"}, default "vector"
        Divides each column by its Euclidean length, by its range, or by nothing. "none" suits
        columns that share a unit, such as one metric on several images.
    weights : sequence of float or mapping, optional
        One for each column in order, or those of some columns by name, with the rest at 1. Only
        their ratios matter. By default they are equal.
    cost : collection of column names, default ()
        The criteria in which lower is better. Nothing is guessed from a column's name.

    Returns
    -------
    Series
        Each alternative's closeness, best first. It is 1 for one that is best in every criterion,
        0 for one that is worst in all, and 0.5 if all are alike. Ties keep their order.

    Raises
    ------
    ValueError
        If a cell is not a finite number, a weight is negative, or a name is not a column's.

    References
    ----------
    Hwang and Yoon, Multiple Attribute Decision Making: Methods and Applications, Springer, 1981.

    Examples
    --------
    >>> import fuzzsweep
    >>> import pandas as pd
    >>> table = pd.DataFrame({"accuracy": [0.9, 0.8], "seconds": [30, 2]}, ["slow", "quick"])
    >>> fuzzsweep.topsis(table, "minmax", {"accuracy": 3}, cost=["seconds"]).round(2).to_dict()
    {'slow': 0.75, 'quick': 0.25}
    """
    frame = pd.DataFrame(frame)
    if normalize not in NORMALIZATIONS:
        raise ValueError(unknown("normalisation", normalize, NORMALIZATIONS))
    if frame.empty:
        raise ValueError("There is nothing to rank: the table is empty.")
    numbers = pd.to_numeric(pd.Series(frame.to_numpy().ravel()), errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan).reshape(frame.shape)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"{frame.index[row]!r} has no finite number under {frame.columns[column]!r}, "
            f"but {frame.iloc[row, column]!s}."
        )
    cost = [cost] if isinstance(cost, str) else list(cost)
    _check_criteria(cost, frame)
    signs = np.where(frame.columns.isin(cost) if cost else False, -1, 1)
    shares = _weights_for(frame, weights) ** 2
    gaps = squared_gaps(signs * values, normalize)
    scores = closeness(*((each * shares).sum(axis=1) for each in gaps))
    return pd.Series(scores, frame.index, name="closeness").sort_values(
        ascending=False, kind="stable"
    )


class Comparable(NamedTuple):
    table: pd.DataFrame  # (cases, algorithms), without gaps
    caveat: str  # what was left out, if anything


def comparable(table: pd.DataFrame, rows: str = "cases") -> list[Comparable]:
    """The parts of a table (cases, algorithms) with gaps that can be ranked fairly.

    First all algorithms on the cases that they have in common, then the complete ones on all cases.
    If no case is common, each incomplete one is ranked on its own cases instead.
    """
    table = table.where(np.isfinite(table)).dropna(how="all")
    absent = [str(name) for name in table.columns[table.isna().all()]]
    without = f"Left out, with no result: {', '.join(absent)}." if absent else ""
    table = table.dropna(axis="columns", how="all")
    common, complete = table.dropna(), table.dropna(axis="columns")
    if len(common) == len(table):
        return [Comparable(table, without)] if len(table) else []
    lacking = ", ".join(
        str(name) for name in table.columns.difference(complete.columns, sort=False)
    )
    parts = [
        (common, f"On the {len(common)} of {len(table)} {rows} that all have."),
        (complete, f"On all {len(table)} {rows}, for those that have them all."),
    ]
    if common.empty:  # or else the incomplete ones would be in no ranking
        for has in table.notna().T.drop_duplicates().to_numpy():
            if not has.all() and table[has].notna().all().sum() > 1:
                parts.append(
                    (
                        table[has].dropna(axis="columns"),
                        f"On {has.sum()} of {len(table)} {rows}, for those that have them.",
                    )
                )
    without = f"Incomplete: {lacking}. {without}"
    return [Comparable(part, f"{text} {without}".strip()) for part, text in parts if not part.empty]

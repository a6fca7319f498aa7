"""TOPSIS (Hwang and Yoon 1981): alternatives by their closeness to the best of every criterion."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown

NORMALIZATIONS = ("none", "vector", "minmax")
Weights = Mapping[Any, float] | Sequence[float] | None


def closeness(
    values: NDArray[Any], normalize: str, weights: NDArray[Any], cost: NDArray[Any]
) -> NDArray[Any]:
    """For values (..., alternatives, criteria); 0.5 where all alternatives are the same."""
    if normalize != "none":
        vector = normalize == "vector"
        scale = np.linalg.norm(values, axis=-2) if vector else np.ptp(values, axis=-2)
        values = values / np.where(scale > 0, scale, 1)[..., None, :]
    values = values * np.where(cost, -weights, weights)
    from_best = np.linalg.norm(values - values.max(axis=-2, keepdims=True), axis=-1)
    from_worst = np.linalg.norm(values - values.min(axis=-2, keepdims=True), axis=-1)
    total = from_best + from_worst
    return np.asarray(np.divide(from_worst, total, out=np.full_like(total, 0.5), where=total > 0))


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
    return chosen


def topsis(
    frame: pd.DataFrame,
    normalize: str = "vector",
    weights: Weights = None,
    cost: Collection[Hashable] = (),
) -> pd.Series:
    """Closeness from 0 to 1, best first. Rows are alternatives and columns are criteria.

    `weights` has one for each column, or maps some columns to theirs and leaves the rest at 1.
    `cost` names the columns in which lower is better. Ties keep their order.
    """
    frame = pd.DataFrame(frame)
    if normalize not in NORMALIZATIONS:
        raise ValueError(unknown("normalisation", normalize, NORMALIZATIONS))
    if frame.empty:
        raise ValueError("There is nothing to rank: the table is empty.")
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise ValueError(
            f"{frame.index[row]!r} has no finite number under {frame.columns[column]!r}, "
            f"but {frame.iloc[row, column]!s}."
        )
    cost = [cost] if isinstance(cost, str) else list(cost)
    _check_criteria(cost, frame)
    is_cost = np.array([name in cost for name in frame.columns])
    scores = closeness(values, normalize, _weights_for(frame, weights), is_cost)
    return pd.Series(scores, frame.index, name="closeness").sort_values(
        ascending=False, kind="stable"
    )


class Comparable(NamedTuple):
    table: pd.DataFrame  # (cases, algorithms), without gaps
    caveat: str  # what was left out, if anything


def comparable(table: pd.DataFrame) -> list[Comparable]:
    """The parts of a table (cases, algorithms) with gaps that can be ranked fairly.

    First all algorithms on the cases that they have in common, then the complete ones on all cases.
    """
    table = table.dropna(how="all")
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
        (common, f"On the {len(common)} of {len(table)} cases that all have; {lacking} lack some."),
        (complete, f"On all {len(table)} cases, without {lacking}, which lack some."),
    ]
    return [Comparable(part, f"{text} {without}".strip()) for part, text in parts if not part.empty]

"""Perturbations: the noise of tables. Each is relative to the table's own columns."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import number, whole
from fuzzsweep.datasets.case import Case

Samples: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[np.bool_]
Perturbed: TypeAlias = Samples | tuple[Samples, Rows]  # perhaps with the rows that lose their class

_NOT_NEGATIVE = number("0 or more", lambda v: v >= 0)


def feature_noise(X: Samples, rng: Generator, std: Annotated[float, _NOT_NEGATIVE]) -> Samples:
    """For tables: adds a normal deviate, of `std` times each column's standard deviation."""
    return np.asarray(X + rng.standard_normal(X.shape) * (std * X.std(axis=0)))


def outliers(
    X: Samples,
    rng: Generator,
    amount: Annotated[float, number("from 0 to below 1", lambda v: 0 <= v < 1)],
    reach: Annotated[float, _NOT_NEGATIVE] = 0.5,
) -> tuple[Samples, Rows]:
    """For tables: replaces a share `amount` of the rows by uniform draws, which are not scored.

    They fill the table's bounding box, widened on each side by `reach` times its width.
    """
    is_replaced = rng.permutation(len(X)) < min(round(amount * len(X)), len(X) - 1)
    margin = reach * np.ptp(X, axis=0)
    low, high = X.min(axis=0) - margin, X.max(axis=0) + margin
    noisy = X.astype(np.float64)
    noisy[is_replaced] = rng.uniform(low, high, (is_replaced.sum(), X.shape[1]))
    return noisy, is_replaced


def irrelevant_features(X: Samples, rng: Generator, count: Annotated[int, whole(0)]) -> Samples:
    """For tables: adds `count` columns, each a real one with its rows shuffled."""
    copied = np.resize(rng.permutation(X.shape[1]), count)
    return np.hstack([X, rng.permuted(X[:, copied], axis=0)])


PERTURBATIONS: dict[str, Callable[..., Perturbed]] = {
    "feature-noise": feature_noise,
    "outliers": outliers,
    "irrelevant-features": irrelevant_features,
}


def perturb(case: Case, steps: Iterable[Callable[..., Perturbed]]) -> tuple[Samples, Rows]:
    """The case's table after these steps, in order, and the rows that are no longer scored."""
    X, unscored = case.data, np.zeros(len(case.data), bool)
    for step in steps:
        result = step(X.copy(), **case.grid_inputs)
        values, rows = result if isinstance(result, tuple) else (result, unscored)
        X, rows = np.asarray(values, np.float64), np.asarray(rows)
        if X.ndim != 2 or len(X) != len(unscored) or not X.size or not np.isfinite(X).all():
            raise ValueError(f"Noise must return a table of {len(unscored)} rows without NaN.")
        if rows.dtype != bool or rows.shape != unscored.shape:
            raise ValueError("Beside the table, noise may return one boolean for each row.")
        unscored = unscored | rows
    if any((truth.codes[~unscored] < 0).all() for truth in case.truths):
        raise ValueError("The noise leaves no labelled row to score.")
    return X, unscored

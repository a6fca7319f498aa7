"""Contingency tables: all that a label-based metric needs to know of a result."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_CELLS = 100_000_000
NOISE = -1  # as a table's lowest label, it marks the samples that are in no cluster


class Coded(NamedTuple):
    """Labels of any kind as small integers. Some codes below `len(names)` may not occur."""

    codes: NDArray[Any]  # (N,)
    names: NDArray[Any]  # the label that each code stands for


def as_labels(labels: Any) -> NDArray[Any]:
    """As `np.asarray`, which may round a list's long integers to floats and so merge them."""
    array = np.asarray(labels)
    converted = isinstance(labels, list | tuple) and array.dtype.kind == "f"
    if converted and (np.abs(array) >= 2**53).any():
        return np.array(labels, object)
    return array


def encode(labels: ArrayLike) -> Coded:
    flat = np.asarray(labels).reshape(-1)
    if flat.dtype.kind in "iu" and flat.size:
        low, high = int(flat.min()), int(flat.max())
        if -1000 < low <= high < 1000:  # no need to sort
            return Coded(flat.astype(np.intp) - low if low else flat, np.arange(low, high + 1))
    if flat.dtype.kind in "fO" and (flat != flat).any():
        raise ValueError("The labels contain NaN.")
    if flat.dtype.kind == "O" and any(isinstance(label, str) for label in flat):
        flat = flat.astype(str)  # text cannot be sorted among numbers
    names, codes = np.unique(flat, return_inverse=True)
    return Coded(codes, names)


def renumbered(codes: NDArray[Any]) -> NDArray[np.intp]:
    """The same groups, numbered from 0 without gaps and in the same order."""
    codes = codes.astype(np.intp, copy=False)
    return np.asarray(np.cumsum(np.bincount(codes.ravel()) > 0) - 1).take(codes)


def contingency(labels: Coded, truth: Coded, *, every_row: bool = False) -> NDArray[np.int64]:
    """Counts (clusters, classes), with a column per code; by default, without empty rows."""
    clusters, classes = len(labels.names), len(truth.names)
    if clusters * classes > MAX_CELLS:
        raise ValueError(
            f"{clusters:,} clusters against {classes:,} classes is past the limit of "
            f"{MAX_CELLS:,} pairs. Are these labels, or measurements?"
        )
    pairs = np.multiply(labels.codes, classes, dtype=np.intp, casting="unsafe")
    np.add(pairs, truth.codes, out=pairs, casting="unsafe")
    table = np.bincount(pairs, minlength=clusters * classes).reshape(clusters, classes)
    return table if every_row else table[table.any(axis=1)]

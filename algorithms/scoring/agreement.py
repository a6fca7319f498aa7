"""How far two fits agree, judged from their glimpses.

This runs whenever a run is opened, so it needs NumPy alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.glimpse import POINTS, entropy_terms
from fuzzsweep.algorithms.scoring.tables import Scores

Glimpses = NDArray[np.uint8]  # (fits, POINTS)
_CHUNK = 256  # fits at a time, to stay in the cache
_TERMS = entropy_terms(POINTS)


def _entropies(labels: NDArray[Any]) -> Scores:
    """Of each row. Sorting, unlike a contingency table, stays cheap with many clusters."""
    ordered = np.sort(labels.astype(np.int32, copy=False)).ravel()
    starts = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:-1])
    starts[::POINTS] = True
    runs = np.flatnonzero(starts)
    return np.asarray(np.bincount(runs[:-1] // POINTS, _TERMS.take(np.diff(runs))), np.float64)


def _nmi(labels: NDArray[np.uint8], partners: NDArray[np.intp]) -> Scores:
    """Of each row of (fits, POINTS) with the row that `partners` names."""
    own, joint = np.empty((2, len(labels)))
    for start in range(0, len(labels), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        these = labels[chunk].astype(np.int32)
        own[chunk], joint[chunk] = (
            _entropies(these),
            _entropies(these << 8 | labels[partners[chunk]]),
        )
    apart = own + own[partners]
    # One cluster agrees fully with one cluster, as in the metric.
    return np.asarray(np.where(apart > 0, 2 - 2 * joint / (apart + (apart == 0)), 1).clip(0, 1))


def agreement(first: Glimpses, second: Glimpses) -> Scores:
    """The NMI of each glimpse with its counterpart."""
    labels = np.vstack([first, second])
    return _nmi(labels, np.roll(np.arange(len(labels)), len(first)))[: len(first)]


def stability(glimpses: Glimpses, candidates: NDArray[Any]) -> Scores:
    """Agreement with the candidate's next trial; NaN if it has only one.

    In `candidates` (fits,), equal numbers mark the trials of one candidate.
    """
    order = np.argsort(candidates, kind="stable")
    _, firsts, counts = np.unique(candidates[order], return_index=True, return_counts=True)
    following = np.empty_like(order)
    following[order] = np.roll(order, -1)
    following[order[firsts + counts - 1]] = order[firsts]
    scores = _nmi(glimpses, following)
    return np.where(following == np.arange(len(following)), np.nan, scores)

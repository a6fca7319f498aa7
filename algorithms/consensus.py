"""Indices that judge a fit by its rivals: one algorithm's other fits to the same case."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.metrics import METRICS, Scores, Tables


class Rivals(NamedTuple):
    glimpses: NDArray[np.uint8]  # (fits, bytes)
    candidates: NDArray[Any]  # (fits,): equal numbers mark trials of one candidate
    collapsed: NDArray[np.bool_]  # (fits,)


def agreement(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Scores:
    """The NMI of each glimpse with its counterpart."""
    size = int(max(first.max(), second.max())) + 1
    cells = (np.arange(len(first))[:, None] * size + first) * size + second
    counts = np.bincount(cells.ravel(), minlength=len(first) * size**2)
    return METRICS["nmi"].of(Tables(counts.reshape(-1, size, size)))


def stability(rivals: Rivals) -> Scores:
    """Agreement with the candidate's next trial; NaN if it has only one."""
    following = np.arange(len(rivals.candidates))
    for candidate in np.unique(rivals.candidates):
        trials = np.flatnonzero(rivals.candidates == candidate)
        following[trials] = np.roll(trials, -1)
    scores = agreement(rivals.glimpses, rivals.glimpses[following])
    return np.where(following == np.arange(len(following)), np.nan, scores)


def consensus(rivals: Rivals) -> Scores:
    """Mean agreement with eight fits spread over the rivals."""
    panel = rivals.glimpses[np.linspace(0, len(rivals.glimpses) - 1, 8).astype(int)]
    each = [agreement(rivals.glimpses, np.broadcast_to(g, rivals.glimpses.shape)) for g in panel]
    return np.asarray(np.mean(each, axis=0))


AMONG_RIVALS: dict[str, tuple[Callable[[Rivals], Scores], str]] = {
    "consensus": (consensus, "Consensus"),
    "stability": (stability, "Stability across trials"),
}
DEFAULT_INDEX = "consensus"

"""The scores of answering without looking at the data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.metrics import METRICS
from fuzzsweep.algorithms.scoring.tables import Tables

_SIDE = 3
BASELINES = ("one cluster", f"{_SIDE} × {_SIDE} tiles")


def _tiles(shape: tuple[int, ...]) -> NDArray[np.intp]:
    """A table has no layout, and so is a single tile."""
    if len(shape) == 1:
        return np.zeros(shape, np.intp)
    down, across = (np.arange(size) * _SIDE // size for size in shape)
    return down[:, None] * _SIDE + across


def baseline_scores(truths: NDArray[Any], metrics: Sequence[str]) -> NDArray[np.float64]:
    """(metrics, baselines), as the mean over truths (annotators, H, W) or (annotators, N)."""
    tiles, scores = _tiles(truths.shape[1:]), []
    for truth in truths:
        width = int(truth.max()) + 2  # the first column takes the ignored samples
        pairs = (tiles * width + truth + 1).ravel()
        tiled = np.bincount(pairs, minlength=_SIDE**2 * width).reshape(-1, width)[:, 1:]
        single = np.zeros_like(tiled)
        single[0] = tiled.sum(axis=0)
        tables = Tables([single, tiled])
        scores.append([METRICS[name].of(tables) for name in metrics])
    return np.asarray(np.mean(scores, axis=0) * [1, 1 if truths.ndim == 3 else math.nan])

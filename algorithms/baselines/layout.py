"""Samples and what is known of each, laid out for the kernels of these methods."""

import numpy as np

from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.tiles import Tiles


def uncentred(X: Array) -> Tiles:
    """X in float64, where it lies: these models change if the samples are shifted."""
    return Tiles.of(X.astype(float, copy=False), np.zeros(X.shape[1]))


def in_lanes(rows: Array, tiles: Tiles, padding: float = 0) -> Array:
    """An array (..., N) as (..., tiles, lanes)."""
    lanes = aligned_zeros((*rows.shape[:-1], *tiles.mass.shape), tiles.mass)
    flat = lanes.reshape(*rows.shape[:-1], -1)
    flat[..., : tiles.n_samples], flat[..., tiles.n_samples :] = rows, padding
    return lanes


def by_sample(lanes: Array, tiles: Tiles) -> Array:
    """The inverse of `in_lanes`, as a view."""
    return lanes.reshape(*lanes.shape[:-2], -1)[..., : tiles.n_samples]


def still(moved: float, tiles: Tiles) -> bool:
    """Whether under one sample in 10,000 moved. Waiting for none takes more passes as N grows."""
    return 10_000 * moved < tiles.n_samples

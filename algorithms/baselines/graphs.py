"""Sparse neighbour graphs, and the subsample that keeps their quadratic cost bounded."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.neighbors import NearestNeighbors

from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import shared

_VOTERS = 10


def neighbour_graph(X: Array, n_neighbors: int) -> csr_array:
    """1 where either of two rows is among the other's nearest; (N, N), with a zero diagonal."""
    if len(X) == 1:
        return csr_array((1, 1))
    search = NearestNeighbors(n_neighbors=min(n_neighbors, len(X) - 1))
    # The search expands the squares, so an offset would cost precision.
    directed = csr_array(search.fit(X - X.mean(axis=0, dtype=float)).kneighbors_graph())
    return directed.maximum(directed.T)


class Subsample(NamedTuple):
    """The rows of a matrix that are fitted."""

    X: Array
    chosen: Array  # (N,), boolean

    @property
    def note(self) -> str:
        whole = len(self.chosen)
        return f"fitted on {len(self.X):,} of {whole:,} samples" if len(self.X) < whole else ""

    def extend(self, labels: Array, whole: Array) -> Array:
        """Labels for all rows: each of the others takes the vote of its nearest fitted rows."""
        if len(self.X) == len(whole):
            return labels
        votes = labels[shared(_voters, whole, self.chosen)]
        tallies = [np.count_nonzero(votes == k, axis=1) for k in range(labels.max() + 1)]
        extended = np.empty(len(whole), labels.dtype)
        extended[self.chosen], extended[~self.chosen] = labels, np.argmax(tallies, axis=0)
        return extended


def _voters(X: Array, chosen: Array) -> Array:
    centred = X - X.mean(axis=0, dtype=float)
    search = NearestNeighbors(n_neighbors=min(_VOTERS, chosen.sum())).fit(centred[chosen])
    return np.asarray(search.kneighbors(centred[~chosen], return_distance=False))


def _draw(X: Array, size: int, seed: int, *always: int) -> Subsample:
    ranks = np.random.default_rng(seed).permutation(len(X))
    ranks[list(always)] = -1
    chosen = ranks <= np.partition(ranks, size - 1)[size - 1]
    return Subsample(X[chosen], chosen)


def subsample(X: Array, size: int | None, seed: int, *always: int) -> Subsample:
    """`size` random rows, with `always` among them; X itself if it has no more than that."""
    if size is None or len(X) <= size:
        return Subsample(X, np.ones(len(X), bool))
    return shared(_draw, X, size, seed, *always)

"""The non-negative factor F of X ≈ F M, which LSSMTC and DRCC both improve multiplicatively."""

import numpy as np

from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.baselines import multiply
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import shared


def softened(labels: Array, count: int) -> Array:
    """One-hot labels plus 0.2, (N, K): an entry that starts at zero could never leave it."""
    return np.asarray((np.eye(count) + 0.2)[labels])


def inverse(grams: Array) -> Array:
    """The pseudo-inverse of each Gram matrix, without the overhead of `pinv`."""
    values, vectors = np.linalg.eigh(grams)
    values[values <= 1e-13 * values[..., -1:]] = np.inf
    return np.asarray(vectors / values[..., None, :] @ vectors.mT)


class Factor:
    """F (N, K) for the samples X, with F'X as `cross` (K, D) and F'F as `gram` (K, K)."""

    def __init__(self, X: Array, start: Array) -> None:
        self._tiles = shared(Tiles.uncentred, X)
        self._tiled = self._tiles.tiled(start.T)
        self._lower = np.tri(start.shape[1], k=-1)
        self.values = self._tiles.untiled(self._tiled).T
        self.cross, self.gram = start.T @ X, start.T @ start

    def update(
        self, basis: Array, overlaps: Array, graph: tuple[Array, Array] | None = None
    ) -> None:
        """Lower tr(F B F') - 2 tr(F basis X'), B being `overlaps`, plus a graph's penalty.

        `graph` holds the weighted sums of F over each sample's neighbours, and the weights' sums.
        """
        clusters, features = basis.shape
        pull, push = self._tiled[:0], self._tiled[0]
        if graph:
            pull, push = (self._tiles.tiled(each.T) for each in graph)
        sums = np.empty((self._tiles.blocks, clusters, features + clusters))
        self._tiles.run(multiply, clusters, self._tiled, basis, overlaps, pull, push, sums)
        total = np.add.reduce(sums)
        self.cross, triangle = total[:, :features], total[:, features:]
        self.gram = triangle + (triangle * self._lower).T

    def normalise(self) -> Array:
        """Scale each column to unit length, unless it is zero; return the divisors."""
        norms = np.sqrt(self.gram.diagonal())
        norms[norms == 0] = 1
        self._tiled *= 1 / norms[:, None, None]
        self.cross, self.gram = self.cross / norms[:, None], self.gram / np.outer(norms, norms)
        return np.asarray(norms)

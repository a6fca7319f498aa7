"""FLICM (Krinidis and Chatzis, IEEE Transactions on Image Processing, 2010)."""

from typing import Self

import numpy as np

from fuzzsweep.algorithms.cmeans.settling import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.imaging.images import Shape
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.kernels.spatial import dissent, flicm_step
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial


class FLICM(Spatial):
    """Fuzzy local information c-means, in a 3 × 3 window. See `Spatial` for the parameters.

    A pixel's cost is |x - v|**2 plus, for each neighbour, (1 - u)**m |x - v|**2 / (1 + its
    distance), with the memberships u of the iteration before; at first they are FCM's.
    """

    def _fit_image(self, X: Array, shape: Shape) -> Self:
        clusters, m, width = self.n_clusters, float(self.m), shape[1]
        tiles = shared(tiles_for, X, m, clusters)
        start = self._start(tiles, self.init, m)
        memberships = tiles.tiled(tiles.partition(self._fuzzy, start)[0].T)
        labels = np.empty(tiles.mass.shape, np.int32)
        columns = np.arange(width)
        sides = tiles.tiled(np.tile([columns > 0, columns < width - 1], shape[0]))
        margin = (width // 16 + 1) * 16  # keeps the tiles on cache lines
        dissents = aligned_zeros((clusters, tiles.mass.size + 2 * margin, 1), tiles.mass)
        sums, objective = np.empty((tiles.blocks, clusters, X.shape[1] + 1)), np.empty(tiles.blocks)
        outputs = memberships, labels, sums, objective

        def step(centres: Centres) -> WeightedSums:
            model = tiles.mass, centres.astype(tiles.values.dtype, order="C"), m
            tiles.run(dissent, clusters, *model, memberships, dissents)
            tiles.run(flicm_step, 2 * clusters, *model, dissents, width, sides, *outputs)
            return WeightedSums(np.add.reduce(sums), float(objective.sum()))

        centres = self._descend(tiles, step, start)
        step(centres)
        partition = tiles.untiled(memberships).T, tiles.untiled(labels)
        return self._keep(tiles, centres, partition, X.dtype)

"""An image laid out so that each neighbour of a pixel is a fixed shift away."""

import math
from dataclasses import replace

import numpy as np

from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood, strides_of
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.kernels.spatial import Stencil
from fuzzsweep.algorithms.sharing import read_only


class Frame:
    """A grid as one flat array, with a gap after each row and slice that no window reaches over.

    A kernel takes a tile at a time from `tiles`, and its neighbours from *planes*: flat arrays
    with a margin at either end, which hold 0 wherever there is no sample.

    Parameters
    ----------
    samples : Tiles
        The samples inside the region.
    near : Neighbourhood

    Attributes
    ----------
    shape : the grid's, with the gaps
    tiles : Tiles
        Every place of the frame. Those that hold no sample have no mass.
    """

    def __init__(self, samples: Tiles, near: Neighbourhood) -> None:
        self.near, lanes = near, samples.mass.shape[1]
        self.shape = tuple(np.add(near.grid.shape, (0, *near.reach[1:])).tolist())
        self._shifts = near.offsets @ strides_of(self.shape)
        self._margin = (int(self._shifts[-1]) // 16 + 1) * 16  # keeps the tiles on cache lines
        size = math.prod(self.shape)
        count = -(-size // lanes)
        self._mass = aligned_zeros((count, lanes), samples.mass)
        self._fill(self._mass.reshape(1, -1), np.ones((samples.n_samples, 1), bool))
        values = aligned_zeros((count, samples.n_features, lanes), samples.mass)
        plane = np.zeros((1, count, lanes), values.dtype)
        for d in range(samples.n_features):
            self._fill(plane, samples.untiled(samples.values[:, d])[:, None])
            values[:, d] = plane[0]
        self.tiles = replace(
            samples, values=read_only(values), mass=read_only(self._mass), n_samples=size
        )

    def __sizeof__(self) -> int:
        return self.tiles.__sizeof__()

    def stencil(self, weights: Array) -> Stencil:
        """The neighbours, with these weights (M,) for the `Neighbourhood`'s offsets."""
        others = self.near.distances > 0
        return Stencil(self._shifts[others], weights[others].astype(self._mass.dtype))

    def weight_inside(self, stencil: Stencil) -> Array:
        """Each place's sum (tiles, lanes) of the weights of its neighbours inside the region."""
        inside, sums = np.pad(self._mass.ravel(), self._margin), np.zeros_like(self._mass)
        for shift, weight in zip(*stencil, strict=True):
            sums += weight * inside[self._margin + shift :][: sums.size].reshape(sums.shape)
        return sums

    def planes(self, count: int) -> Array:
        """So many planes of zeros."""
        return aligned_zeros((count, self._mass.size + 2 * self._margin, 1), self._mass)

    def planes_of(self, samples: Array) -> Array:
        """A plane for each column of `samples` (N, C)."""
        planes = self.planes(samples.shape[1])
        self._fill(self.tiled(planes), samples)
        return planes

    def tiled(self, planes: Array) -> Array:
        """A view of planes as (C, tiles, lanes)."""
        return planes[:, self._margin : -self._margin].reshape(len(planes), *self._mass.shape)

    def images(self, tiled: Array) -> Array:
        """A view of (C, tiles, lanes) as (C, *the grid's shape)."""
        framed = tiled.reshape(len(tiled), -1)[:, : math.prod(self.shape)].reshape(-1, *self.shape)
        return framed[:, *map(slice, self.near.grid.shape)]

    def gather(self, tiled: Array) -> Array:
        """The samples' own numbers (N, C) among (C, tiles, lanes)."""
        grid, images = self.near.grid, self.images(tiled)
        if grid.roi is None:
            return images.copy().reshape(len(images), -1).T
        return np.array([grid.gather(image) for image in images]).T

    def partition(self, memberships: Array, labels: Array) -> tuple[Array, Array]:
        """The samples' memberships (N, K) and labels (N,), from those of the tiles."""
        return self.gather(memberships), self.gather(labels[None])[:, 0]

    def _fill(self, tiled: Array, samples: Array) -> None:
        for image, column in zip(self.images(tiled), samples.T, strict=True):
            image[:] = self.near.grid.scatter(column)

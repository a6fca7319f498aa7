"""From many small regions of cells to K, by turns of reassigning cells and merging regions."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzsweep.algorithms.cmeans.base import descend
from fuzzsweep.algorithms.engine.loop import ObjectiveSettled
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.potts import add_borders
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.merging.cells import Cells
from fuzzsweep.algorithms.merging.gaussians import Features, Gaussians
from fuzzsweep.algorithms.merging.wavefront import Wavefront, neighbours
from fuzzsweep.algorithms.scoring.contingency import renumbered

_COMPACT = 3.0  # the weight of a cell's place beside its features, in a start
_SAMPLED = 16  # cells for each region of a start, at least, that place its centre
_KEPT = 0.65  # the share of the regions that a turn of merging leaves
_FEW = 24  # among this few regions, those that do not touch may merge too
_DISSOLVED = 2  # regions whose end is tried beside the best merge, in each of the last two steps
_ROUNDS, _LAST_ROUNDS = 2, 3  # of message passing, among surplus regions and among the last
_TRIAL_TURNS, _LAST_TURNS = 2, 3  # of reassigning: to judge such an end, and at K regions


def superpixels(cells: Cells, count: int, seeds: Iterable[int]) -> Iterator[Array]:
    """For each seed, about `count` regions: a few FCM updates on the cells' features and places."""
    grid = cells.grid
    looks = blurred(cells.features, grid, 1)
    looks /= math.sqrt(looks.var(axis=0).sum() + 1)
    places = grid.gather(np.moveaxis(np.indices(grid.shape, np.float32), 0, -1))
    points = np.hstack([looks, _COMPACT / math.sqrt(len(looks)) * places])
    every, fuzzy = Tiles.of(points), Fuzzy(1.5)
    sample = points[(places % 2 == 0).all(axis=1)]  # after the blur, the others add little
    tiles = Tiles.of(sample, every.origin) if len(sample) >= _SAMPLED * count else every
    for seed in seeds:
        start = tiles.kmeans_plus_plus(min(count, len(looks)), seed)
        centres = descend(tiles, fuzzy, start, 8, ObjectiveSettled(0)).centres
        yield renumbered(every.partition(fuzzy, centres)[1])


@dataclass(frozen=True, eq=False)
class Objective:
    """The nats that it takes to describe the cells, given their regions.

    Each region pays for its cells under its Gaussian, for its cells under the source texture that
    suits it best, and `balance` × n log n for its size n. Each link between regions pays too.
    """

    grid: Grid  # of the cells
    features: Features
    strengths: Array  # (rows, columns, 4): of the links
    borrowed: Array | None  # (cells, source textures): costs
    smoothness: float
    balance: float

    @cached_property
    def _links(self) -> Array:
        """What the links (cells, 4) pay at a smoothness of 1."""
        # Areas grow faster than borders, so a finer grid needs stronger links for the same result.
        scale = np.float32(math.sqrt(self.grid.n_samples) / 50)
        return np.asarray(self.grid.gather(self.strengths) * scale)

    @cached_property
    def _wavefront(self) -> Wavefront:
        return Wavefront.of(self.grid, self._links * np.float32(self.smoothness))

    def regions(self, labels: Array) -> Gaussians:
        """The regions of labels (cells,), numbered without gaps."""
        return Gaussians.of(self.features, labels)

    def _borders(self, regions: Gaussians) -> Array:
        """The length of the border between each pair of regions, as an upper triangle."""
        borders = np.zeros((len(regions), len(regions)))
        add_borders(regions.labels, neighbours(self.grid), self._links, borders)
        return borders

    def _lengths(self, regions: Gaussians, pairs: Array) -> Array:
        """What the unions of pairs of regions (M, 2) pay for their cells."""
        sizes, lengths = regions.code_lengths(pairs)
        lengths += self.balance * sizes * np.log(sizes)
        if self.borrowed is not None:
            first, second = pairs.T
            paid = _by_texture(self.borrowed, regions)
            lengths += (paid[first] + paid[second] * (first != second)[:, None]).min(axis=1)
        return lengths

    def parts(self, regions: Gaussians) -> tuple[float, float]:
        """What the cells pay, and the length of the borders."""
        return self._lengths(regions, regions.alone).sum(), self._borders(regions).sum()

    def __call__(self, regions: Gaussians) -> float:
        cells, borders = self.parts(regions)
        return cells + self.smoothness * borders

    def with_unknown_smoothness(self, regions: Gaussians) -> float:
        """The objective with `smoothness` integrated out, which can compare ends made under any.

        If the N cells' shares of the border are exponential, at a rate of which not even the scale
        is known, then borders of the length B cost N log B.
        """
        cells, borders = self.parts(regions)
        return cells + len(regions.labels) * math.log1p(borders)

    def _inferred(self, regions: Gaussians, least: int) -> tuple[Array, Array]:
        """The beliefs on the wavefront, and the labels (cells,) that follow from them.

        If fewer than `least` regions would be left, those that would vanish keep their cells.
        """
        costs, own = regions.costs(), regions.labels
        if self.borrowed is not None:
            textures = _by_texture(self.borrowed, regions).argmin(axis=1)
            costs[:, : len(own)] += self.borrowed.T[textures]
        beliefs = self._wavefront.beliefs(costs, _ROUNDS if len(regions) > least else _LAST_ROUNDS)
        labels = self._wavefront.labels(beliefs)
        while True:
            left = np.bincount(labels, minlength=len(regions)) > 0
            if np.count_nonzero(left) >= min(least, len(regions)):
                return beliefs, labels
            held = np.flatnonzero(~left[own])
            places, labels[held] = self._wavefront.places[held], own[held]
            beliefs[own[held], places] = beliefs[:, places].min(axis=0) - 1

    def beliefs(self, regions: Gaussians, least: int) -> Array:
        """The costs (cells, K) of moving each cell to each region, given its neighbours' views.

        At least `least` regions are the cheapest for some cell.
        """
        beliefs = self._inferred(regions, least)[0][..., 0].take(self._wavefront.places, axis=1)
        return np.asarray(beliefs - beliefs.min(axis=0)).T

    def reassigned(self, regions: Gaussians, least: int, turns: int = 1) -> Gaussians:
        """Move each cell to the region of its least belief, until none moves or for `turns`."""
        for _ in range(turns):
            labels = self._inferred(regions, least)[1]
            if np.array_equal(labels, regions.labels):
                break
            regions = regions.moved(labels)
        return regions

    def merged(self, regions: Gaussians, count: int) -> Gaussians:
        """Join the disjoint pairs of regions that cost least to join, leaving at least `count`."""
        borders, order = self._borders(regions), np.arange(len(regions))
        touching_only = len(regions) > _FEW and borders.any()
        pairs = np.argwhere(borders > 0 if touching_only else order[:, None] < order)
        lengths = self._lengths(regions, np.concatenate([regions.alone, pairs]))
        apart, together = lengths[: len(regions)], lengths[len(regions) :]
        losses = together - apart[pairs].sum(axis=1) - self.smoothness * borders[*pairs.T]
        most = 2 * (len(regions) - count)
        taken: list[int] = []
        for pair in pairs[np.argsort(losses, kind="stable")[:most]].tolist():
            if len(taken) < most and pair[0] not in taken and pair[1] not in taken:
                taken += pair
        return regions.joined(np.array(taken[::2]), np.array(taken[1::2]))

    def without_one(self, regions: Gaussians) -> Gaussians:
        """One region fewer: by the best merge, or by sharing a region's cells out among the rest.

        Where parts are small, the cells that straddle them gather in a region of their own. It is
        a mixture of all the others, so it merges well with none.
        """
        labels, count = regions.labels, len(regions) - 1
        cells, costs = np.arange(len(labels)), regions.costs()[:, : len(labels)]
        own = costs[labels, cells]
        costs[labels, cells] = np.inf
        cheapest = np.argsort(np.bincount(labels, costs.min(axis=0) - own))[:_DISSOLVED]
        others = costs.argmin(axis=0)
        tried = [regions.moved(np.where(labels == k, others, labels)) for k in cheapest]
        tried.append(self.merged(regions, count))
        return min((self.reassigned(each, count, _TRIAL_TURNS) for each in tried), key=self)

    def minimise(self, regions: Gaussians, n_clusters: int) -> Gaussians:
        """Merge and reassign by turns down to `n_clusters` regions, and let their cells settle."""
        while (count := len(regions)) > n_clusters:
            regions = self.merged(regions, max(n_clusters, min(count - 1, round(count * _KEPT))))
            if len(regions) > n_clusters:
                regions = self.reassigned(regions, n_clusters)
        return self.reassigned(regions, n_clusters, _LAST_TURNS)


def _by_texture(borrowed: Array, regions: Gaussians) -> Array:
    """What each region would pay under each source texture."""
    return np.stack([np.bincount(regions.labels, costs) for costs in borrowed.T], axis=1)

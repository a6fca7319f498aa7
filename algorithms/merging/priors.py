"""The choice between a few compact regions and many small parts, which the image makes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.merging.agglomeration import Objective
from fuzzsweep.algorithms.merging.cells import Cells
from fuzzsweep.algorithms.merging.gaussians import Features, Gaussians
from fuzzsweep.algorithms.merging.wavefront import neighbours


class Prior(NamedTuple):
    """What a descent expects of the regions."""

    smoothness: float
    small_parts: bool = False  # so long waves, which would reach across several, are not used

    def applied(self, objective: Objective, cells: Cells) -> Objective:
        features = objective.features
        if self.small_parts and cells.local < cells.features.shape[1]:
            features = Features.of(cells.features[:, : cells.local])
        return replace(objective, features=features, smoothness=self.smoothness)


_TEXTURED = 3.0  # the usual step between adjacent cells' texture features, at least
_MOST_COLOURS, _FEW = 4, 10  # bands, and regions
_NOISY = 0.03  # the deviation within the calmest cells, of a blurred image
_AGREED = 0.93  # of the cells
_LOOSE = 0.2  # a smoothness at which cells choose nearly alone
_SETTLED = 1.0  # the smoothness of small parts, once their regions are known

_USUAL, _SCATTERED = Prior(5.0), Prior(1.5, small_parts=True)


def plausible(cells: Cells, n_clusters: int) -> list[Prior]:
    """Compact regions; and small parts too, if most of the image is textured.

    Elsewhere a weak prior wins by cutting up shading, which no region's Gaussian describes. A
    third and a fourth region go to shading readily, so then a border must cost more. That would
    lose the small parts of a scene, or of an image with many regions or with strong noise.
    """
    bands = cells.colours.shape[2]
    is_firm = bands <= _MOST_COLOURS and n_clusters <= _FEW
    compact = Prior(2.5 * min(n_clusters, 4)) if is_firm else _USUAL
    textures = cells.features[:, bands:]
    if not textures.size:
        return [compact, _SCATTERED]
    steps = np.square(textures[neighbours(cells.grid)[:, 0]] - textures).mean(axis=1)
    if np.median(steps) > _TEXTURED**2:
        return [compact, _SCATTERED]
    is_noisy = np.quantile(cells.grid.gather(cells.scatter), 0.1) > bands * _NOISY**2
    return [_USUAL if is_noisy else compact]


class End(NamedTuple):
    rank: tuple[int, float, int]  # the most regions, then the fewest nats, then the first start
    prior: Prior
    regions: Gaussians  # on all the features


def _descend(objective: Objective, prior: Prior, labels: Array, n_clusters: int) -> Gaussians:
    regions = objective.regions(labels)
    if not prior.small_parts or len(regions) <= n_clusters:
        return objective.minimise(regions, n_clusters)
    regions = objective.minimise(regions, n_clusters + 2)
    while len(regions) > n_clusters:
        regions = objective.without_one(regions)
    return regions


def settled(objective: Objective, end: End, k: int) -> tuple[Objective, Gaussians]:
    """The objective under which an end comes to rest, and its regions there.

    An area of small parts tends to go whole to one region, whose Gaussian then widens to suit it.
    Nearly free borders share that area out again.
    """
    if not end.prior.small_parts:
        return replace(objective, smoothness=end.prior.smoothness), end.regions
    loose, firm = (replace(objective, smoothness=each) for each in (_LOOSE, _SETTLED))
    return firm, firm.minimise(loose.minimise(end.regions, k), k)


def _agree(first: Gaussians, second: Gaussians) -> bool:
    shape = len(first), len(second)
    common = np.bincount(first.labels * shape[1] + second.labels, minlength=shape[0] * shape[1])
    matched = min(common.reshape(shape).max(axis=axis).sum() for axis in (0, 1))
    return bool(matched > _AGREED * len(first.labels))


def best_end(
    objective: Objective, cells: Cells, priors: list[Prior], starts: Iterable[Array], k: int
) -> End:
    """Descend to `k` regions from each start, and keep the best end.

    Each prior has one start, and the other starts go to the prior with the best end so far. They
    are not needed if both priors lead to the same regions.
    """
    under = {prior: prior.applied(objective, cells) for prior in priors}
    nats = objective.with_unknown_smoothness if priors[1:] else under[priors[0]]
    ends: list[End] = []
    for number, start in enumerate(starts):
        prior = priors[number] if number < len(priors) else min(ends).prior
        regions = _descend(under[prior], prior, start, k)
        if regions.features is not objective.features:
            regions = objective.regions(regions.labels)
        ends.append(End((-len(regions), nats(regions), number), prior, regions))
        if len(ends) == len(priors) == 2 and _agree(ends[0].regions, regions):
            break
    return min(ends)

"""The number of regions, if it is not given."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fuzzsweep.algorithms.imaging.images import blurred
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.merging.agglomeration import Objective, superpixels
from fuzzsweep.algorithms.merging.cells import Cells
from fuzzsweep.algorithms.merging.gaussians import Features, Gaussians
from fuzzsweep.algorithms.merging.priors import Prior, plausible

MOST_REGIONS = 16
_START = 40  # regions
_FIRM = Prior(15.0)  # which keeps a coarse texture in one piece
_GRAIN = 1.5  # cells: the blur that takes it out of the features
# Nats for each cell: for the log of the borders' length, for a region, and for uneven sizes.
_BORDERS, _REGION, _UNEVEN = 0.7, 0.11, 0.33


def _cost(objective: Objective, grain: Features, labels: Array) -> float:
    """What partitions into different numbers of regions are compared by.

    Near cells see the same pixels, so even within one texture a split saves many nats. What a
    region costs therefore grows with the number of cells, and not with its logarithm. What is saved
    on the features' `grain` does not count, since parting a texture's own elements saves that too.
    """
    regions, fine = objective.regions(labels), Gaussians.of(grain, labels)
    cells, borders = objective.parts(regions)
    cells -= fine.code_lengths(fine.alone)[1].sum()
    unevenness = -np.log(regions.sizes / regions.sizes.mean()).sum()  # as under a Dirichlet prior
    penalty = _BORDERS * np.log1p(borders) + _REGION * len(regions) + _UNEVEN * unevenness
    return float(cells / len(labels) + penalty)


def _partitions(objective: Objective, cells: Cells, seed: int) -> Iterator[Array]:
    """Under each prior, those that merging passes through from `MOST_REGIONS` down to two."""
    priors = [*plausible(cells, 2), _FIRM]
    seeds = np.random.default_rng(seed).integers(2**31, size=len(priors)).tolist()
    for prior, start in zip(priors, superpixels(cells, _START, seeds), strict=True):
        under = prior.applied(objective, cells)
        regions = under.minimise(under.regions(start), MOST_REGIONS)
        while (count := len(regions) - 1) > 0:
            yield regions.labels
            regions = under.reassigned(under.merged(regions, count), count, 2)


def count_regions(objective: Objective, cells: Cells, seed: int) -> int:
    """From 2 to `MOST_REGIONS`, or 1 if the image is blank."""
    if not np.ptp(cells.features, axis=0).any():
        return 1
    grain = Features.of(cells.features - blurred(cells.features, cells.grid, _GRAIN))
    best = min(_partitions(objective, cells, seed), key=partial(_cost, objective, grain))
    return int(best.max()) + 1

"""The number of regions, if it is not given."""

from collections.abc import Iterator

import numpy as np

from fuzzsweep.algorithms.merging.agglomeration import Objective, superpixels
from fuzzsweep.algorithms.merging.cells import Cells
from fuzzsweep.algorithms.merging.gaussians import Gaussians
from fuzzsweep.algorithms.merging.priors import Prior, plausible

MOST_REGIONS = 16
_START = 40  # regions
_FIRM = Prior(15.0)  # which keeps a coarse texture in one piece
# Nats for each cell: for the log of the borders' length, for a region, and for uneven sizes.
_BORDERS, _REGION, _UNEVEN = 1.42, 0.07, 0.85


def _cost(objective: Objective, regions: Gaussians) -> float:
    """What partitions into different numbers of regions are compared by.

    Near cells see the same pixels, so even within one texture a split saves many nats. What a
    region costs therefore grows with the number of cells, and not with its logarithm.
    """
    cells, borders = objective.parts(regions)
    shares = regions.sizes / len(regions.labels)
    unevenness = -np.log(shares * len(shares)).sum()  # as under a Dirichlet prior
    penalty = _BORDERS * np.log1p(borders) + _REGION * len(regions) + _UNEVEN * unevenness
    return float(cells / len(regions.labels) + penalty)


def partitions(objective: Objective, cells: Cells, seed: int) -> Iterator[Gaussians]:
    """Under each prior, those that merging passes through from `MOST_REGIONS` down to two."""
    priors = [*plausible(cells, 2), _FIRM]
    seeds = np.random.default_rng(seed).integers(2**31, size=len(priors)).tolist()
    for prior, start in zip(priors, superpixels(cells, _START, seeds), strict=True):
        under = prior.applied(objective, cells)
        regions = under.minimise(under.regions(start), MOST_REGIONS)
        while (count := len(regions) - 1) > 0:
            same = regions.features is objective.features
            yield regions if same else objective.regions(regions.labels)
            regions = under.reassigned(under.merged(regions, count), count, 2)


def count_regions(objective: Objective, cells: Cells, seed: int) -> int:
    """From 2 to `MOST_REGIONS`, or 1 if the image is blank."""
    if not np.ptp(cells.features, axis=0).any():
        return 1
    best = min(partitions(objective, cells, seed), key=lambda each: _cost(objective, each))
    return len(best)

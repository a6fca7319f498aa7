"""The centres that a c-means model starts from."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Samples, Tiles
from fuzzsweep.algorithms.estimator import as_samples
from fuzzsweep.algorithms.parameters import named_start
from fuzzsweep.algorithms.sharing import shared

STARTS = ("k-means++", "random", "points", "histogram")
Init = Annotated[str | ArrayLike, named_start(*STARTS)]


def first_centres(tiles: Samples, n_clusters: int, init: Init, m: float, seed: int) -> Centres:
    """The start that `init` asks for, relative to the tiles' origin.

    That is "k-means++", "random" (memberships, under the fuzzifier `m`), "points" (random
    samples), "histogram" or an array of centres.
    """
    if not isinstance(init, str):
        centres, wanted = as_samples(init, "init"), (n_clusters, tiles.n_features)
        if centres.shape != wanted:
            raise ValueError(f"init must have the shape {wanted}, not {centres.shape}.")
        return np.asarray(centres - tiles.origin)
    if init == "random":
        return shared(type(tiles).random_means, tiles, n_clusters, m, seed)
    if init == "points":
        return _without_repeats(tiles, tiles.random_points(n_clusters, seed))
    if init == "histogram":
        if not isinstance(tiles, Tiles):
            raise ValueError("init='histogram' sorts all samples in memory: use another start.")
        return shared(_from_histograms, tiles, n_clusters)
    return shared(type(tiles).kmeans_plus_plus, tiles, n_clusters, seed)


def _from_histograms(tiles: Tiles, n_clusters: int) -> Centres:
    """Algorithm 1 of Zhao et al. 2024: the means of K equally full parts of each histogram."""
    means = [tiles.part_means(feature, n_clusters) for feature in range(tiles.n_features)]
    return _without_repeats(tiles, np.column_stack(means))


def _without_repeats(tiles: Samples, centres: Centres) -> Centres:
    """Replace each repeated centre by the sample farthest from all the others."""
    for k in range(1, len(centres)):
        if (centres[:k] == centres[k]).all(axis=1).any():
            centres[k] = tiles.farthest(centres)
    return centres

"""Transfer FCM, reconstructed from the abstract of Deng et al. (IEEE TFS, 2016)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.cmeans.base import CMeans, fcm_centres
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.offsets import offset_centres, offset_samples, without_offset
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import check_clusters
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import AboveOne, NonNegative
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources, each_source


@dataclass(eq=False, repr=False, kw_only=True)
class TFCM(CMeans):
    """Transfer FCM, in which each cluster is paired with one centre s of the source.

    Minimises the sum of u**m (|x - v|**2 + lam1 |x - s|**2 + lam2 |v - s|**2), starting from v = s.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    lam1 : float, default=1.0
        The weight of a sample's distance from the source's centre.
    lam2 : float, default=1.0
        The weight of the distance between the paired centres.
    knowledge : {"auto", "source", "own"}, default="auto"
        Where s comes from. "source" insists on a source. "own" takes FCM's centres of X itself,
        which leaves FCM's result all but unchanged. "auto" takes the source if there is one.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start of the FCM that finds s.
    max_iter : int, default=50
        The most updates of the centres.
    tol : float, default=1e-5
        Stop when no centre moves by more than this fraction of the data's spread.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each row sums to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    source_centers_ : array (K, D)
        The centres s.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Reconstructed from the abstract of Deng et al., IEEE Transactions on Fuzzy Systems, 2016.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> TFCM(2).fit(X, source=[[9, 9], [0, 0]]).labels_.tolist()
    [1, 1, 1, 1, 0, 0, 0, 0]
    """

    m: AboveOne = 2.0
    lam1: NonNegative = 1.0
    lam2: NonNegative = 1.0
    knowledge: Literal["auto", "source", "own"] = "auto"

    @property
    def needs(self) -> Needs:
        source: Literal["prototypes"] | None = "prototypes" if self.knowledge == "source" else None
        return Needs(source, equal_clusters=self.knowledge != "own", random=super().needs.random)

    def _extract(self, tiles: Tiles) -> Centres:
        return fcm_centres(tiles, self._start(tiles, self.init, self.m), self.m)

    def _source_centres(self, source: Sources, target: Tiles) -> Centres:
        if self.knowledge == "source" and not each_source(source):
            raise ValueError("TFCM needs one source, not 0.")
        sources = [] if self.knowledge == "own" else self._sources(source)
        if not sources:
            return self._extract(target)
        if len(sources) != 1:
            raise ValueError(f"TFCM needs one source, not {len(sources)}.")
        (only,) = sources
        if only.are_prototypes:
            return np.asarray(only.X - target.origin)
        check_clusters(only.n_clusters, len(only.X), "the source")
        tiles = self._tiles(only.X)
        return np.asarray(self._extract(tiles) + (tiles.origin - target.origin))

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        source: Sources = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows of X with the help of one source.

        Parameters
        ----------
        X : array (N, D)
            The target's samples.
        y : ignored
            Present for scikit-learn's pipelines.
        source : Source or array (K, D), optional
            Samples with K clusters, or their K centres.
        sample_weight : array (N,), optional
            How often each row of X counts: 2 is as if it were repeated, and 0 as if left out.

        Returns
        -------
        self
        """
        X = self._samples(X)
        tiles, fuzzy = self._tiles(X, sample_weight), Fuzzy(float(self.m))
        offset, sources = shared(offset_samples, tiles), self._source_centres(source, tiles)
        gain = 1 + self.lam1

        def blend(centres: Centres) -> Centres:
            """The cost is `gain` times the squared distance from these."""
            apart = np.square(centres - sources).sum(axis=1)
            offsets = (self.lam1 / gain + self.lam2) * apart / gain
            return offset_centres((centres + self.lam1 * sources) / gain, offsets)

        def step(centres: Centres) -> WeightedSums:
            sums = without_offset(offset.weighted_sums(fuzzy, blend(centres)), gain)
            pull = self.lam2 * sums.weights
            return sums + WeightedSums.of(pull[:, None] * sources, pull, 0.0)

        centres = self._descend(tiles, step, sources)
        self.source_centers_ = (sources + tiles.origin).astype(X.dtype)
        return self._keep(tiles, centres, offset.partition(fuzzy, blend(centres)), X.dtype)

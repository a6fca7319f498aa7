"""The base of every c-means estimator: its start, its loop and its fitted attributes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fuzzsweep.algorithms.collapse import report_collapse
from fuzzsweep.algorithms.engine.counted import Counted
from fuzzsweep.algorithms.engine.levels import Levels, integer_levels, tiles_or_levels
from fuzzsweep.algorithms.engine.loop import (
    Centres,
    CentresSettled,
    Converged,
    FitResult,
    Step,
    alternate,
)
from fuzzsweep.algorithms.engine.starts import Init, first_centres
from fuzzsweep.algorithms.engine.tiles import Samples, Tiles
from fuzzsweep.algorithms.estimator import Clusterer, as_weights, check_clusters, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Weighting
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState
from fuzzsweep.algorithms.sharing import shared


def underflows(m: float, n_clusters: int) -> bool:
    """Whether weights, which can be as small as K**-m, are too small for float32."""
    return m * math.log2(n_clusters) > 50


def tiles_for(X: Array, m: float, n_clusters: int) -> Tiles:
    """X in plain tiles, in float64 if the weights need it."""
    return Tiles.of(X.astype(np.float64) if underflows(m, n_clusters) else X)


def descend(
    tiles: Samples, weighting: Weighting, start: Centres, max_iter: int, converged: Converged
) -> FitResult:
    """Minimise a model's objective on the samples alone."""
    return alternate(partial(tiles.weighted_sums, weighting), start, max_iter, converged)


def fcm_centres(tiles: Tiles, start: Centres, m: float) -> Centres:
    """Where plain FCM settles."""
    settled = CentresSettled(1e-5, math.sqrt(tiles.variance))
    return descend(tiles, Fuzzy(float(m)), start, 300, settled).centres


@dataclass(eq=False, repr=False, kw_only=True)
class CMeans(Clusterer):
    """The base of the c-means family. A model supplies `_fit`.

    That calls `_start`, `_descend` and `_keep`, and adds the model's step: a function from centres
    to `WeightedSums`. The step may be a kernel, or plain NumPy on `tiles.rows()`, which count as
    often as `tiles.weights` says. So every model takes `sample_weight`, and clusters a grey image
    by its levels. Centres are relative to `tiles.origin` until `_keep`.

    A fit stops when no centre moves by more than `tol` of the data's spread. A model whose
    objective always falls may watch that instead, by overriding `_converged`.
    """

    init: Init = "k-means++"
    max_iter: Count = 50
    tol: NonNegative = 1e-5
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        random = isinstance(self.init, str) and self.init != "histogram"
        return Needs(random="always" if random else "never")

    @keeps_inputs
    def fit(
        self, X: ArrayLike, y: object = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array (N, D)
            The samples. float32 stays float32, and any other type becomes float64.
        y : ignored
            Present for scikit-learn's pipelines.
        sample_weight : array (N,), optional
            How often each row counts: 2 is as if it were repeated, and 0 as if it were left out.
            Every row gets a label and memberships.

        Returns
        -------
        self
        """
        return self._fit(*self._read(X, sample_weight))

    def _fit(self, tiles: Any, dtype: Any) -> Self:
        """Fit what `_read` gives. A model that needs more than X overrides `fit` instead."""
        raise NotImplementedError

    def _read(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Samples, Any]:
        """The checked samples, and the type of the fitted centres and memberships."""
        if sample_weight is None and (levels := integer_levels(X)):
            self._accepted(X, np.asarray(X), fitting=True)
            return levels, np.float64
        X = self._samples(X)
        return self._tiles(X, sample_weight), X.dtype

    @property
    def _in_float64(self) -> bool:
        """Whether the model computes in float64 even for samples in float32."""
        return False

    def _tiles(self, X: Array, sample_weight: ArrayLike | None = None) -> Tiles:
        if sample_weight is None:
            return shared(tiles_or_levels, X, self._in_float64)
        dtype = np.dtype(np.float64) if self._in_float64 else X.dtype
        tiles = Counted.of_rows(X, as_weights(sample_weight, len(X)), dtype)
        check_clusters(self.n_clusters, tiles.n_counted, "the rows of X that have weight")
        return tiles

    def _start(self, tiles: Samples, init: Init, m: float) -> Centres:
        return first_centres(tiles, self.n_clusters, init, m, draw_seed(self.random_state))

    def _converged(self, tiles: Samples) -> Converged:
        return CentresSettled(self.tol, math.sqrt(tiles.variance))

    def _descend(self, tiles: Samples, step: Step, start: Centres) -> Centres:
        result = alternate(step, start, self.max_iter, self._converged(tiles))
        self.objective_history_, self.n_iter_ = result.objectives, len(result.objectives)
        return result.centres

    def _keep(
        self, tiles: Samples, centres: Centres, partition: tuple[Array, Array], dtype: Any
    ) -> Self:
        memberships, labels = partition
        memberships = memberships.astype(dtype, copy=False)
        self.labels_ = tiles.expanded(labels)
        if isinstance(tiles, Levels):
            self.__dict__.pop("membership_", None)  # an earlier fit's
            self._by_level = tiles, memberships
        else:
            self.__dict__.pop("_by_level", None)
            self.membership_ = memberships
        self.cluster_centers_ = (centres + tiles.origin).astype(dtype)
        self.collapsed_ = report_collapse(tiles, centres, self._shares(tiles, centres, memberships))
        return self

    @cached_property
    def membership_(self) -> Array:
        """The memberships (N, K). Those of a grey image's pixels are filled in when first read."""
        check_is_fitted(self)
        levels, memberships = self._by_level
        return levels.expanded(memberships.T).T

    def _shares(self, tiles: Samples, centres: Centres, memberships: Array) -> Array:
        """How the fitted centres divide each row of the tiles between them."""
        return memberships

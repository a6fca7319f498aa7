"""Gustafson-Kessel clustering (1978)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import CMeans
from fuzzsweep.algorithms.cmeans.fcm import fcm_start, fuzzifier
from fuzzsweep.algorithms.engine.loop import Centres, ObjectiveSettled, WeightedSums
from fuzzsweep.algorithms.engine.tiles import Samples, Tiles
from fuzzsweep.algorithms.estimator import Predictor, draw_seed
from fuzzsweep.algorithms.kernels.ellipsoids import ellipsoid_step
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.parameters import Count, NonNegative, OptionalAboveOne
from fuzzsweep.algorithms.sharing import shared

_THINNEST = 1e-10  # the least variance along any direction, as a share of the data's along it


def _whitening(tiles: Tiles) -> Array:
    """W (D, rank) such that X W has the unit covariance. It drops what is constant or dependent."""
    rows = tiles.rows()
    covariance = rows.T * tiles.weights @ rows / tiles.total_weight
    deviations = np.sqrt(covariance.diagonal())
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    variances, axes = np.linalg.eigh(covariance * scales * scales[:, None])
    kept = variances > _THINNEST
    return np.asarray(scales[:, None] * axes[:, kept] / np.sqrt(variances[kept]))


def _transforms(covariances: Array, whitening: Array) -> Array:
    """T (K, rank, D) such that |T y|**2 = det(C)**(1 / rank) y' inv(C) y."""
    variances, axes = np.linalg.eigh(whitening.T @ covariances @ whitening)
    variances = np.maximum(variances, _THINNEST)
    triangle = np.linalg.qr(whitening).R
    log_determinants = np.log(variances).sum(axis=1) - 2 * np.log(np.abs(triangle.diagonal())).sum()
    volumes = np.exp(log_determinants / max(whitening.shape[1], 1))
    stretched = whitening @ axes * np.sqrt(volumes[:, None] / variances)[:, None]
    return np.ascontiguousarray(stretched.transpose(0, 2, 1))


class _Pass:
    """One visit to the samples, with room for what it finds."""

    def __init__(self, tiles: Tiles, clusters: int, m: float) -> None:
        self._tiles, self._m, self._lower = tiles, m, np.tril_indices(tiles.n_features + 1)
        self._memberships = np.empty((clusters, *tiles.mass.shape))
        self._labels = np.empty(tiles.mass.shape, np.int32)

    def __call__(self, centres: Centres, transforms: Array) -> tuple[Array, float]:
        """The sums (K, D + 1, D + 1) of u**m y y' with y = (x - v, 1), and the objective."""
        tiles, (clusters, features), (rows, columns) = self._tiles, centres.shape, self._lower
        triangles, objective = np.empty((tiles.blocks, clusters, len(rows))), np.empty(tiles.blocks)
        model = tiles.mass, tiles.narrow(centres), self._m, transforms
        outputs = self._memberships, self._labels, triangles, objective
        tiles.run(ellipsoid_step, clusters * features, *model, *outputs)
        moments = np.empty((clusters, features + 1, features + 1))
        moments[:, rows, columns] = moments[:, columns, rows] = np.add.reduce(triangles)
        return moments, float(objective.sum())

    def partition(self, centres: Centres, transforms: Array) -> tuple[Array, Array]:
        self(centres, transforms)
        return self._tiles.untiled(self._memberships).T, self._tiles.untiled(self._labels)


@dataclass(eq=False, repr=False, kw_only=True)
class GustafsonKessel(CMeans, Predictor):
    """Fuzzy clustering into ellipsoids of equal volume and any shape.

    Minimises the sum of u**m det(C)**(1 / D) (x - v)' inv(C) (x - v), where C is each cluster's
    covariance under u**m. The first iteration is FCM's. Features that are constant, or follow from
    others, do not count. Along any other direction, a cluster's variance is taken as at least
    1e-10 of the data's. It always computes in float64.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts FCM, whose centres are the start; an array is the start itself.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction.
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
    covariances_ : array (K, D, D)
        Each cluster's C, before any floor.
    m_ : float
        The fuzzifier used.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Gustafson and Kessel, IEEE Conference on Decision and Control, 1978.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> GustafsonKessel(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    m: OptionalAboveOne = None
    max_iter: Count = 300
    tol: NonNegative = 1e-6

    def _converged(self, tiles: Samples) -> ObjectiveSettled:
        return ObjectiveSettled(self.tol)

    @property
    def _in_float64(self) -> bool:
        return True

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        clusters = self.n_clusters
        self.m_ = fuzzifier(self.m, tiles)
        visit, whitening = _Pass(tiles, clusters, self.m_), shared(_whitening, tiles)
        transforms = np.tile(np.eye(tiles.n_features), (clusters, 1, 1))

        def step(centres: Centres) -> WeightedSums:
            nonlocal transforms
            moments, objective = visit(centres, transforms)
            weights = moments[:, -1:, -1:]
            moments = moments / np.where(weights > 0, weights, 1)
            shifts = moments[:, -1, :-1]
            self.covariances_ = moments[:, :-1, :-1] - shifts[:, None] * shifts[:, :, None]
            transforms = _transforms(self.covariances_, whitening)
            return WeightedSums.of(centres + shifts, 1, objective)

        start = fcm_start(tiles, clusters, self.init, self.m_, draw_seed(self.random_state))
        centres = self._descend(tiles, step, start)
        self._model = (tiles.origin, centres, transforms)
        return self._keep(tiles, centres, visit.partition(centres, transforms), dtype)

    def _partition(self, X: Array) -> tuple[Array, Array]:
        origin, centres, transforms = self._model
        visit = _Pass(Tiles.of(X.astype(np.float64, copy=False), origin), len(centres), self.m_)
        memberships, labels = visit.partition(centres, transforms)
        return memberships.astype(X.dtype, copy=False), labels

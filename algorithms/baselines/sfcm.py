"""Supervised fuzzy clustering (Abonyi and Szeifert 2003)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

from fuzzsweep.algorithms.baselines.domains import one_domain
from fuzzsweep.algorithms.baselines.graphs import subsample
from fuzzsweep.algorithms.cmeans.fcm import fuzzifier
from fuzzsweep.algorithms.engine.loop import few_moved
from fuzzsweep.algorithms.engine.starts import first_centres
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Clusterer, check_clusters, draw_seed
from fuzzsweep.algorithms.kernels.baselines import supervise
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import (
    Count,
    NonNegative,
    OptionalAboveOne,
    OptionalCount,
    RandomState,
)
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources

_TINY = 1e-300
_NEVER = -1e200  # the logarithm of zero, kept finite


class Rules(NamedTuple):
    """R axis-parallel Gaussians, each with its probabilities of the C classes."""

    centres: Array  # (R, D)
    variances: Array  # (R, D)
    priors: Array  # (R,)
    classes: Array  # (R, C)

    @classmethod
    def of(cls, sums: Array, floor: Array, n_samples: int) -> Rules:
        """From the sums (R, 2 D + C) of u**m times x, x**2 and the one-hot class."""
        firsts, seconds, counts = np.hsplit(sums, [len(floor), 2 * len(floor)])
        counts = np.where(counts.any(axis=1, keepdims=True), counts, _TINY)
        sizes = counts.sum(axis=1, keepdims=True)
        variances = np.maximum(seconds / sizes - (firsts / sizes) ** 2, floor)
        return cls(firsts / sizes, variances, sizes[:, 0] / n_samples, counts / sizes)

    def slopes(self, classes: Array) -> Array:
        """The coefficients of log(prior × density × `classes`) on the terms that `of` sums."""
        centres, variances, priors, _ = self
        constants = (np.log(2 * np.pi * variances) + centres**2 / variances).sum(axis=1)
        logs = np.log(classes, out=np.full_like(classes, _NEVER), where=classes > 0)
        offsets = logs + (np.log(priors) - constants / 2)[:, None]
        return np.hstack([centres / variances, -0.5 / variances, offsets])

    def log_scores(self, X: Array) -> Array:
        """The log of prior × density, (R, N)."""
        return np.asarray(
            self.slopes(np.ones((len(self.priors), 1))) @ _terms(X, np.ones(len(X))).T
        )


def _terms(X: Array, one_hot: Array) -> Array:
    return np.column_stack([X, X**2, one_hot])


class Training(NamedTuple):
    rules: Rules
    memberships: Array  # (R, N)
    likelihood: float
    n_iter: int


def train(
    X: Array, classes: NDArray[np.intp], starts: list[Array], m: float, max_iter: int, tol: float
) -> Training:
    """Alternate rules and memberships (R, N) from each start, and keep the likeliest end."""
    tiles, terms = Tiles.uncentred(X), _terms(X, np.eye(classes.max() + 1)[classes])
    labels, spread = tiles.tiled(classes, padding=-1), X.var(axis=0)
    floor = 1e-6 * np.where(spread > 0, spread, spread.max() or 1.0)

    def run(start: Array) -> Training:
        memberships, total = tiles.tiled(start), start**m @ terms
        sums, moved = np.empty((tiles.blocks, *total.shape)), np.full(tiles.blocks, np.inf)
        n_iter = 0
        while n_iter < max_iter and not few_moved(moved.sum(), tiles.n_samples):
            rules = Rules.of(total, floor, len(X))
            slopes = rules.slopes(rules.classes)
            tiles.run(
                supervise,
                len(start),
                labels,
                slopes,
                float(m),
                float(tol),
                memberships,
                sums,
                moved,
            )
            n_iter, total = n_iter + 1, sums.sum(axis=0)
        likelihood = logsumexp(slopes @ terms.T, axis=0).sum()
        return Training(rules, tiles.untiled(memberships), likelihood, n_iter)

    return max(map(run, starts), key=lambda training: training.likelihood)


@dataclass(eq=False, repr=False, kw_only=True)
class SFCM(Clusterer):
    """Supervised fuzzy clustering: a classifier that is trained on the labelled source.

    It has one rule for each of the C classes, an axis-parallel Gaussian. Without a source the rules
    are trained on the target with no classes, which is Gath-Geva clustering with diagonal
    covariances, and each of the K rules is a class.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    n_init : int, default=3
        The number of trainings, of which the likeliest wins.
    subsample : int or None, default=50000
        The most samples to train on, taken from all classes. None takes all.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    max_iter : int, default=300
        The most passes of a training.
    tol : float, default=1e-4
        Stop once hardly any sample's memberships change by more.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    classes_ : array (C,)
        The source's classes.
    membership_ : array (N, C)
        The probability of each class.
    labels_ : array (N,)
        The position in `classes_` of the likeliest.
    rules_ : named tuple
        The rules' `centres`, `variances`, `priors` and probabilities of the `classes`.
    m_ : float
        The fuzzifier used.
    n_iter_ : int
        The number of passes of the winning training.
    note_ : str
        Says if it was trained on a subsample.

    References
    ----------
    Abonyi and Szeifert 2003.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> SFCM(3, random_state=0).fit(X[::2], source=Source(X[1::2], y[1::2])).labels_.shape
    (75,)
    """

    m: OptionalAboveOne = None
    n_init: Count = 3
    subsample: OptionalCount = 50_000
    max_iter: Count = 300
    tol: NonNegative = 1e-4
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="labels", equal_clusters=True)

    @keeps_inputs
    def fit(self, X: ArrayLike, y: object = None, source: Sources = None) -> Self:
        """Classify the rows of X by rules that are learnt from a source.

        Parameters
        ----------
        X : array (N, D)
            The target's samples.
        y : ignored
            Present for scikit-learn's pipelines.
        source : Source or list of them, optional
            Labelled samples with the same features. Without any, it warns and clusters X alone.

        Returns
        -------
        self
        """
        X = self._samples(X)
        domain = one_domain(self._sources(source))
        if domain:
            known, (self.classes_, classes) = (
                domain.X,
                np.unique(domain.labels, return_inverse=True),
            )
        else:
            known, self.classes_, classes = X, np.arange(self.n_clusters), np.zeros(len(X), np.intp)
        seed = draw_seed(self.random_state)
        sample = subsample(known, self.subsample, seed, *np.unique(classes, return_index=True)[1])
        known, classes, self.note_ = sample.X, classes[sample.chosen], sample.note
        check_clusters(len(self.classes_), len(known), "the subsample")
        tiles = shared(Tiles.of, known)
        self.m_ = fuzzifier(self.m, tiles)
        seeds = range(seed * self.n_init, (seed + 1) * self.n_init)
        centres = (first_centres(tiles, len(self.classes_), "k-means++", self.m_, s) for s in seeds)
        starts = [tiles.partition(Fuzzy(self.m_), each)[0].T.astype(float) for each in centres]
        rules, _, _, self.n_iter_ = train(
            known - tiles.origin, classes, starts, self.m_, self.max_iter, self.tol
        )
        if not domain:
            rules = rules._replace(classes=np.eye(self.n_clusters))
        probabilities = softmax(rules.log_scores(X - tiles.origin), axis=0).T @ rules.classes
        self.membership_, self.labels_ = probabilities.astype(X.dtype), probabilities.argmax(axis=1)
        self.rules_ = rules._replace(centres=rules.centres + tiles.origin)
        return self

"""Supervised fuzzy clustering (Abonyi and Szeifert 2003)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.baselines.domains import source_domain
from fuzzsweep.algorithms.cmeans import first_centres
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.fcm import fuzzifier
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Count, Fuzzifier, NonNegative, RandomState
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources
from fuzzsweep.algorithms.tiles import Tiles

_TINY = 1e-300
_NEVER = -1e200  # the logarithm of zero, kept finite


class Rules(NamedTuple):
    """R axis-parallel Gaussians, each with its probabilities of the C classes."""

    centres: Array  # (R, D)
    variances: Array  # (R, D)
    priors: Array  # (R,)
    classes: Array  # (R, C)

    def log_scores(self, powers: Array) -> Array:
        """The log of prior × density, (R, N), from `powers_of` the samples."""
        centres, variances = self.centres, self.variances
        constants = (np.log(2 * np.pi * variances) + centres**2 / variances).sum(axis=1)
        slopes = np.c_[centres / variances, -0.5 / variances, np.log(self.priors) - constants / 2]
        return np.asarray(slopes @ powers)


def powers_of(X: Array) -> Array:
    """x, x**2 and 1 for each sample, (2 D + 1, N): both halves of a pass are linear in these."""
    return np.ascontiguousarray(np.vstack([X.T, X.T**2, np.ones(len(X))]))


def _softmax(scores: Array) -> tuple[Array, Array]:
    """Over the first axis, with the logarithm of the denominator."""
    largest = scores.max(axis=0)
    shares = scores - largest
    present = shares > -100  # the rest cannot change a sum, and underflow is slow
    np.exp(np.maximum(shares, -100, out=shares), out=shares)
    shares *= present
    totals = shares.sum(axis=0)
    shares /= totals
    return shares, largest + np.log(totals)


class Training(NamedTuple):
    rules: Rules
    memberships: Array  # (R, N)
    likelihood: float
    n_iter: int


def train(
    powers: Array,
    classes: NDArray[np.intp],
    memberships: Array,
    m: float,
    max_iter: int,
    tol: float,
) -> Training:
    """Alternate rules and memberships (R, N), until none of these moves by `tol`."""
    features = len(powers) // 2
    spread = powers[:features].var(axis=1)
    floor = 1e-6 * np.where(spread > 0, spread, spread.max() or 1.0)
    n_iter, moved = 0, np.inf
    while n_iter < max_iter and moved >= tol:
        weights = np.power(memberships, m, out=np.zeros_like(memberships), where=memberships > 0)
        sums = weights @ powers.T
        sizes = np.maximum(sums[:, -1:], _TINY)
        centres, squares = np.hsplit(sums[:, :-1] / sizes, 2)
        shares = np.array([np.bincount(classes, row) for row in weights]) + (sizes == _TINY)
        shares /= shares.sum(axis=1, keepdims=True)
        rules = Rules(
            centres, np.maximum(squares - centres**2, floor), sizes[:, 0] / len(classes), shares
        )

        log_shares = np.log(shares, out=np.full_like(shares, _NEVER), where=shares > 0)
        scores = rules.log_scores(powers) + log_shares.take(classes, axis=1)
        before, memberships = memberships, _softmax(scores / (m - 1))[0]
        n_iter, moved = n_iter + 1, np.abs(memberships - before).max()
    return Training(rules, memberships, float(_softmax(scores)[1].sum()), n_iter)


@dataclass(eq=False, repr=False, kw_only=True)
class SFCM(Clusterer):
    """A fuzzy classifier trained on the labelled source, one rule per class, applied to the target.

    `labels_` index `classes_`, and `membership_` (N, C) holds the classes' probabilities.
    `rules_` is the likeliest of `n_init` trainings. `m` is as in `FCM`.

    Without a source the rules are trained on the target with no classes, which is Gath-Geva
    clustering with diagonal covariances, and each of the `n_clusters` rules is a class.
    """

    m: Fuzzifier = None
    n_init: Count = 3
    max_iter: Count = 300
    tol: NonNegative = 1e-4
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="labels", equal_clusters=True)

    def fit(self, X: ArrayLike, y: object = None, source: Sources = None) -> Self:
        """Classify the rows of X by rules learnt from `source`; `y` is ignored."""
        X = self._samples(X)
        domain = source_domain(source, X, self.n_clusters, self.needs)
        if domain:
            known, (self.classes_, classes) = (
                domain.X,
                np.unique(domain.labels, return_inverse=True),
            )
        else:
            known, self.classes_, classes = X, np.arange(self.n_clusters), np.zeros(len(X), np.intp)
        tiles = shared(Tiles.of, known)
        powers = powers_of(known - tiles.origin)
        self.m_, seed = fuzzifier(self.m, tiles), draw_seed(self.random_state)

        def training(run: int) -> Training:
            centres = first_centres(
                tiles, len(self.classes_), "k-means++", self.m_, seed * self.n_init + run
            )
            memberships = tiles.partition(Fuzzy(self.m_), centres)[0].T.astype(float)
            return train(powers, classes, memberships, self.m_, self.max_iter, self.tol)

        rules, _, _, self.n_iter_ = max(
            map(training, range(self.n_init)), key=lambda t: t.likelihood
        )
        if not domain:
            rules = rules._replace(classes=np.eye(self.n_clusters))
        probabilities = _softmax(rules.log_scores(powers_of(X - tiles.origin)))[0].T @ rules.classes
        self.membership_, self.labels_ = probabilities.astype(X.dtype), probabilities.argmax(axis=1)
        self.rules_ = rules._replace(centres=rules.centres + tiles.origin)
        return self

"""Knowledge-leveraged transfer for any c-means model (Qian et al. 2017, sections 3.1-3.2).

Both of its mechanisms only add to the weighted sums, on K × D numbers.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.cmeans.base import descend
from fuzzsweep.algorithms.cmeans.fcm import fuzzifier
from fuzzsweep.algorithms.cmeans.refining import refine
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import (
    Centres,
    Converged,
    FitResult,
    WeightedSums,
    alternate,
)
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import check_clusters, draw_seed
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import NonNegative, OptionalAboveOne
from fuzzsweep.algorithms.sharing import shared, stacked
from fuzzsweep.algorithms.source import CheckedSource, Sources, source_weights

Doubts: TypeAlias = NDArray[np.float64] | float  # one for each prototype; 1 is full trust
_NEEDS = Needs(source="prototypes")
_MOST_PROTOTYPES = 128  # or four for each cluster: past that, they must be raw samples


def matching_degrees(costs: NDArray[np.float64], m2: float) -> NDArray[np.float64]:
    """Eq. 8, from the squared distances (K, source's K) of centres to prototypes."""
    least = costs.min(axis=1, keepdims=True)
    shares = np.divide(least, costs, out=np.ones_like(costs), where=costs > least) ** (1 / (m2 - 1))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def matching_pull(
    centres: Centres, prototypes: Centres, beta: float, m2: float, doubts: Doubts = 1.0
) -> WeightedSums:
    """KL-PM's term (eqs. 5-6): a prototype counts as `beta` samples, shared as the degrees say."""
    costs = cdist(centres, prototypes, "sqeuclidean")
    weights = beta * doubts * matching_degrees(doubts * costs, m2) ** m2
    objective = float(np.vdot(weights, costs))
    return WeightedSums.of(weights @ prototypes, weights.sum(axis=1), objective)


def trust(
    centres: Centres, prototypes: Centres, sizes: tuple[int, ...], m2: float
) -> tuple[NDArray[np.float64], Doubts]:
    """The weight of each source, of `sizes` prototypes, and the doubts that follow from them.

    Doubt multiplies a prototype's distances, so that its matching degrees grow with its part of
    its source's weight. The weights are the sources' shares of those degrees, by EM.
    """
    degrees = matching_degrees(cdist(centres, prototypes, "sqeuclidean"), m2)
    weights = source_weights(degrees, sizes)
    parts = np.repeat(weights / sizes, sizes)
    return weights, np.maximum(parts / parts.max(), 1e-12 ** (1 / max(m2 - 1, 1))) ** (1 - m2)


def _match(
    tiles: Tiles,
    weighting: Weighting,
    start: Centres,
    prototypes: Centres,
    sizes: tuple[int, ...],
    beta: float,
    m2: float,
    max_iter: int,
    converged: Converged,
) -> tuple[FitResult, NDArray[np.float64], NDArray[np.float64]]:
    """Stage II: the raw centres, their matching degrees, and the sources' weights."""
    weights, doubts = np.ones(1), cast(Doubts, 1.0)
    if len(sizes) > 1:
        # Judged by centres that no source has pulled yet, or a source would vouch for itself.
        alone = shared(descend, tiles, weighting, start, max_iter, converged).centres
        weights, doubts = trust(alone, prototypes, sizes, m2)

    def step(centres: Centres) -> WeightedSums:
        pull = matching_pull(centres, prototypes, beta, m2, doubts)
        return tiles.weighted_sums(weighting, centres) + pull

    result = alternate(step, start, max_iter, converged)
    costs = doubts * cdist(result.centres, prototypes, "sqeuclidean")
    return result, matching_degrees(costs, m2), weights


def _moved(centres: Centres, origin: NDArray[Any], new_origin: NDArray[Any]) -> Centres:
    return np.asarray(centres + (origin - new_origin))


@dataclass(eq=False, repr=False, kw_only=True)
class Transfer(Weighted):
    """Mixed in before a model, gives it the three stages.

    Stage I clusters the source into prototypes. Stage II clusters the target while matching its
    centres to them, with strength `beta`. Stage III refines those centres while pulling each
    towards its reference, with strength `lam`. Both strengths count in samples, so their effect
    shrinks as the target grows.

    Parameters
    ----------
    form : a centre's reference is its best match ("crisp", eq. 9), or the mean of the prototypes
        weighted by its matching degrees ("flexible", eq. 10).
    m2 : the fuzzifier of the matching degrees; by default the model's.

    Attributes
    ----------
    source_centers_ : (source's K, D), the prototypes.
    source_weights_ : (sources,), how far each is trusted; they sum to 1.
    raw_centers_ : (K, D), the centres after stage II.
    matching_ : (K, source's K), the matching degrees; rows sum to 1.
    references_ : (K, D).
    matching_history_ : stage II's objective; `objective_history_` and `n_iter_` are stage III's.
    """

    form: Literal["crisp", "flexible"] = "flexible"
    beta: NonNegative = 10.0
    lam: NonNegative = 1.0
    m2: OptionalAboveOne = None

    @property
    def needs(self) -> Needs:
        return _NEEDS

    def _matching_weighting(self, weighting: Weighting) -> Weighting:
        """The weighting of the target's samples in stage II."""
        return weighting

    def _extract(self, source: CheckedSource, origin: NDArray[Any], seed: int) -> Centres:
        """Stage I: the source's prototypes, relative to the target's `origin`."""
        n_clusters = source.n_clusters
        if source.are_prototypes:
            if n_clusters > max(_MOST_PROTOTYPES, 4 * self.n_clusters):
                raise ValueError(
                    f"An array is taken as prototypes, and {n_clusters:,} are too many. "
                    "Give samples as Source(X, n_clusters=...)."
                )
            return np.asarray(shared(np.subtract, source.X, origin))
        check_clusters(n_clusters, len(source.X), "the source")
        tiles = self._tiles(source.X)
        init = self.init if isinstance(self.init, str) else "k-means++"
        weighting, start = self._prepare(tiles, n_clusters, init, seed)
        result = shared(descend, tiles, weighting, start, self.max_iter, self._converged(tiles))
        return shared(_moved, result.centres, tiles.origin, origin)

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        source: Sources = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows of X with the help of a source.

        Parameters
        ----------
        X : array (N, D)
            The target's samples.
        y : ignored
            Present for scikit-learn's pipelines.
        source : Source, array (any, D) or a list of those
            Samples to extract prototypes from, or the prototypes themselves. Those of several
            sources are pooled, and matched as far as their source resembles the target. Without a
            source, the model warns and clusters the target alone.
        sample_weight : array (N,), optional
            How often each row of X counts: 2 is as if it were repeated, and 0 as if left out.
            `beta` and `lam` count in the same unit.

        Returns
        -------
        self
        """
        X = self._samples(X)
        tiles, sources = self._tiles(X, sample_weight), self._sources(source)
        if not sources:
            return self._fit(tiles, X.dtype)
        seed = draw_seed(self.random_state)
        extracted = [self._extract(each, tiles.origin, seed) for each in sources]
        prototypes = stacked(*extracted)

        weighting, start = self._prepare(tiles, self.n_clusters, self.init, seed)
        m2 = fuzzifier(self.m2 or getattr(self, "m", None), tiles)
        converged = self._converged(tiles)
        matching = self._matching_weighting(weighting)
        sizes = tuple(map(len, extracted))
        raw, degrees, self.source_weights_ = shared(
            _match,
            tiles,
            matching,
            start,
            prototypes,
            sizes,
            self.beta,
            m2,
            self.max_iter,
            converged,
        )
        crisp = self.form == "crisp"
        references = prototypes[degrees.argmax(axis=1)] if crisp else degrees @ prototypes
        towards = references if self.lam else raw.centres  # so that both forms share one descent
        refined, self.objective_history_ = shared(
            refine, tiles, weighting, raw.centres, towards, self.lam, self.max_iter, converged
        )
        self.n_iter_ = len(self.objective_history_)
        self.source_centers_, self.raw_centers_, self.references_ = (
            (centres + tiles.origin).astype(X.dtype)
            for centres in (prototypes, raw.centres, references)
        )
        self.matching_, self.matching_history_ = degrees, raw.objectives
        return self._keep_model(tiles, weighting, refined, X.dtype)

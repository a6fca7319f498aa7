"""The c-means models that only weigh Euclidean distances differently, and so share one kernel."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from fuzzsweep.algorithms.cmeans.base import CMeans
from fuzzsweep.algorithms.engine.chunks import Chunks, is_dask_array, lazy_partition
from fuzzsweep.algorithms.engine.loop import Centres, ObjectiveSettled, Step
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Samples, Tiles
from fuzzsweep.algorithms.estimator import Predictor, check_clusters, draw_seed
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.parameters import Count, NonNegative


@dataclass(eq=False, repr=False, kw_only=True)
class Weighted(CMeans, Predictor):
    """A model supplies `_prepare`, and gets its step and `predict` from the weighting.

    The objective always falls, so a fit stops when it changes by at most the fraction `tol`;
    0 makes all `max_iter` updates. See `CMeans` for the rest.

    X may be a Dask array, which is then read a chunk at a time on the current scheduler. The
    centres are those of the same array in memory; labels and memberships are lazy arrays.
    """

    max_iter: Count = 300
    tol: NonNegative = 1e-6

    @abstractmethod
    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        """The model's weighting for these samples, and the centres to start from."""

    def _step(self, tiles: Samples, weighting: Weighting) -> Step:
        return partial(tiles.weighted_sums, weighting)

    def _converged(self, tiles: Samples) -> ObjectiveSettled:
        random = isinstance(self.init, str) and self.init == "random"
        return ObjectiveSettled(self.tol, parted=0.01 * tiles.variance if random else 0.0)

    def _read(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Samples, Any]:
        if not is_dask_array(X):
            return super()._read(X, sample_weight)
        if sample_weight is not None:
            raise ValueError("sample_weight needs X in memory, not as a Dask array.")
        self.check_parameters()
        chunks = Chunks.of(X)
        validate_data(self, chunks.array, skip_check_array=True)
        check_clusters(self.n_clusters, chunks.n_counted)
        return chunks, chunks.float_type

    def _fit(self, tiles: Samples, dtype: Any) -> Self:
        seed = draw_seed(self.random_state)
        weighting, start = self._prepare(tiles, self.n_clusters, self.init, seed)
        centres = self._descend(tiles, self._step(tiles, weighting), start)
        return self._keep_model(tiles, weighting, centres, dtype)

    def _keep_model(
        self, tiles: Samples, weighting: Weighting, centres: Centres, dtype: Any
    ) -> Self:
        self._model = (tiles.origin, weighting, centres)
        return self._keep(tiles, centres, tiles.partition(weighting, centres), dtype)

    def _predict(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        if not is_dask_array(X):
            return super()._predict(X)
        check_is_fitted(self)
        validate_data(self, X, reset=False, skip_check_array=True)
        return lazy_partition(X, *self._model)

    def _partition(self, X: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        origin, weighting, centres = self._model
        return Tiles.of(X, origin).partition(weighting, centres)

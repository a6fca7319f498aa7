"""The domain that a transfer method learns from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Source:
    """Samples related to the target's, from which a transfer method learns.

    Pass one, or a list of them, as the `source` of the method's `fit`.

    Parameters
    ----------
    X : array (N, D)
        The samples, with the same features as the target's.
    labels : array (N,), optional
        Their classes.
    n_clusters : int, optional
        By default the number of classes in `labels`, or else the target's number of clusters.
    image : array, optional
        The image that the samples come from, for methods that look at neighbours.
    roi : boolean array, optional
        True at the points of `image` that count. X then holds only those.
    """

    X: ArrayLike
    labels: ArrayLike | None = None
    n_clusters: int | None = None
    image: NDArray[Any] | None = None
    roi: NDArray[np.bool_] | None = None

    def clusters(self, otherwise: int) -> int:
        """The source's number of clusters, or `otherwise` if it does not tell."""
        if self.n_clusters is not None:
            return self.n_clusters
        return otherwise if self.labels is None else len(np.unique(np.asarray(self.labels)))


class CheckedSource(NamedTuple):
    """A source as an estimator has checked it: samples to cluster, or else ready prototypes."""

    X: NDArray[Any]
    n_clusters: int
    labels: NDArray[Any]  # empty unless the method needs them
    are_prototypes: bool


Sources: TypeAlias = Source | ArrayLike | list[Source | ArrayLike] | None


def each_source(source: Sources) -> list[Source | ArrayLike]:
    """The `source` argument of a method as a list of `Source`s and arrays of prototypes."""
    if source is None:
        return []
    if isinstance(source, list | tuple) and all(
        isinstance(each, Source) or np.ndim(each) == 2 for each in source
    ):
        return list(source)
    return [source]  # type: ignore[list-item]


def source_argument(sources: list[Any]) -> Sources:
    """The inverse of `each_source`: a method gets None, the one source, or the list."""
    return sources[0] if len(sources) == 1 else sources or None


def source_weights(likelihoods: NDArray[Any], sizes: Sequence[int]) -> NDArray[np.float64]:
    """The mixing proportions of sources, by EM.

    `likelihoods` is (observations, components), up to a factor for each row. The sources own runs
    of `sizes` components, and each shares its weight equally among its own.
    """
    by_source = np.add.reduceat(likelihoods, np.cumsum(sizes) - sizes, axis=1) / sizes
    weights = np.full(len(sizes), 1 / len(sizes))
    for _ in range(20):
        shares = by_source * weights
        weights = (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)
    return weights

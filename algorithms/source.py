"""The domain that a transfer method learns from."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Source:
    """Samples (N × D) related to the target's, with whatever else is known of them.

    `n_clusters` defaults to the number of classes in `labels`, or else to the target's.
    """

    X: ArrayLike
    labels: ArrayLike | None = None
    n_clusters: int | None = None
    image: NDArray[Any] | None = None

    def clusters(self, otherwise: int) -> int:
        if self.n_clusters is not None:
            return self.n_clusters
        return otherwise if self.labels is None else len(np.unique(np.asarray(self.labels)))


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

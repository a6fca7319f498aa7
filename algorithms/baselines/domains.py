"""The source as these methods take it: one matrix of samples, perhaps with classes."""

import numpy as np

from fuzzsweep.algorithms.estimator import check_clusters
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import stacked
from fuzzsweep.algorithms.source import CheckedSource


def one_domain(sources: list[CheckedSource]) -> CheckedSource | None:
    """The samples of all sources, and their labels, one after another. None without a source."""
    if not sources:
        return None
    X, n_clusters = stacked(*(each.X for each in sources)), max(each.n_clusters for each in sources)
    check_clusters(n_clusters, len(X), "the source")
    labels = np.concatenate([each.labels for each in sources])
    return CheckedSource(X, n_clusters, labels, are_prototypes=False)


def check_features(X: Array, least: int, reason: str) -> None:
    if X.shape[1] < least:
        raise ValueError(
            f"{reason} needs at least {least} features, but X has n_features={X.shape[1]}."
        )

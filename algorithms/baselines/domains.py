"""The source as these methods take it: one matrix of samples, perhaps with classes."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.estimator import Clusterer, check_clusters, source_samples
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Source, Sources


class Domain(NamedTuple):
    X: Array
    n_clusters: int
    labels: NDArray[np.generic]  # empty unless the method needs them


def _stacked(*matrices: Array) -> Array:
    return np.vstack(matrices)


def stacked(*matrices: Array) -> Array:
    return matrices[0] if len(matrices) == 1 else shared(_stacked, *matrices)


def source_domain(model: Clusterer, source: Sources, X: Array) -> Domain | None:
    """The sources' samples in one domain that meets the model's needs; with a warning, None."""
    n_clusters, needs, sources = model.n_clusters, model.needs, []
    for each in model.check_sources(source):
        if not isinstance(each, Source):
            raise ValueError(
                "This method needs the source's samples, not prototypes: pass Source(X)."
            )
        if np.size(each.X):
            sources.append(each)
    if not sources:
        warnings.warn("No source was given, so nothing is transferred.", stacklevel=3)
        return None

    samples = [source_samples(each.X, X.shape[1]) for each in sources]
    found = max(each.clusters(n_clusters) for each in sources)
    check_clusters(found, sum(map(len, samples)), "the source")
    if needs.equal_clusters and found != n_clusters:
        raise ValueError(
            f"The source has {found} clusters, but must have the target's {n_clusters}."
        )
    if needs.source != "labels":
        return Domain(stacked(*samples), found, np.empty(0))

    labels = [np.asarray(each.labels) for each in sources]
    if [each.shape for each in labels] != [each.shape[:1] for each in samples]:
        raise ValueError(
            "This method needs a label for each source sample: pass Source(X, labels)."
        )
    return Domain(stacked(*samples), found, np.concatenate(labels))


def check_features(X: Array, least: int, reason: str) -> None:
    if X.shape[1] < least:
        raise ValueError(
            f"{reason} needs at least {least} features, but X has n_features={X.shape[1]}."
        )

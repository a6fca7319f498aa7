"""What a method is given for a case. A sweep and `segment` both build it here."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from fuzzsweep.algorithms.imaging.features import interpolated
from fuzzsweep.algorithms.sharing import read_only
from fuzzsweep.algorithms.source import Source, source_argument
from fuzzsweep.datasets.case import IGNORED, Case
from fuzzsweep.sweeps.candidates import Candidate, method_of
from fuzzsweep.sweeps.tools import BoundFunction, extract, transform


def features_of(case: Case, extractor: BoundFunction | None) -> NDArray[Any]:
    """The samples (N, D): an image's features inside its region, or a table's, transformed.

    Features by patch stay (rows, columns, D), which is also how a run stores them.
    """
    if case.form == "table" and extractor:
        return transform(extractor, case.data)
    if case.form != "image":
        return read_only(case.data)
    data = case.data if extractor is None else extract(extractor, case.data, **case.grid_inputs)
    return data if extractor and extractor.by_patch else read_only(case.grid.rows(data))


def _samples(case: Case, features: NDArray[Any]) -> NDArray[Any]:
    return read_only(interpolated(features, case.grid)) if features.ndim == 3 else features


def _as_source(case: Case, X: NDArray[Any], labelled: bool) -> Source | NDArray[Any]:
    if case.form == "prototypes":
        return X
    image = read_only(case.data) if case.form == "image" else None
    roi = case.grid_inputs["roi"]
    if not (labelled and case.truths):
        return Source(X, None, case.n_clusters, image, roi)
    labels = case.gather(case.truths[0].codes)
    if (scored := labels != IGNORED).all():
        return Source(X, read_only(labels), case.n_clusters, image, roi)
    return Source(read_only(X[scored]), read_only(labels[scored]), case.n_clusters)


def method_inputs(
    case: Case, samples: Sequence[NDArray[Any]], *, labelled: bool = False
) -> dict[str, Any]:
    """All that a method may ask for but its seed. The case's own truth is never among it.

    Parameters
    ----------
    case : Case
        With its number of clusters and its sources.
    samples : sequence of arrays
        `features_of` the case, and then of each of its sources.
    labelled : bool, default False
        Whether the sources come with their labels.
    """
    X, *others = map(_samples, (case, *case.sources), samples)
    sources = [_as_source(*each, labelled) for each in zip(case.sources, others, strict=True)]
    return case.grid_inputs | {
        "X": X,
        "patch_features": samples[0] if samples[0].ndim == 3 else None,
        "image": read_only(case.data) if case.form == "image" else None,
        "n_clusters": case.n_clusters,
        "source": source_argument(sources),
    }


def inputs_for(
    candidate: Candidate, case: Case, source_samples: Sequence[NDArray[Any]] | None = None
) -> dict[str, Any]:
    """`method_inputs` with the candidate's features, which a sweep would load from its store.

    `source_samples` are `features_of` the case's sources, if those have been extracted before.
    """
    if candidate.is_built_in and "patch_features" in method_of(candidate.plugin).wants:
        # It reads the patches alone. At every pixel of a large image they would take gigabytes.
        patches = features_of(case, candidate.features)
        return method_inputs(case, [features_of(case, None)]) | {"patch_features": patches}
    if source_samples is None:
        source_samples = [features_of(each, candidate.features) for each in case.sources]
    samples = [features_of(case, candidate.features), *source_samples]
    return method_inputs(case, samples, labelled=candidate.gets_source_labels)

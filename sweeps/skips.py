"""Decides at planning whether a candidate can run on a case."""

import sys
from functools import cache

import numpy as np

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.datasets.io.axes import squeezed
from fuzzsweep.sweeps.candidates import Candidate, method_of
from fuzzsweep.sweeps.tools import BoundFunction, extract, transform


@cache
def _probe(features: BoundFunction, bands: int) -> tuple[int, bool]:
    """How many features an extractor gives, and whether none is negative, from a tiny image."""
    image = np.random.default_rng(0).random((8, 8, bands), np.float32)
    found = extract(features, image[..., 0] if bands == 1 else image)
    return found.shape[2], bool(found.min() >= 0)


@cache
def _stays_non_negative(features: BoundFunction, non_negative: bool) -> bool:
    """Whether a transform gives no negative value, from a tiny table."""
    X = np.random.default_rng(0).random((8, 2)) - (0 if non_negative else 0.5)
    return bool(transform(features, X).min() >= 0)


@cache
def _handles_volumes(features: BoundFunction) -> bool:
    try:
        extract(features, np.zeros((2, 8, 8), np.float32), image_shape=(2, 8, 8))
    except ValueError:
        return False
    return True


def feature_facts(candidate: Candidate, facts: CaseInfo) -> tuple[int, bool] | None:
    """The number of features and whether none is negative; unknown for a user's extractor."""
    features = candidate.features
    if features is None or facts.form == "prototypes":
        return facts.bands, facts.non_negative
    if not features.is_ours:
        return None
    if features.is_pretrained:  # the driver never runs a network
        return features.params.get("components") or sys.maxsize, False
    if facts.form == "image":
        return _probe(features, facts.bands)
    components = int(features.params.get("n_components", 0))  # 0 for a share of the variance
    count = min(components or facts.bands, facts.bands)
    return count, _stays_non_negative(features, facts.non_negative)


def runs_once(candidate: Candidate, facts: CaseInfo) -> bool:
    """Whether every trial would give the same result."""
    random = candidate.needs.random
    return random == "never" or (random == "tables" and facts.form == "image")


def wrong_kind(needs: Needs, facts: CaseInfo) -> str:
    """Why no number of clusters and no features would let a method run on such a case."""
    if needs.case not in (None, facts.form):
        return "needs an image" if needs.case == "image" else "needs a table"
    for image in (facts, *facts.sources) if needs.source else (facts,):
        has_roi = image.roi_size is not None
        if image.dimensions and (unmet := needs.unmet_by_grid(image.shape, has_roi)):
            return unmet
    return "needs a source to transfer from" if needs.source and not facts.sources else ""


def _lacking_source(candidate: Candidate, facts: CaseInfo, clusters: int | None) -> str:
    needs = candidate.needs
    if needs.source in ("data", "labels"):
        if len(facts.sources) > 1:
            return f"takes one source, not {len(facts.sources)}"
        if facts.sources[0].form == "prototypes":
            return "needs the source's data, not its prototypes"
        if needs.source == "labels" and not facts.sources[0].classes:
            return "needs a labelled source"
    for source in facts.sources:
        theirs = source.n_samples if source.form == "prototypes" else source.n_clusters or clusters
        if needs.equal_clusters and theirs != clusters:
            return "needs as many clusters in the source as in the target"
    return ""


def _unfit_features(candidate: Candidate, facts: CaseInfo) -> str:
    features, is_volume = candidate.features, len(squeezed(facts.shape)) == 3
    if features is None:
        return ""
    transfers = facts.sources and "source" in method_of(candidate.plugin).wants
    if facts.form == "table" and transfers:
        return "cannot transfer once a table's features leave its source's space; use `scale`"
    if is_volume and (features.by_patch or (features.is_ours and not _handles_volumes(features))):
        return "has features that work on 2-D images only"
    if features.is_pretrained and facts.bands not in (1, 3):
        return "has features that work on grey and RGB images only"
    keeps_tokens = "components" in features.params and features.params["components"] is None
    if features.is_pretrained and transfers and not keeps_tokens:
        return "cannot transfer between images' own components; give dinov2 `components: null`"
    return ""


def skip_reason(candidate: Candidate, facts: CaseInfo) -> str:
    """Why the candidate cannot run on such a case, or nothing if it can."""
    needs = candidate.needs
    clusters = candidate.params.get("n_clusters", max(facts.cluster_counts, key=lambda k: k or 0))
    if wrong := wrong_kind(needs, facts):
        return wrong
    if unfit := _unfit_features(candidate, facts):
        return unfit
    if needs.max_samples and facts.n_samples > needs.max_samples:
        return f"takes at most {needs.max_samples:,} samples"
    if lacking := _lacking_source(candidate, facts, clusters):
        return lacking
    if clusters and clusters > facts.n_samples:
        return f"cannot find {clusters} clusters in {facts.n_samples} samples"
    domains = (facts, *facts.sources) if needs.source else (facts,)
    for count, non_negative in filter(None, (feature_facts(candidate, each) for each in domains)):
        if count < needs.min_features:
            return f"needs at least {needs.min_features} features"
        if needs.feature_per_cluster and count < (clusters or 0):
            return "needs at least as many features as clusters"
        if needs.non_negative and not non_negative:
            return "needs features that are never negative"
    return ""

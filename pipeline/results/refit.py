"""Repeats a built-in method's fit on a run's stored case, to get what the run does not keep."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.algorithms.adapter import Fitted, own_generators
from fuzzsweep.algorithms.deep.weights import without_downloads
from fuzzsweep.algorithms.imaging.features import FEATURES
from fuzzsweep.algorithms.scoring.contingency import encode, renumbered
from fuzzsweep.algorithms.scoring.label_sample import LabelSampler
from fuzzsweep.algorithms.transforms import TRANSFORMS
from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.store import Unreadable
from fuzzsweep.pipeline.results.inputs import read_scene, read_sources
from fuzzsweep.pipeline.results.label_maps import HOW_TO_KEEP_MAPS
from fuzzsweep.pipeline.results.rows import Rows
from fuzzsweep.sweeps.candidates import Algorithm, Candidate
from fuzzsweep.sweeps.inputs import inputs_for
from fuzzsweep.sweeps.sweep import Entry
from fuzzsweep.sweeps.tools import extractor, features_for

_BUILT_IN = FEATURES | TRANSFORMS


def _is_built_in(features: Any) -> bool:
    """Whether features, as a sweep writes them, name none of the user's code."""
    names = features if isinstance(features, dict) else [features]
    return all(isinstance(name, str) and name in _BUILT_IN for name in names)


def _built_in_features(sweep: dict[str, Any]) -> Iterator[Any]:
    """All that a fit of the sweep may have had."""
    yield from (None, *_BUILT_IN)
    for entry in (*sweep["algorithms"], *sweep["datasets"]):
        if isinstance(entry, dict) and _is_built_in(entry.get("features")):
            yield entry["features"]


def _candidate(rows: Rows, row: int) -> Candidate | None:
    """The built-in candidate that has the row's key, and so its code, parameters and features."""
    name = rows.manifest.algorithms[rows.algorithm[row]].name
    listed = rows.listed[rows.candidate[row]]
    params = json.loads(listed.params)
    if name not in ALGORITHMS or not _is_built_in(params.get("features", "pixels")):
        return None
    for written in _built_in_features(rows.manifest.sweep):
        with without_downloads(), suppress(ValueError):  # the parameters may be other features'
            algorithm = Algorithm(Entry(name=name, params=params), rows.folder)
            tool = written and extractor(written, rows.folder)
            candidate = algorithm.candidate({}, tool and features_for(tool, tool.form or "image"))
            if candidate.digest == listed.digest:
                return candidate
    return None


def refit(rows: Rows, row: int, case: Case) -> Fitted | None:
    """The row's fit of its prepared case; or None if its code is a user's, or has changed since.

    Only built-in names are looked up, so no code that a run's folder names is ever run.
    """
    if (candidate := _candidate(rows, row)) is None:
        return None
    case = replace(case, sources=read_sources(rows.folder, rows.manifest, rows.scene[row]))
    inputs = inputs_for(candidate, case)
    with own_generators():
        return candidate.fit(inputs, int(rows.seed[row]))


def checked_refit(rows: Rows, row: int) -> tuple[Case, Fitted]:
    """A finished fit's case, and the same fit again. A `ValueError` says why it cannot be had."""
    try:
        case = read_scene(rows.folder, rows.manifest, rows.scene[row]).case
        fitted = refit(rows, row, case)
    except Unreadable as error:
        raise ValueError(
            "This label map was not kept, and its case is not in the run's store to fit it again. "
            "`run` the sweep to store the case."
        ) from error
    if fitted is None:
        raise ValueError(
            "This label map was not kept, and only a built-in method of this version of fuzzsweep "
            f"can be fitted again without the sweep. {HOW_TO_KEEP_MAPS}"
        )
    codes = renumbered(encode(fitted.labels).codes)
    sampler = LabelSampler(case.data, case.form == "image", **case.grid_inputs)
    if sampler(codes).labels != rows.label_samples(np.array([row])).tobytes():
        raise ValueError(
            "This label map was not kept, and fitting again here gives other labels than were "
            f"scored with {rows.versions[row]}. {HOW_TO_KEEP_MAPS}"
        )
    return case, fitted


def refitted_map(rows: Rows, row: int, clusters: int | None = None) -> NDArray[Any]:
    """The label map of a fit that kept none. `clusters` is one of a table's further numbers."""
    case, fitted = checked_refit(rows, row)
    if clusters:
        fitted = refit(rows, row, replace(case, n_clusters=clusters)) or fitted
    codes = renumbered(encode(fitted.labels).codes) + (case.roi is not None)
    codes = codes.astype(np.min_scalar_type(codes.max()))
    return case.grid.scatter(codes) if case.form == "image" else codes

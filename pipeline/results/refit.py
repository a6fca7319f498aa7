"""Repeats a built-in method's fit on a run's stored case, to get what the run does not keep."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.algorithms.adapter import Fitted, own_generators
from fuzzsweep.algorithms.imaging.features import FEATURES
from fuzzsweep.datasets.case import Case
from fuzzsweep.pipeline.results.fits import Fits
from fuzzsweep.pipeline.results.inputs import read_sources
from fuzzsweep.sweeps.candidates import Algorithm, Candidate
from fuzzsweep.sweeps.inputs import inputs_for
from fuzzsweep.sweeps.sweep import Entry
from fuzzsweep.sweeps.tools import extractor


def _is_built_in(features: Any) -> bool:
    """Whether features, as a sweep writes them, name none of the user's code."""
    names = features if isinstance(features, dict) else [features]
    return all(isinstance(name, str) and name in FEATURES for name in names)


def _built_in_features(sweep: dict[str, Any]) -> Iterator[Any]:
    """All that a fit of the sweep may have had. A table has none."""
    yield from (None, *FEATURES)
    for entry in (*sweep["algorithms"], *sweep["datasets"]):
        if isinstance(entry, dict) and _is_built_in(entry.get("features")):
            yield entry["features"]


def _candidate(fits: Fits, row: int) -> Candidate | None:
    """The built-in candidate that has the row's key, and so its code, parameters and features."""
    name = fits.manifest.algorithms[fits.rows.algorithm[row]].name
    listed = fits.rows.listed[fits.rows.candidate[row]]
    params = json.loads(listed.params)
    if name not in ALGORITHMS or not _is_built_in(params.get("features", "pixels")):
        return None
    for written in _built_in_features(fits.manifest.sweep):
        with suppress(ValueError):  # the parameters may belong to other features
            algorithm = Algorithm(Entry(name=name, params=params), fits.folder)
            candidate = algorithm.candidate({}, written and extractor(written, fits.folder))
            if candidate.digest == listed.digest:
                return candidate
    return None


def refit(fits: Fits, row: int, case: Case) -> Fitted | None:
    """The row's fit of its prepared case; or None if its code is a user's, or has changed since.

    Only built-in names are looked up, so no code that a run's folder names is ever run.
    """
    if (candidate := _candidate(fits, row)) is None:
        return None
    case = replace(case, sources=read_sources(fits.folder, fits.manifest, fits.rows.scene[row]))
    inputs = inputs_for(candidate, case)
    with own_generators():
        return candidate.fit(inputs, int(fits.rows.seed[row]))

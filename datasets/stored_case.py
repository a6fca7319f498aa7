"""A case as entries of the store. They are named by content, so copies share one."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.baselines import tile_counts
from fuzzsweep.datasets.case import IGNORED, Case, CaseInfo, Truth, Units
from fuzzsweep.datasets.store import Entry


def _key(description: Any, *arrays: NDArray[Any]) -> str:
    layouts = [(array.dtype.str, array.shape) for array in arrays]
    content = hashlib.sha256(json.dumps([description, layouts]).encode())
    for array in arrays:
        content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()[:16]


def describe(case: Case) -> CaseInfo:
    """`CaseInfo.of`, with the keys and the baselines that a sweep needs too."""
    sources = tuple(map(describe, case.sources))
    region = [] if case.roi is None else [np.packbits(case.roi)]
    data_key = _key([case.form, case.axes, case.spacing, case.units], case.data, *region)
    rest: list[Any] = [
        data_key,
        case.n_clusters,
        [t.names for t in case.truths],
        [s.key for s in sources],
    ]
    if case.clusters_by_truth:
        rest.append(True)
    tiles = [tile_counts(truth.codes) for truth in case.truths]
    return replace(
        CaseInfo.of(case),
        sources=sources,
        data_key=data_key,
        key=_key(rest, *(truth.codes for truth in case.truths)),
        tiles=tuple(np.hstack(tiles).ravel().tolist()) if tiles else (),
    )


def entry_name(info: CaseInfo) -> str:
    return f"case-{info.key}.zip"


def to_entry(case: Case) -> Entry:
    """Without the sources, which have their own entries, and the placement, kept in its info."""
    arrays = {"data": case.data}
    if case.truths:
        arrays["truths"] = np.stack([truth.codes for truth in case.truths])
    if case.roi is not None:
        arrays["roi"] = case.roi
    classes = [truth.names for truth in case.truths]
    grid = {"axes": case.axes, "spacing": case.spacing, "units": case.units}
    clusters = {"clusters": case.n_clusters, "clusters_by_truth": case.clusters_by_truth}
    return Entry(arrays, {"form": case.form, "classes": classes} | clusters | grid)


def from_entry(entry: Entry) -> Case:
    arrays, attributes = entry.arrays, entry.attributes
    truths = map(Truth, arrays.get("truths", ()), map(tuple, attributes["classes"]))
    spacing, units = attributes["spacing"], attributes["units"]
    return Case(
        attributes["form"],
        arrays["data"],
        tuple(truths),
        attributes["clusters"],
        axes=attributes["axes"],
        spacing=spacing and tuple(spacing),
        roi=arrays.get("roi"),
        units=units and Units(tuple(units[0]), tuple(units[1]), units[2]),
        clusters_by_truth=attributes.get("clusters_by_truth", False),
    )


def with_noise(clean: Case, noisy: Entry) -> Case:
    """The case with the data of its noisy entry. Rows that became outliers have no class."""
    truths = clean.truths
    if (unscored := noisy.arrays.get("unscored")) is not None:
        truths = tuple(Truth(np.where(unscored, IGNORED, codes), names) for codes, names in truths)
    return replace(clean, data=noisy.arrays["data"], truths=truths)

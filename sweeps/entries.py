"""Resolves the entries of a sweep's `algorithms`."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.ablation import Ablation
from fuzzsweep.sweeps.candidates import Algorithm
from fuzzsweep.sweeps.catalogue import Catalogue
from fuzzsweep.sweeps.masks import Masks
from fuzzsweep.sweeps.sweep import Sweep
from fuzzsweep.sweeps.variation import matching


def algorithms_of(sweep: Sweep, folder: Path, catalogue: Catalogue) -> list[Algorithm]:
    """One algorithm for each entry, in the sweep's order."""
    by_label: dict[str, Algorithm] = {}
    for position, entry in enumerate(sweep.algorithms):
        with at("algorithms", position):
            if entry.masks:
                algorithm: Algorithm = Masks(
                    entry, folder, catalogue, sees_all=not sweep.variation.cases
                )
            else:
                algorithm = Algorithm(entry, folder)
            if not entry.follows_reference:
                algorithm.check_early()
            if algorithm.label in by_label:
                raise ValueError(f"{algorithm.label!r} is listed twice: give one a label.")
            by_label[algorithm.label] = algorithm
    if sweep.reference is None:
        return list(by_label.values())
    if sweep.reference not in by_label:
        raise SettingError(unknown("algorithm", sweep.reference, by_label), "reference")
    reference = by_label[sweep.reference]
    return [
        Ablation(each.entry, folder, reference)
        if each.entry.follows_reference and each is not reference
        else each
        for each in by_label.values()
    ]


def narrowed(algorithms: list[Algorithm], patterns: Sequence[str]) -> list[Algorithm]:
    """Those whose labels match a pattern. An ablation brings the reference that it follows."""
    is_named = matching(patterns, [[each.label] for each in algorithms], "algorithm")
    named = list(compress(algorithms, is_named))
    named += [each.reference for each in named if isinstance(each, Ablation)]
    return [each for each in algorithms if each in named]

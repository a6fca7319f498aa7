"""Adds what a merged run's selection needs and no part's did: label maps and costly metrics."""

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from fuzzsweep.algorithms.scoring.contingency import Coded, encode, renumbered
from fuzzsweep.algorithms.scoring.metrics import MAP_METRICS
from fuzzsweep.algorithms.scoring.overlay import Overlay
from fuzzsweep.datasets.store import Unreadable
from fuzzsweep.pipeline.results.journal import JournalWriter, Record
from fuzzsweep.pipeline.results.label_maps import LabelMaps, Packer
from fuzzsweep.pipeline.results.refit import checked_refit, refit
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.rows import Positions, Rows
from fuzzsweep.sweeps.measures import Measure, is_current, true_maps


def _by_scene(rows: Rows, wanted: Positions) -> dict[int, list[int]]:
    """One row for each distinct fit."""
    found = defaultdict(list)
    for row in {rows.key_of(row): row for row in wanted.tolist()}.values():
        found[int(rows.scene[row])].append(row)
    return found


def _addition(rows: Rows, wanted: list[int]) -> Record:
    """A record that is to add something to these fits of one scene."""
    scenes, candidates, seeds = zip(*map(rows.key_of, wanted), strict=True)
    classes = list(rows.case_of(wanted[0]).classes)
    return Record(scene=scenes[0], classes=classes, candidate=[*candidates], seed=[*seeds])


def _pack_again(rows: Rows, row: int, packer: Packer) -> int:
    """The start of the fit's label map in the pack, or -1 if the fit cannot be repeated."""
    try:
        case, first = checked_refit(rows, row)
    except ValueError:
        return -1
    counts, starts = rows.case_of(row).cluster_counts[1:], []
    for fitted in (first, *(refit(rows, row, replace(case, n_clusters=n)) for n in counts)):
        assert fitted is not None
        labels = Coded(renumbered(encode(fitted.labels).codes), np.unique(fitted.labels))
        starts.append(packer.add(case, labels, fitted.labels.dtype))
    packer.add_history(starts[0], first.attribute("objective_history_"))
    return starts[0]


def _add_maps(results: Results, journal: JournalWriter) -> None:
    """Those of the fits that the report shows."""
    rows, maps = results.rows, LabelMaps(results.folder)
    shown = np.array(list(results.choices.medians.values()), np.intp)
    for wanted in _by_scene(rows, shown[~rows.has_map[shown]]).values():
        packer, record = Packer(), _addition(rows, wanted)
        record.starts = [_pack_again(rows, row, packer) for row in wanted]
        if packer.size:
            record.labels = packer.name
            maps.write(packer.name, packer.to_zip())
            journal.append([record])


def _scored(results: Results, measure: Measure, scene: int, wanted: list[int]) -> Record:
    case, record = results.prepared(scene).case, _addition(results.rows, wanted)
    values = record.values[measure.key] = [np.nan] * len(wanted)
    if not case.truths:
        return record
    truths = true_maps(case)
    for position, row in enumerate(wanted):
        labels = renumbered(encode(case.gather(results.label_map(row))).codes)
        overlay = Overlay(case.grid.scatter(labels), truths)
        values[position], details = MAP_METRICS[measure.name].of(overlay)
        if details:
            record.details.setdefault(measure.key, {})[position] = list(details)
    return record


def _add_scores(results: Results, measure: Measure, journal: JournalWriter) -> None:
    """Those of the fits that the tables rest on."""
    rows, tabled = results.rows, results.choices.tabled
    for scene, wanted in _by_scene(rows, tabled[rows.lacks(measure.name)[tabled]]).items():
        with suppress(Unreadable, ValueError):  # the run then stays partial, and says so
            journal.append([_scored(results, measure, scene, wanted)])


def complete(results: Results) -> None:
    """What needs the user's code is left to `run`. The caller holds the lock."""
    with closing(JournalWriter(results.folder)) as journal:
        if results.manifest.sweep["label_maps"] != "none":
            _add_maps(results, journal)
        for measure in results.manifest.metrics:
            if measure.is_deferred and measure.on_maps and is_current(measure):
                _add_scores(results, measure, journal)

"""What the selected fits say beyond their scores: by class, and about each other."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.agreement import agreement
from fuzzsweep.algorithms.scoring.metrics import PER_CLASS
from fuzzsweep.algorithms.scoring.tables import Tables
from fuzzsweep.pipeline.results.choices import Choices
from fuzzsweep.pipeline.results.journal import read_journal
from fuzzsweep.pipeline.results.rows import SCENE, Positions, Rows
from fuzzsweep.sweeps.units import unit_weights, units_of


def _from_tables(rows: Rows, metric: str, fits: Positions) -> list[Any]:
    """Each fit's value for each class, if it has a single truth."""
    wanted, scores, start = set(rows.outcome[fits].tolist()), {}, 0
    for record in read_journal(rows.folder):
        here = range(start, start + len(record.seed))
        if len(record.classes) == 1 and not wanted.isdisjoint(here):
            for positions, counts in record.tables():
                for outcome, table in zip((start + positions).tolist(), counts, strict=True):
                    if outcome in wanted:
                        values = PER_CLASS[metric](Tables([table]))[0]
                        is_scored = table.any(axis=0)  # outliers may have replaced a small class
                        scores[outcome] = np.where(is_scored, values, np.nan).tolist()
        start = here.stop
    return [scores.get(outcome) for outcome in rows.outcome[fits].tolist()]


def class_scores(rows: Rows, choices: Choices, metric: str) -> pd.DataFrame:
    """A row for each class of each selected fit, of the choices in which no trial failed."""
    manifest, trials = rows.manifest, choices.trials
    has_gap = (rows.failed | rows.skipped | rows.lacks(metric))[trials].any(axis=1)
    fits = trials[~np.isin(choices.places, choices.places[has_gap])].ravel()
    fits = fits[rows.ok[fits]]
    scores = _from_tables(rows, metric, fits) if metric in PER_CLASS else rows.details(metric, fits)
    records = []
    for row, values in zip(fits, scores, strict=True):
        scene = manifest.scenes[rows.scene[row]]
        where = [getattr(scene, name) for name in SCENE]
        label = manifest.algorithms[rows.algorithm[row]].label
        by_class = zip(manifest.facts[scene.recipe].class_names, values or (), strict=False)
        records += [(*where, name, label, value) for name, value in by_class]
    return pd.DataFrame(records, columns=[*SCENE, "class", "algorithm", "value"])


def unmatched_classes(rows: Rows, choices: Choices, metric: str) -> NDArray[np.intp]:
    """For each algorithm, how many classes its selected fits left at an infinite distance."""
    fits = choices.trials.ravel()
    counts = [(each or []).count(np.inf) for each in rows.details(metric, fits)]
    return np.bincount(rows.algorithm[fits], counts, len(rows.manifest.algorithms)).astype(np.intp)


def agreements(rows: Rows, choices: Choices) -> NDArray[np.float64]:
    """(algorithms, algorithms): the mean agreement of their shown fits' label samples."""
    manifest, cells = rows.manifest, choices.shown
    label_samples = rows.label_samples(np.array(list(cells.values()), np.intp))
    shown = dict(zip(cells, label_samples, strict=True))
    samples = np.array([manifest.facts[each.recipe].n_samples for each in manifest.scenes])
    units = np.array(units_of(manifest.scene_infos))
    means = np.full((len(manifest.algorithms),) * 2, np.nan)
    for a, b in itertools.combinations_with_replacement(range(len(means)), 2):
        if scenes := [s for s, algorithm in cells if algorithm == a and (s, b) in shown]:
            first, second = (np.array([shown[s, each] for s in scenes]) for each in (a, b))
            scores = agreement(first, second, samples[scenes] if manifest.statistics > 1 else None)
            means[a, b] = means[b, a] = np.average(scores, weights=unit_weights(units[scenes]))
    return means

"""ODS and OIS (Arbeláez et al. 2011): the best that a grid can do, given the true labels.

A candidate of the grid is a scale. Scores are handled as terms, which add up over cases: boundary
F's four counts, or else a score times its weight, and that weight.
"""

import json
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.boundaries import COUNTS, at_best_scale, f_measure
from fuzzsweep.algorithms.scoring.metrics import METRICS
from fuzzsweep.algorithms.scoring.tables import Scores
from fuzzsweep.pipeline.results.rows import Positions, Rows
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.units import unit_weights, units_of

HOW_TO_SCORE_ALL = "List it as {{name: {}, fits: all}}, and `run` the sweep again."

# From terms (scenes, scales, terms), the scenes' weights and whether the scales are in order, the
# terms (scenes, terms) at the chosen scales.
Choice: TypeAlias = Callable[["Pooling", Scores, Scores, bool], Scores]


class Pooling:
    """How one measure's scores of several cases become one number."""

    def __init__(self, rows: Rows, measure: Measure) -> None:
        self._rows, self.measure = rows, measure
        self.is_counted = measure.on_maps and measure.name == "boundary_f"
        self.is_by_size = measure.origin == "table" and METRICS[measure.name].pooled
        self.is_pooled = self.is_counted or self.is_by_size  # and so not the mean of the scores

    def sizes(self) -> Scores:
        """What each scene weighs beside the weight of its unit."""
        manifest = self._rows.manifest
        facts = (manifest.facts[scene.recipe] for scene in manifest.scenes)
        return np.array([f.n_samples * len(f.classes) if self.is_by_size else 1.0 for f in facts])

    def terms(self, first: Positions) -> Scores:
        """(*first.shape, terms): the means over the trials that begin at these rows."""
        rows, name = self._rows, self.measure.name
        trials = first[..., None] + np.arange(rows.manifest.trials)
        if self.is_counted:
            counts = [each or [np.nan] * len(COUNTS) for each in rows.details(name, trials.ravel())]
            terms = np.reshape(counts, (*trials.shape, len(COUNTS)))
        else:
            values, sizes = rows.values(name)[trials], self.sizes()[rows.scene[trials]]
            terms = np.stack([values * sizes, sizes], axis=-1)
        is_finished = ~rows.pending[trials][..., None]
        count = is_finished.sum(axis=-2)
        total = np.where(is_finished, terms, 0).sum(axis=-2)
        return np.asarray(total / np.where(count, count, np.nan))

    def over_draws(self, scenes: Positions, algorithm: int) -> tuple[Scores, bool]:
        """The terms (scenes, scales, terms), as means over each scene's finished draws.

        The second result says whether the scales are in the order of one number.
        """
        draws = [self._rows.draws[scene] for scene in scenes.tolist()]
        first, is_ordered = scales_of(self._rows, np.concatenate(draws), algorithm)
        starts = np.cumsum([0, *map(len, draws[:-1])])
        trials = first[..., None] + np.arange(self._rows.manifest.trials)
        is_begun = ~self._rows.pending[trials].all(axis=-1, keepdims=True)
        total = np.add.reduceat(np.where(is_begun, self.terms(first), 0), starts)
        count = np.add.reduceat(is_begun, starts, dtype=float)
        return total / np.where(count, count, np.nan), is_ordered

    def score(self, terms: Scores) -> Scores:
        return f_measure(terms) if self.is_counted else terms[..., 0] / terms[..., 1]

    def best(self, terms: Scores) -> NDArray[np.intp]:
        """Along the scales, the first of the best; one without a score only if all are."""
        scores = self.measure.sign * self.score(terms)
        return np.asarray(np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1))


def dataset_scale(pooling: Pooling, terms: Scores, weights: Scores, is_ordered: bool) -> Scores:
    """One scale for all of the scenes. The benchmark seeks boundary F's between scales too."""
    if pooling.is_counted and is_ordered and np.isfinite(terms).all(axis=(0, 2)).any():
        return at_best_scale(terms, weights)
    return terms[:, pooling.best(np.tensordot(weights, terms, 1))]


def image_scale(pooling: Pooling, terms: Scores, weights: Scores, is_ordered: bool) -> Scores:
    """Each scene's own best scale."""
    return terms[np.arange(len(terms)), pooling.best(terms)]


def scales_of(rows: Rows, scenes: Positions, algorithm: int) -> tuple[Positions, bool]:
    """The first row (scenes, scales) of each candidate, on scenes of one dataset.

    If the candidates differ in one number, they are in its order, and the second result is True.
    """
    cells = [rows.cells[scene, algorithm] for scene in scenes.tolist()]
    first = np.array([np.arange(cell.start, cell.stop, rows.manifest.trials) for cell in cells])
    points = [json.loads(each.params) for each in rows.candidates_in(cells[0])]
    settings = ([point.get(name) for point in points] for name in set().union(*points))
    varied = [values for values in settings if values.count(values[0]) < len(values)]
    if len(varied) == 1 and all(type(value) in (int, float) for value in varied[0]):
        return first[:, np.argsort(varied[0], kind="stable")], True
    return first, False


def has_all_scales(rows: Rows, metric: str) -> bool:
    """Whether the metric is computed for every fit that ODS and OIS compare."""
    return not (rows.lacks(metric) & np.isin(rows.algorithm, rows.manifest.enumerated)).any()


def at_scales(rows: Rows, choice: Choice, measure: Measure, scenes: pd.DataFrame) -> Scores:
    """Each algorithm's score on the scenes that have a truth. Their index is their position."""
    manifest, pooling, infos = rows.manifest, Pooling(rows, measure), rows.manifest.scene_infos
    if not has_all_scales(rows, measure.name):
        raise ValueError(
            f"ODS and OIS need {measure.name} for every fit of a grid, and it was "
            f"computed for the selected ones. {HOW_TO_SCORE_ALL.format(measure.name)}"
        )
    if not manifest.has_truth:
        raise ValueError("ODS and OIS are chosen with the true labels, and this run has none.")
    scores = np.full(len(manifest.algorithms), np.nan)
    scenes = scenes[np.array([each.labelled for each in infos])[scenes.index]]
    if scenes.empty:
        return scores
    weights = unit_weights(np.array(units_of(infos))[scenes.index])
    groups = scenes.groupby(["dataset", "noise", "level"]).indices.values()
    for algorithm in manifest.enumerated:
        sums = []
        for group in groups:
            terms, is_ordered = pooling.over_draws(scenes.index.to_numpy()[group], algorithm)
            chosen = choice(pooling, terms, weights[group], is_ordered)
            sums.append(weights[group] @ chosen)
        scores[algorithm] = pooling.score(np.sum(sums, axis=0))
    return scores

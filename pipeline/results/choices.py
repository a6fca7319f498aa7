"""Applies a selection to a run: which candidate stands for each algorithm on each scene."""

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.pipeline.results.rows import Rows
from fuzzsweep.sweeps.selection import Split, winner

Choices = dict[tuple[int, int], int]  # (scene, algorithm): the first row of the chosen candidate


def _scores(rows: Rows, split: Split, scene: int, algorithm: int) -> NDArray[np.float64]:
    """Each candidate's mean over its finished trials of every draw; NaN if one failed."""
    manifest = rows.manifest
    measure = split.measure(manifest.metrics, manifest.index)
    cells = (rows.cells[draw, algorithm] for draw in rows.draws[scene])
    fits = np.hstack([np.arange(c.start, c.stop).reshape(-1, manifest.trials) for c in cells])
    finished = ~rows.pending[fits]
    values = np.where(finished, rows.values(measure.name, eligible=True)[fits], 0)
    count = finished.sum(axis=1)
    return np.asarray(measure.sign * values.sum(axis=1) / np.where(count, count, np.nan))


def _of_grid(rows: Rows, algorithm: int, splits: list[Split]) -> Choices:
    trials, choices = rows.manifest.trials, {}
    scores: dict[int, NDArray[np.float64]] = {}
    for split in splits:
        for scene in set(split.train) - scores.keys():
            scores[scene] = _scores(rows, split, scene, algorithm)
        on_train = np.column_stack([scores[scene] for scene in split.train])
        on_train *= split.weights or 1
        for scene in split.test:
            # Whether a candidate can run on the target is known without its truth.
            best = winner(on_train, rows.skipped[rows.cells[scene, algorithm]][::trials])
            for draw in rows.draws[scene]:
                choices[draw, algorithm] = rows.cells[draw, algorithm].start + trials * best
    return choices


def _of_ablation(rows: Rows, algorithm: int, choices: Choices) -> Choices:
    """The candidates that vary the reference's choices. Its own scores play no part."""
    manifest, own = rows.manifest, Choices()
    reference = [each.label for each in manifest.algorithms].index(str(manifest.reference))
    for (scene, chooser), row in choices.items():
        if chooser == reference:
            cell = rows.cells[scene, algorithm]
            chosen = (row - rows.cells[scene, reference].start) // manifest.trials
            # After a search there is one candidate: that of the search's best point.
            varies = [chosen in each.follows for each in rows.candidates_in(cell)]
            own[scene, algorithm] = cell.start + manifest.trials * int(np.argmax(varies))
    return own


def choose(rows: Rows, splits: list[Split]) -> Choices:
    """Grids follow `splits`. A search has had its own, and chooses nothing until it has ended.

    All draws of a noise get the same candidate.
    """
    manifest, choices = rows.manifest, Choices()
    for algorithm, record in enumerate(manifest.algorithms):
        if record.search is not None or record.follows:
            continue
        if algorithm in rows.tuned:
            choices |= _of_grid(rows, algorithm, splits)
        else:
            choices |= {key: cell.start for key, cell in rows.cells.items() if key[1] == algorithm}
    for study in manifest.studies:
        test = study.split.test if study.best is not None else ()
        for scene in (draw for first in test for draw in rows.draws[first]):
            cell = rows.cells[scene, study.algorithm]
            matches = [
                (each.params == study.best, each.digest == study.best_digest)
                for each in rows.candidates_in(cell)
            ]
            position = matches.index(max(matches))
            choices[scene, study.algorithm] = cell.start + position * manifest.trials
    for algorithm, record in enumerate(manifest.algorithms):
        if record.follows:
            choices |= _of_ablation(rows, algorithm, choices)
    return dict(sorted(choices.items()))

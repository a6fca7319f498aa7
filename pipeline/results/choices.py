"""Applies a selection to a run: which candidate stands for each algorithm on each scene."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.pipeline.results.rows import Positions, Rows
from fuzzsweep.sweeps.selection import Split, splits_of, winner
from fuzzsweep.sweeps.sweep import Selection

ByCell = dict[tuple[int, int], int]  # (scene, algorithm): the first row of the chosen candidate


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


def _of_grid(rows: Rows, algorithm: int, splits: list[Split]) -> ByCell:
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


def _of_ablation(rows: Rows, algorithm: int, choices: ByCell) -> ByCell:
    """The candidates that vary the reference's choices. Its own scores play no part."""
    manifest, own = rows.manifest, ByCell()
    reference = [each.label for each in manifest.algorithms].index(str(manifest.reference))
    for (scene, chooser), row in choices.items():
        if chooser == reference:
            cell = rows.cells[scene, algorithm]
            chosen = (row - rows.cells[scene, reference].start) // manifest.trials
            # After a search there is one candidate: that of the search's best point.
            varies = [chosen in each.follows for each in rows.candidates_in(cell)]
            own[scene, algorithm] = cell.start + manifest.trials * int(np.argmax(varies))
    return own


def _choose(rows: Rows, splits: list[Split]) -> ByCell:
    """Grids follow `splits`. A search has had its own, and chooses nothing until it has ended.

    All draws of a noise get the same candidate.
    """
    manifest, choices = rows.manifest, ByCell()
    grids = manifest.grids
    for algorithm in manifest.enumerated:
        if algorithm in grids:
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


class Choices:
    """What one selection keeps of a run's fits. `select` applies to the grids."""

    def __init__(self, rows: Rows, select: Selection | None) -> None:
        self._rows, self.select, manifest = rows, select, rows.manifest
        self._all = {select: self}  # shared by the selections of these rows
        self.splits = splits_of(manifest.scene_infos, select, manifest.folds)
        if manifest.statistics == 1:
            self.splits = [split._replace(weights=()) for split in self.splits]

    def under(self, select: Selection | None) -> "Choices":
        """The choices of another selection among the same fits."""
        if select not in self._all:
            self._all[select] = Choices(self._rows, select)
            self._all[select]._all = self._all
        return self._all[select]

    @cached_property
    def first(self) -> ByCell:
        """By scene and algorithm, the row of the chosen candidate's first trial."""
        return _choose(self._rows, self.splits)

    @cached_property
    def trials(self) -> Positions:
        """The rows (choices, trials), in the order of `first`."""
        first = np.array(list(self.first.values()), np.intp)
        return np.asarray(first[:, None] + np.arange(self._rows.manifest.trials))

    @cached_property
    def places(self) -> Positions:
        """For each choice, its place in a flattened table. The draws of a noise share one."""
        rows, first = self._rows, self.trials[:, 0]
        scene = np.take(rows.manifest.first_draws, rows.scene[first])
        return np.asarray(scene * len(rows.manifest.algorithms) + rows.algorithm[first])

    @cached_property
    def is_distinct(self) -> NDArray[np.bool_]:
        """(choices, trials): false where a trial repeats the first, for lack of randomness."""
        seeds = self._rows.seed[self.trials]
        return np.asarray((seeds != seeds[:, :1]) | (np.arange(seeds.shape[1]) == 0))

    @cached_property
    def shown(self) -> ByCell:
        """The `medians` of the first draws, which pictures show."""
        return {cell: row for cell, row in self.medians.items() if cell[0] < len(self._rows.draws)}

    @cached_property
    def medians(self) -> ByCell:
        """For each choice that has a finished fit, the row of its median trial."""
        rows, trials = self._rows, self.trials
        scores = np.nan_to_num(rows.values(rows.manifest.measure().name)[trials])
        order = np.argsort(np.where(rows.ok[trials], scores, np.nan), axis=1, kind="stable")
        fitted = rows.ok[trials].sum(axis=1)
        middle = order[np.arange(len(trials)), (fitted - 1) // 2]
        shown = zip(self.first, (trials[:, 0] + middle).tolist(), fitted, strict=True)
        return {cell: row for cell, row, count in shown if count}

    @cached_property
    def tabled(self) -> Positions:
        """The fits that a report's tables rest on: the selected, the honest and the oracle's."""
        manifest = self._rows.manifest
        kinds: set[Selection | None] = {manifest.select}
        if manifest.grids and manifest.has_truth:
            kinds |= {None if manifest.select == "oracle" else manifest.select, "oracle"}
        return np.unique(np.concatenate([self.under(each).trials.ravel() for each in kinds]))

    @cached_property
    def kinds(self) -> set[Selection]:
        """The kinds of selection that chose anything."""
        manifest = self._rows.manifest
        splits = [study.split for study in manifest.studies]
        return {each.selection for each in splits + (self.splits if manifest.grids else [])}

    def describe(self, kinds: set[Selection]) -> str:
        texts = {
            "oracle": "oracle: chosen with the true labels that they are scored on",
            "held-out": "held-out: chosen on other cases",
            "label-free": f"label-free: chosen by {self._rows.manifest.index.name}",
        }
        return "; ".join(text for kind, text in texts.items() if kind in kinds)

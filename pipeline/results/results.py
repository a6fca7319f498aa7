"""`Results`: a run's fits, and the tables and rankings that follow from them."""

import copy
import itertools
import warnings
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.consensus import agreement
from fuzzsweep.algorithms.metrics import METRICS, PER_CLASS, Tables
from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.pipeline.results.choices import Choices, choose
from fuzzsweep.pipeline.results.folder import CASES
from fuzzsweep.pipeline.results.journal import read_journal
from fuzzsweep.pipeline.results.label_maps import map_name, read_map
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.ranking import Comparable, comparable, topsis
from fuzzsweep.pipeline.results.rows import Positions, Rows
from fuzzsweep.sweeps.adaptive import as_study
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.selection import contests_of
from fuzzsweep.sweeps.sweep import Selection

if TYPE_CHECKING:
    import optuna

    from fuzzsweep.datasets.store import Prepared

Statistic = Literal["mean", "std", "best-five"]
SCENE = ["dataset", "case", "noise", "level"]
SECONDS = Measure("seconds", "Seconds", "worker", lower_is_better=True)


class Results:
    """A run as it stood when it was opened. Opening one executes none of its code."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.manifest = Manifest.read(Path(folder))
        self.rows = Rows(self.folder, self.manifest)
        self.computed = 0  # by the call of `run` that returned this
        self._select(self.manifest.select)

    def _select(self, select: Selection | None) -> None:
        self.contests = contests_of(self.manifest.contestants, select, self.manifest.folds)

    def reselected(self, select: Selection | None) -> "Results":
        """The same fits with the grids under another selection; None is the honest default."""
        other = copy.copy(self)
        for name in ("choices", "selected", "chosen", "shown_rows"):
            vars(other).pop(name, None)
        other._select(select)
        return other

    @property
    def counts(self) -> dict[str, int]:
        rows = self.rows
        ok, failed, skipped = (int(each.sum()) for each in (rows.ok, rows.failed, rows.skipped))
        reused = ok - self.computed
        return {"computed": self.computed, "reused": reused, "failed": failed, "skipped": skipped}

    @property
    def partial(self) -> bool:
        """Whether any fit or search is still to be finished."""
        return bool(self.rows.pending.any()) or any(s.best is None for s in self.manifest.studies)

    @property
    def has_truth(self) -> bool:
        return any(facts.classes for facts in self.manifest.facts.values())

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row for each fit that is ok, failed or skipped; `note` says why, if it is not ok."""
        return self.rows.frame(np.flatnonzero(~self.rows.pending))

    @cached_property
    def choices(self) -> Choices:
        return choose(self.rows, self.contests)

    def _chosen_rows(self) -> Positions:
        """(choices, trials)."""
        first = np.array(list(self.choices.values()), np.intp)
        return np.asarray(first[:, None] + np.arange(self.manifest.trials))

    @cached_property
    def selected(self) -> pd.DataFrame:
        """The rows of `fits` that the selection keeps."""
        rows = self._chosen_rows().ravel()
        return self.rows.frame(rows[~self.rows.pending[rows]])

    @property
    def selection(self) -> str:
        """How parameters were chosen, in words; empty if there was no choice."""
        texts = {
            "oracle": "oracle: chosen with the true labels that they are scored on",
            "held-out": "held-out: chosen on other cases",
            "label-free": f"label-free: chosen by {self.manifest.index.name}",
        }
        searched = {study.algorithm for study in self.manifest.studies}
        contests = [study.contest for study in self.manifest.studies]
        contests += self.contests if self.rows.tuned - searched else []
        return "; ".join(t for how, t in texts.items() if any(c.selection == how for c in contests))

    @cached_property
    def scenes(self) -> pd.MultiIndex:
        rows = [(s.dataset, s.case, s.noise, s.level) for s in self.manifest.scenes]
        return pd.MultiIndex.from_tuples(rows, names=SCENE)

    @cached_property
    def algorithms(self) -> pd.Index:
        return pd.Index([each.label for each in self.manifest.algorithms], name="algorithm")

    def _by_cell(self, values: Any, dtype: type) -> pd.DataFrame:
        cells: NDArray[Any] = np.full((len(self.scenes), len(self.algorithms)), np.nan, dtype)
        cells[tuple(np.array(list(self.choices), np.intp).reshape(-1, 2).T)] = values
        table = pd.DataFrame(cells, self.scenes, self.algorithms)
        table.attrs["selection"] = self.selection
        return table

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """The `params` that the selection picked, laid out like `table`."""
        listed = (self.rows.listed[self.rows.candidate[row]] for row in self.choices.values())
        return self._by_cell([each.params for each in listed], object)

    def measure(self, metric: str | None = None) -> Measure:
        """By default the sweep's first metric."""
        known = {each.name: each for each in (*self.manifest.metrics, SECONDS)}
        if metric is not None and metric not in known:
            raise ValueError(
                f"{unknown('metric of this run', metric, known)} "
                "A metric added to the sweep is there after the next `run`."
            )
        return known[metric] if metric else self.manifest.metrics[0]

    def table(self, metric: str | None = None, statistic: Statistic = "mean") -> pd.DataFrame:
        """Over the selected trials, by dataset, case, noise and level, with a column per algorithm.

        A cell with a failed or skipped trial is NaN. `best-five` is the mean of the five best
        trials, and so is chosen with the true labels.
        """
        measure, rows = self.measure(metric), self._chosen_rows()
        values = pd.DataFrame(self.rows.values(measure.name)[rows])
        if statistic == "best-five":
            values = pd.DataFrame(-measure.sign * np.sort(-measure.sign * values, axis=1)[:, :5])
        elif statistic not in ("mean", "std"):
            raise ValueError(unknown("statistic", statistic, ["mean", "std", "best-five"]))
        cells = values.std(axis="columns") if statistic == "std" else values.mean(axis="columns")
        return self._by_cell(cells.mask(self.rows.failed[rows].any(axis=1)), float)

    def summary(self, metric: str | None = None, digits: int = 4) -> pd.DataFrame:
        """`table` as text: mean ± standard deviation."""
        mean, std = self.table(metric), self.table(metric, "std")
        number = f"{{:.{digits}f}}".format
        spread = (" ± " + std.map(number)).where(std.notna(), "")
        text = (mean.map(number) + spread).where(mean.notna(), "")
        text.attrs = mean.attrs
        return text

    def overall(self, metric: str | None = None, table: pd.DataFrame | None = None) -> pd.Series:
        """Each algorithm's mean over the rows of `table`; covering is pooled as on BSDS."""
        name = self.measure(metric).name
        table = self.table(name) if table is None else table
        if name not in METRICS or not METRICS[name].pooled:
            return table.mean()
        facts = (self.manifest.facts[scene.recipe] for scene in self.manifest.scenes)
        weights = pd.Series([f.n_samples * len(f.classes) for f in facts], self.scenes)[table.index]
        return (
            table.mul(weights, axis="index").sum() / table.notna().mul(weights, axis="index").sum()
        )

    def comparable(self, metric: str | None = None) -> list[Comparable]:
        """The parts of `table` that can be ranked, without ablations."""
        measure = self.measure(metric)
        if not self.has_truth and measure is not SECONDS:
            raise ValueError(
                "This run has no truth, so it names no winner: indices mislead across methods."
            )
        ablations = [each.label for each in self.manifest.algorithms if each.ablation]
        return comparable(self.table(metric).drop(columns=ablations))

    def rank(self, metric: str | None = None, normalize: str = "none") -> pd.Series:
        """TOPSIS closeness with the cases as criteria, best first.

        If an algorithm lacks some cases, this ranks on those that all have, and warns.
        """
        parts = self.comparable(metric)
        if not parts:
            raise ValueError(
                "There is nothing to rank: no algorithm has results for the same cases."
            )
        table, caveat = parts[0]
        if caveat:
            warnings.warn(caveat, stacklevel=2)
        cost = table.index if self.measure(metric).lower_is_better else ()
        ranking = topsis(table.T, normalize, cost=cost)
        ranking.attrs = {"selection": self.selection, "caveat": caveat}
        return ranking

    def optimism(self, metric: str | None = None) -> pd.DataFrame:
        """For each grid: its mean under `oracle`, under honest selection, and their difference."""
        honest = self.reselected(None) if self.manifest.select == "oracle" else self
        means = {
            "oracle": self.reselected("oracle").overall(metric),
            "honest": honest.overall(metric),
        }
        table = pd.DataFrame(means).eval("optimism = oracle - honest")
        grids = [i for i in sorted(self.rows.tuned) if self.manifest.algorithms[i].search is None]
        table = table.iloc[grids].dropna()
        table.attrs = {"selection": honest.selection}
        return table

    def published(self, metric: str | None = None) -> pd.DataFrame:
        """The sweep's published values, laid out like `table`."""
        name, table = self.measure(metric).name, self.table(metric) * np.nan
        for each in self.manifest.published:
            if each.metric == name:
                for i, scene in enumerate(self.scenes):
                    if all(want in (None, has) for want, has in zip(each, scene, strict=False)):
                        table.iloc[i, self.algorithms.get_loc(each.algorithm)] = each.value
        return table

    def per_class(self, metric: Literal["dice", "iou"] = "dice") -> pd.DataFrame:
        """Like `table`, with a row for each class of the cases that have a single truth."""
        if f"{metric}_per_class" not in PER_CLASS:
            raise ValueError(unknown("per-class metric", metric, ["dice", "iou"]))
        rows = self._chosen_rows().ravel()
        rows = rows[self.rows.ok[rows]]
        wanted, scores, start = np.unique(self.rows.outcome[rows]), {}, 0
        for batch in read_journal(self.folder):
            here = wanted[(start <= wanted) & (wanted < start + len(batch.seed))]
            for outcome in here if len(batch.classes) == 1 else ():
                (counts,) = batch.tables(np.array([outcome - start]))
                scores[outcome] = PER_CLASS[f"{metric}_per_class"](Tables(counts))[0]
            start += len(batch.seed)
        records = [
            (*self.scenes[scene], name, self.algorithms[self.rows.algorithm[row]], value)
            for row, scene in zip(rows, self.rows.scene[rows], strict=True)
            for name, value in zip(
                self.manifest.facts[self.manifest.scenes[scene].recipe].class_names,
                scores.get(self.rows.outcome[row], ()),
                strict=False,
            )
        ]
        frame = pd.DataFrame(records, columns=[*SCENE, "class", "algorithm", "value"])
        return frame.pivot_table("value", [*SCENE, "class"], "algorithm", sort=False)

    @cached_property
    def shown_rows(self) -> Choices:
        """For each choice, the row of its median trial by the first metric."""
        rows = self._chosen_rows()
        values = np.where(
            self.rows.ok[rows], np.nan_to_num(self.rows.values(self.measure().name)[rows]), np.nan
        )
        fitted = self.rows.ok[rows].sum(axis=1)
        middle = np.argsort(values, axis=1, kind="stable")[np.arange(len(rows)), (fitted - 1) // 2]
        shown = zip(self.choices, (rows[:, 0] + middle).tolist(), fitted, strict=True)
        return {cell: row for cell, row, count in shown if count}

    def agreement(self) -> pd.DataFrame:
        """The mean NMI between each two algorithms' results, on a sample of each case's points."""
        table = pd.DataFrame(np.nan, self.algorithms, self.algorithms)
        shown, scenes = self.shown_rows, range(len(self.scenes))
        for a, b in itertools.combinations_with_replacement(range(len(self.algorithms)), 2):
            pairs = [
                (shown[s, a], shown[s, b]) for s in scenes if (s, a) in shown and (s, b) in shown
            ]
            if pairs:
                mean = agreement(*map(self.rows.glimpses, np.array(pairs).T)).mean()
                table.iloc[a, b] = table.iloc[b, a] = mean
        return table

    def key_of(self, row: int) -> tuple[str, str, int]:
        """A fit's name in the journal: the digests of its scene and candidate, and its seed."""
        rows = self.rows
        scene, candidate = self.manifest.scenes[rows.scene[row]], rows.listed[rows.candidate[row]]
        return scene.digest, candidate.digest, int(rows.seed[row])

    def label_map(self, row: int) -> NDArray[Any] | None:
        """The labels of the fit with this index in `fits`, or None if they were not kept."""
        return read_map(self.folder, map_name(*self.key_of(row)))

    def prepared(self, scene: int) -> "Prepared":
        """The noisy data, the clean image and the truths of the scene at this position."""
        from fuzzsweep.datasets.store import read_case  # zarr is slow to import

        store = self.manifest.store or str(self.folder / CASES)
        return read_case(store, self.manifest.scenes[scene].stored_as, features=False)

    @property
    def studies(self) -> dict[str, "optuna.Study"]:
        """Each Optuna study, by its algorithm and the first case that it chose for."""
        studies = {}
        for study in self.manifest.studies:
            record = self.manifest.algorithms[study.algorithm]
            dataset, case, noise, level = self.scenes[study.contest.targets[0]]
            measure = (
                self.manifest.index if study.contest.selection == "label-free" else self.measure()
            )
            if record.search:
                name = f"{record.label}: {dataset}/{case}, {noise} {level:g}"
                studies[name] = as_study(record.search, study.evaluations, measure.sign)
        return studies

    def __repr__(self) -> str:
        state = "partial, " if self.partial else ""
        return f"<Results of {self.manifest.name!r}: {state}{(~self.rows.pending).sum():,} fits>"


def load(folder: str | PathLike[str]) -> Results:
    """Open a run, finished or not."""
    return Results(folder)

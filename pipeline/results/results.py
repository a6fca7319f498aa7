"""The tables and rankings that follow from a run's fits."""

import itertools
import warnings
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.agreement import agreement
from fuzzsweep.algorithms.scoring.baselines import BASELINES
from fuzzsweep.algorithms.scoring.metrics import BY_CLASS, PER_CLASS
from fuzzsweep.algorithms.scoring.tables import Tables
from fuzzsweep.pipeline.results.baselines import baseline_scores
from fuzzsweep.pipeline.results.fits import SCENE, SECONDS, Fits
from fuzzsweep.pipeline.results.journal import read_journal
from fuzzsweep.pipeline.results.rows import Positions
from fuzzsweep.pipeline.results.scales import Choice, Pooling, dataset_scale, image_scale
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.ranking import Comparable, comparable
from fuzzsweep.sweeps.units import unit_weights

Statistic = Literal["mean", "std", "best-five"]
_REPEATS = ["", "draws", "trials", "draws and trials"]
_HOW_TO_SCORE_ALL = "List it as {{name: {}, fits: all}}, and `run` the sweep again."


class Results(Fits):
    """Tables have a row for each case and noise level, and a column for each algorithm."""

    @cached_property
    def _cells(self) -> Positions:
        """For each choice, its place in a flattened table. The draws of a noise share one."""
        scene, algorithm = np.array(list(self.choices), np.intp).reshape(-1, 2).T
        return np.asarray(
            np.take(self.manifest.first_draws, scene) * len(self.algorithms) + algorithm
        )

    def _by_cell(self, values: pd.Series) -> pd.DataFrame:
        """From values that are indexed by their `_cells`."""
        shape = len(self.scenes), len(self.algorithms)
        cells = values.reindex(range(shape[0] * shape[1])).to_numpy().reshape(shape)
        table = pd.DataFrame(cells, self.scenes, self.algorithms, copy=True)
        table.attrs["selection"] = self.selection
        return table

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """The `params` that the selection picked, laid out like `table`."""
        listed = (self.rows.listed[self.rows.candidate[row]] for row in self.choices.values())
        params = pd.Series([each.params for each in listed], dtype=object)
        return self._by_cell(params.groupby(self._cells).first())

    @cached_property
    def _is_distinct(self) -> NDArray[np.bool_]:
        """(choices, trials): false where a trial repeats the first, for lack of randomness."""
        seeds = self.rows.seed[self._chosen_rows()]
        return np.asarray((seeds != seeds[:, :1]) | (np.arange(self.manifest.trials) == 0))

    @cached_property
    def repeated(self) -> pd.DataFrame:
        """What each cell's spread is over: "draws", "trials", "draws and trials", or "" if none."""
        is_fitted = self._is_distinct & self.rows.ok[self._chosen_rows()]
        trials = pd.Series(is_fitted.sum(axis=1))
        kind = ((trials > 0).groupby(self._cells).sum() > 1) + 2 * (
            trials.groupby(self._cells).max() > 1
        )
        cells = self._by_cell(kind)
        return cells.map(lambda kind: "" if np.isnan(kind) else _REPEATS[int(kind)])

    def _trials(self, metric: str | None) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The scores (choices, trials), and for each choice whether it lacks one for good."""
        name, rows = self.measure(metric).name, self._chosen_rows()
        unscored = self.rows.lacks(name)[rows].any(axis=1)
        if unscored.any() and not self.partial:
            warnings.warn(
                f"{name} was not computed for {unscored.sum():,} of this selection's "
                f"choices. {_HOW_TO_SCORE_ALL.format(name)}",
                stacklevel=3,
            )
        has_gap = (self.rows.failed | self.rows.skipped)[rows].any(axis=1) | unscored
        return pd.DataFrame(self.rows.values(name)[rows]), has_gap

    def _spread(self, values: pd.DataFrame) -> pd.Series:
        """By cell. Among draws, a fit that is listed under every trial counts once."""
        with np.errstate(invalid="ignore"):  # an index can be infinite, and then has no spread
            alone = values.std(axis=1).groupby(self._cells).first()
        cells = np.broadcast_to(self._cells[:, None], values.shape)[self._is_distinct]
        drawn = pd.Series(values.to_numpy()[self._is_distinct]).groupby(cells).std()
        return drawn.where(pd.Series(self._cells).value_counts() > 1, alone)

    def table(self, metric: str | None = None, statistic: Statistic = "mean") -> pd.DataFrame:
        """Over the selected fits, by dataset, case, noise and level, with a column per algorithm.

        A cell takes in every trial of every draw, and is NaN if one failed or was skipped.
        `best-five` is the mean of each draw's five best trials, which the true labels choose.
        """
        sign, (values, has_gap) = self.measure(metric).sign, self._trials(metric)
        if statistic == "best-five":
            values = pd.DataFrame(-sign * np.sort(-sign * values, axis=1)[:, :5])
        elif statistic not in ("mean", "std"):
            raise ValueError(unknown("statistic", statistic, ["mean", "std", "best-five"]))
        if statistic == "std":
            cells = self._spread(values)
        else:
            cells = values.mean(axis=1).groupby(self._cells).mean()
        return self._by_cell(cells.mask(pd.Series(has_gap).groupby(self._cells).any()))

    def by_draw(self, metric: str | None = None) -> pd.DataFrame:
        """Like `table`, with a row for each draw: the mean over its trials.

        A case without random noise has the draw 0 alone.
        """
        values, has_gap = self._trials(metric)
        names = pd.MultiIndex.from_tuples(
            [s.name for s in self.manifest.scenes], names=[*SCENE, "draw"]
        )
        cells = np.full((len(names), len(self.algorithms)), np.nan)
        scene, algorithm = np.array(list(self.choices), np.intp).reshape(-1, 2).T
        cells[scene, algorithm] = values.mean(axis=1).mask(has_gap)
        return pd.DataFrame(cells, names, self.algorithms).iloc[np.concatenate(self.rows.draws)]

    def summary(self, metric: str | None = None, digits: int = 4) -> pd.DataFrame:
        """`table` as text: mean ± standard deviation, where anything was `repeated`."""
        mean, std, number = self.table(metric), self.table(metric, "std"), f"{{:.{digits}f}}".format
        spread = (" ± " + std.map(number)).where(std.notna() & (self.repeated != ""), "")
        text = (mean.map(number) + spread).where(mean.notna(), "")
        text.attrs = mean.attrs
        return text

    def pooling(self, metric: str | None = None) -> Pooling:
        return Pooling(self.rows, self.measure(metric))

    def is_pooled(self, metric: str) -> bool:
        """Whether `overall` is other than the `mean` of the cases' scores."""
        pooling = self.pooling(metric)
        return pooling.is_by_size or pooling.is_counted

    def mean(self, table: pd.DataFrame) -> pd.Series:
        """Each column's mean over some of the scenes: first within each unit, then over those."""
        return table.groupby(self.units[table.index].to_numpy()).mean().mean()

    def overall(self, metric: str | None = None, table: pd.DataFrame | None = None) -> pd.Series:
        """Each algorithm's `mean` over the rows of `table`; by default all that have a score.

        In that case an algorithm that lacks one has no mean. Covering and boundary F are pooled as
        in the Berkeley benchmark. Boundary F's counts are those of the selected fits, and `table`
        only says which cells to take.
        """
        name = self.measure(metric).name
        if table is None:
            table = self.table(name).dropna(how="all")
            return self.overall(name, table).where(table.notna().all())
        pooling = self.pooling(name)
        if pooling.is_counted:
            terms = pooling.terms(self._chosen_rows()[:, 0])
            by_cell = pd.DataFrame(terms).groupby(self._cells).mean()
            counts = (self._by_cell(each).reindex_like(table) for _, each in by_cell.items())
            means = np.column_stack([self.mean(each.where(table.notna())) for each in counts])
            return pd.Series(pooling.score(means), table.columns)
        if not pooling.is_by_size:
            return self.mean(table)
        sizes = pd.Series(pooling.sizes(), self.scenes)[table.index]
        counted = table.notna().mul(sizes, axis="index").where(table.notna())
        return self.mean(table * counted) / self.mean(counted)

    def _scaled(self) -> list[int]:
        """The algorithms that try the same candidates on every case, as a search does not."""
        records = enumerate(self.manifest.algorithms)
        return [i for i, each in records if each.search is None and not each.follows]

    def has_all_scales(self, metric: str | None = None) -> bool:
        """Whether the metric is computed for every fit that `ods` and `ois` compare."""
        is_compared = np.isin(self.rows.algorithm, self._scaled())
        return not (self.rows.lacks(self.measure(metric).name) & is_compared).any()

    def _at_scales(self, choice: Choice, metric: str | None, **where: Any) -> pd.Series:
        pooling = self.pooling(metric)
        if not self.has_all_scales(metric):
            raise ValueError(
                f"ODS and OIS need {pooling.measure.name} for every fit of a grid, and it was "
                f"computed for the selected ones. {_HOW_TO_SCORE_ALL.format(pooling.measure.name)}"
            )
        if not self.has_truth:
            raise ValueError("ODS and OIS are chosen with the true labels, and this run has none.")
        scenes = self._scenes_where(**where)
        scenes = scenes[np.array([s.labelled for s in self.manifest.scene_infos])[scenes.index]]
        weights = unit_weights(self.units.iloc[scenes.index]) if len(scenes) else np.empty(0)
        groups = scenes.groupby([name for name in SCENE if name != "case"]).indices.values()
        scores = pd.Series(np.nan, self.algorithms, name=pooling.measure.name)
        for algorithm in self._scaled() if len(scenes) else ():
            sums = []
            for group in groups:
                terms, is_ordered = pooling.over_draws(scenes.index.to_numpy()[group], algorithm)
                chosen = choice(pooling, terms, weights[group], is_ordered)
                sums.append(weights[group] @ chosen)
            scores.iloc[algorithm] = float(pooling.score(np.sum(sums, axis=0)))
        scores.attrs["selection"] = self._described({"oracle"})
        return scores

    def ods(
        self,
        metric: str | None = None,
        dataset: str | None = None,
        noise: str | None = None,
        level: float | None = None,
    ) -> pd.Series:
        """The score at the optimal dataset scale, which is chosen with the true labels.

        For each dataset and noise level, the one candidate of an algorithm's grid that is best by
        this metric serves all cases. They are then averaged, or pooled, as by `overall`. Where a
        grid varies one number, boundary F is also sought between its values, as in the benchmark.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.
        dataset, noise, level : optional
            Take only these cases, of all that have a truth.

        Returns
        -------
        Series by algorithm
            NaN for a search, for an ablation that follows its reference, and where no candidate
            has a score on every case.
        """
        return self._at_scales(dataset_scale, metric, dataset=dataset, noise=noise, level=level)

    def ois(
        self,
        metric: str | None = None,
        dataset: str | None = None,
        noise: str | None = None,
        level: float | None = None,
    ) -> pd.Series:
        """The score at the optimal image scale: as `ods`, with each case's own best candidate.

        Each metric chooses for itself, whereas `select: oracle` chooses by the first for all.
        """
        return self._at_scales(image_scale, metric, dataset=dataset, noise=noise, level=level)

    def index_means(self) -> pd.DataFrame:
        """Each algorithm's mean of each metric, over the cases that all have."""
        tables = {m.name: self.table(m.name) for m in self.manifest.metrics}
        means = {
            n: self.mean(t.dropna(axis="columns", how="all").dropna()) for n, t in tables.items()
        }
        return pd.DataFrame(means).reindex(self.algorithms)

    def rankable(self, metric: str | None = None) -> pd.DataFrame:
        """`table` without the ablations, if it may be ranked."""
        measure = self.measure(metric)
        if not self.has_truth and measure is not SECONDS:
            raise ValueError(
                "This run has no truth, so it names no winner: indices mislead across methods."
            )
        return self.table(metric).iloc[:, self.contending]

    def comparable(self, metric: str | None = None) -> list[Comparable]:
        """The parts of `rankable` that can be ranked fairly."""
        once = self.scenes.droplevel(["noise", "level"]).is_unique
        noun = "cases" if once else "combinations of case and noise"
        return comparable(self.rankable(metric), noun)

    def rank(self, metric: str | None = None, normalize: str = "none") -> pd.Series:
        """TOPSIS closeness with the cases as criteria and every unit counting once, best first.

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
        ranking = Comparison(table, self.units, self.measure(metric).sign).closeness(normalize)
        ranking.attrs = {"selection": self.selection, "caveat": caveat}
        return ranking

    @cached_property
    def honest(self) -> Self:
        """These results without `oracle` selection in the grids."""
        if self.select != "oracle":
            return self
        return self.reselected(None if self.manifest.select == "oracle" else self.manifest.select)

    @cached_property
    def _oracle(self) -> Self:
        return self if self.select == "oracle" else self.reselected("oracle")

    def optimism(self, metric: str | None = None) -> pd.DataFrame:
        """For each grid: its mean under `oracle`, under honest selection, and the oracle's gain.

        The gain is positive where the oracle looks better, also if lower is better. Both means are
        over the cases that have a score under both selections.
        """
        oracle, honest = self._oracle.table(metric), self.honest.table(metric)
        table = pd.DataFrame(
            {
                "oracle": self._oracle.overall(metric, oracle.where(honest.notna())),
                "honest": self.honest.overall(metric, honest.where(oracle.notna())),
            }
        )
        ends = self.measure(metric).sign * table
        table["optimism"] = ends["oracle"] - ends["honest"]
        table, kinds = table.iloc[self.grids].dropna(), {c.selection for c in self.honest.splits}
        table.attrs = {"selection": self._described(kinds), "selections": sorted(kinds)}
        return table

    def published(self, metric: str | None = None) -> pd.DataFrame:
        """The sweep's published values, laid out like `table`."""
        name, scenes = self.measure(metric).name, self.scenes.tolist()
        of_case = self.scenes.to_frame(index=False).groupby("case").indices
        values = np.full((len(scenes), len(self.algorithms)), np.nan)
        for each in self.manifest.published:
            for i in of_case.get(each.case, ()) if each.metric == name else ():
                if all(want in (None, has) for want, has in zip(each, scenes[i], strict=False)):
                    values[i, self.algorithms.get_loc(each.algorithm)] = each.value
        return pd.DataFrame(values, self.scenes, self.algorithms)

    @cached_property
    def _baselines(self) -> dict[str, NDArray[np.float64]]:
        names = [each.name for each in self.manifest.metrics if each.origin == "table"]
        return baseline_scores(self.manifest, names, self.prepared)

    def baselines(self, metric: str | None = None) -> pd.DataFrame:
        """Like `table`, for answers given without looking: one cluster, and a grid of tiles."""
        scores = self._baselines.get(self.measure(metric).name, np.nan)
        return pd.DataFrame(scores, self.scenes, BASELINES).dropna(axis="columns", how="all")

    def _from_tables(self, metric: str, rows: Positions) -> list[Any]:
        """Each fit's value for each class, if it has a single truth."""
        wanted, scores, start = set(self.rows.outcome[rows].tolist()), {}, 0
        for record in read_journal(self.folder):
            here = range(start, start + len(record.seed))
            if len(record.classes) == 1 and not wanted.isdisjoint(here):
                for positions, counts in record.tables():
                    for outcome, table in zip((start + positions).tolist(), counts, strict=True):
                        if outcome in wanted:
                            scores[outcome] = PER_CLASS[metric](Tables([table]))[0].tolist()
            start = here.stop
        return [scores.get(outcome) for outcome in self.rows.outcome[rows].tolist()]

    def unmatched_classes(self, metric: str) -> pd.Series:
        """For `hd95` or `assd`: how many classes the selected fits left without a cluster."""
        rows = self._chosen_rows().ravel()
        details = self.rows.details(self.measure(metric).name, rows)
        counts = [(each or []).count(np.inf) for each in details]
        totals = np.bincount(self.rows.algorithm[rows], counts, len(self.algorithms))
        return pd.Series(totals.astype(int), self.algorithms)

    def per_class(self, metric: str = "dice") -> pd.DataFrame:
        """Like `table`, with a row for each class of the cases that have a single truth.

        `dice`, `iou` and `aa` are there in any run; `hd95` and `assd` if the sweep lists them. A
        class that some trial leaves without a cluster has an infinite distance.
        """
        if metric not in BY_CLASS or not (metric in PER_CLASS or self.measure(metric).on_maps):
            raise ValueError(unknown("per-class metric", metric, BY_CLASS))
        rows = self._chosen_rows()
        has_gap = (self.rows.failed | self.rows.skipped | self.rows.lacks(metric))[rows].any(axis=1)
        rows = rows[~np.isin(self._cells, self._cells[has_gap])].ravel()
        rows = rows[self.rows.ok[rows]]
        scores = (self._from_tables if metric in PER_CLASS else self.rows.details)(metric, rows)
        scenes = np.take(self.manifest.first_draws, self.rows.scene[rows])
        records = [
            (*self.scenes[scene], name, self.algorithms[self.rows.algorithm[row]], value)
            for row, scene, values in zip(rows, scenes, scores, strict=True)
            for name, value in zip(
                self.manifest.facts[self.manifest.scenes[scene].recipe].class_names,
                values or (),
                strict=False,
            )
        ]
        frame = pd.DataFrame(records, columns=[*SCENE, "class", "algorithm", "value"])
        means = frame.pivot_table("value", [*SCENE, "class"], "algorithm", sort=False)
        return means.reindex(columns=self.algorithms)

    def agreement(self) -> pd.DataFrame:
        """The mean AMI between each two algorithms' results, on a sample of each case's points."""
        table = pd.DataFrame(np.nan, self.algorithms, self.algorithms)
        cells, rows = list(self.shown_rows), np.array(list(self.shown_rows.values()), np.intp)
        shown = dict(zip(cells, self.rows.label_samples(rows), strict=True))
        adjusted = self.manifest.statistics > 1
        table.attrs["measure"] = "adjusted mutual information" if adjusted else "NMI"
        samples = np.array([self.manifest.facts[s.recipe].n_samples for s in self.manifest.scenes])
        for a, b in itertools.combinations_with_replacement(range(len(self.algorithms)), 2):
            if scenes := [s for s, of in cells if of == a and (s, b) in shown]:
                first, second = (np.array([shown[s, each] for s in scenes]) for each in (a, b))
                scores = agreement(first, second, samples[scenes] if adjusted else None)
                weights = unit_weights(self.units.iloc[scenes])
                table.iloc[a, b] = table.iloc[b, a] = np.average(scores, weights=weights)
        return table

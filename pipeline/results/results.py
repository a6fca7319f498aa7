"""`fuzzsweep.Results`: a run's fits, and the tables and rankings that follow from them."""

import copy
import json
import warnings
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.baselines import BASELINES
from fuzzsweep.algorithms.scoring.metrics import BY_CLASS, PER_CLASS
from fuzzsweep.pipeline.results import scales
from fuzzsweep.pipeline.results.baselines import baseline_scores
from fuzzsweep.pipeline.results.choices import Choices
from fuzzsweep.pipeline.results.details import agreements, class_scores
from fuzzsweep.pipeline.results.inputs import Prepared, read_scene
from fuzzsweep.pipeline.results.label_maps import HOW_TO_KEEP_MAPS
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.rows import SCENE, Rows
from fuzzsweep.pipeline.results.summaries import (
    comparable_parts,
    dataset_means,
    unit_mean,
    without_oracle,
)
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.sweeps.adaptive import as_study
from fuzzsweep.sweeps.sweep import Selection
from fuzzsweep.sweeps.units import units_of

if TYPE_CHECKING:
    import optuna
    from matplotlib.figure import Figure

Statistic = Literal["mean", "std", "best-five"]
_REPEATS = ["", "draws", "trials", "draws and trials"]


class Results:
    """A run as it stood when it was opened. Opening one executes none of its code.

    `fits` has every fit, and `means` is the main table. Tables and rankings come from the fits that
    the selection keeps. `table` has a row for each scene (a case at one noise level) and a column
    for each algorithm.

    Parameters
    ----------
    folder : str or path
        The run's folder. The run may be finished, stopped or still going.

    Attributes
    ----------
    folder : Path
        The same, as an absolute path.

    See Also
    --------
    run : Runs a sweep, and returns its results.

    Examples
    --------
    >>> results = fuzzsweep.load("runs/quickstart")
    >>> results.rank("nmi")
    >>> results.selected.join(results.parameters)
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        # The next four serve the rest of the pipeline, and are not public.
        self.manifest = Manifest.read(Path(folder))
        self.rows = Rows(self.folder, self.manifest)
        self.choices = Choices(self.rows, self.manifest.select)
        self.computed = 0  # by the call of `run` that returned this

    def __repr__(self) -> str:
        state = "partial, " if self.partial else ""
        return f"<Results of {self.manifest.name!r}: {state}{(~self.rows.pending).sum():,} fits>"

    # The fits

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row for each fit that is ok, failed or skipped; `note` says why, if it is not ok."""
        return self.rows.frame(np.flatnonzero(~self.rows.pending))

    @cached_property
    def selected(self) -> pd.DataFrame:
        """The rows of `fits` that the selection keeps."""
        rows = self.choices.trials.ravel()
        return self.rows.frame(rows[~self.rows.pending[rows]])

    @cached_property
    def problems(self) -> pd.DataFrame:
        """The rows of `fits` that failed, were skipped or collapsed, with a one-line `cause`."""
        rows = self.rows
        fits = rows.frame(np.flatnonzero(rows.failed | rows.skipped | rows.collapsed))
        last_line = fits["note"].str.replace(r"(?s).*\n", "", regex=True)
        return fits.assign(
            status=fits["status"].mask(fits["collapsed"], "collapsed"),
            cause=last_line.mask(fits["collapsed"], "its clusters merged"),
        )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The `params` of `fits` as a column `param_NAME` for each parameter, with the same index.

        A parameter that the sweep did not set for a fit is missing there. A list or a dict is
        given as JSON, so that every column can be grouped by. Join it to `fits` or to `selected`.
        """
        points = [
            {
                name: json.dumps(value) if isinstance(value, list | dict) else value
                for name, value in json.loads(each.params).items()
            }
            for each in self.rows.listed
        ]
        index = np.flatnonzero(~self.rows.pending)
        table = pd.DataFrame(points, range(len(points))).take(self.rows.candidate[index])
        return table.set_axis(index).add_prefix("param_")

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of fits that `run` has just `computed`, `reused`, `failed` and `skipped`."""
        rows = self.rows
        ok, failed, skipped = (int(each.sum()) for each in (rows.ok, rows.failed, rows.skipped))
        reused = ok - self.computed
        return {"computed": self.computed, "reused": reused, "failed": failed, "skipped": skipped}

    @cached_property
    def partial(self) -> bool:
        """Whether any fit or search is still to be finished."""
        rows, manifest = self.rows, self.manifest
        if rows.pending.any() or any(study.best is None for study in manifest.studies):
            return True
        deferred = [each.name for each in manifest.metrics if each.is_deferred]
        return any(rows.lacks(name)[self.choices.tabled].any() for name in deferred)

    @property
    def remarks(self) -> list[str]:
        """For a merged run, what could not be compared as in one run, in sentences."""
        return list(self.manifest.remarks)

    @cached_property
    def scenes(self) -> pd.MultiIndex:
        """The rows of every table: each dataset, case, noise and level, once for all draws."""
        rows = [(s.dataset, s.case, s.noise, s.level) for s in self.manifest.scenes if not s.draw]
        return pd.MultiIndex.from_tuples(rows, names=SCENE)

    @cached_property
    def algorithms(self) -> pd.Index:
        """The columns of every table: the algorithms' labels, in the sweep's order."""
        return pd.Index([each.label for each in self.manifest.algorithms], name="algorithm")

    @cached_property
    def units(self) -> pd.Series:
        """A number for each scene, shared by those of one case or group, or of identical data."""
        return pd.Series(units_of(self.manifest.scene_infos), self.scenes)

    # The selection

    @property
    def selection(self) -> str:
        """How parameters were chosen, in words; empty if there was no choice."""
        return self.choices.describe(self.choices.kinds)

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """The `params` that the selection picked, laid out like `table`."""
        listed = (self.rows.listed[i] for i in self.rows.candidate[self.choices.trials[:, 0]])
        params = pd.Series([each.params for each in listed], dtype=object)
        return self._by_cell(params.groupby(self.choices.places).first())

    def reselected(self, select: Selection | None) -> Self:
        """Apply another selection to the same fits. Nothing is fitted or written.

        Parameters
        ----------
        select : {"held-out", "label-free", "oracle", None}
            How to choose from each grid; None is the default of a sweep. An Optuna search keeps
            the choice that it made.

        Returns
        -------
        Results
        """
        if select not in (None, *get_args(Selection)):
            raise ValueError(unknown("selection", select, get_args(Selection)))
        other = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other.choices = self.choices.under(select)
        return other

    def optimism(self, metric: str | None = None) -> pd.DataFrame:
        """How much each grid gains if its parameters are chosen with the true labels.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.

        Returns
        -------
        DataFrame by algorithm
            The means `oracle` and `honest`, over the cases that have a score under both, and the
            `optimism`, which is positive where the oracle looks better, also if lower is better.
        """
        best, fair = self.reselected("oracle"), without_oracle(self)
        oracle, honest = best.table(metric), fair.table(metric)
        table = pd.DataFrame(
            {
                "oracle": best.overall(metric, oracle.where(honest.notna())),
                "honest": fair.overall(metric, honest.where(oracle.notna())),
            }
        )
        ends = self.manifest.measure(metric).sign * table
        table["optimism"] = ends["oracle"] - ends["honest"]
        table = table.iloc[self.manifest.grids].dropna()
        kinds = {split.selection for split in fair.choices.splits}
        table.attrs = {"selection": self.choices.describe(kinds), "selections": sorted(kinds)}
        return table

    @property
    def studies(self) -> dict[str, "optuna.Study"]:
        """Each Optuna study, by its algorithm and the first case that it chose for."""
        studies = {}
        for study in self.manifest.studies:
            record = self.manifest.algorithms[study.algorithm]
            dataset, case, noise, level = self.scenes[study.split.test[0]]
            measure = study.split.measure(self.manifest.metrics, self.manifest.index)
            if record.search:
                name = f"{record.label}: {dataset}/{case}, {noise} {level:g}"
                studies[name] = as_study(record.search, study.evaluations, measure.sign)
        return studies

    # Tables and rankings

    def _by_cell(self, values: pd.Series) -> pd.DataFrame:
        """A table of values that are indexed by their `Choices.places`."""
        shape = len(self.scenes), len(self.algorithms)
        cells = values.reindex(range(shape[0] * shape[1])).to_numpy().reshape(shape)
        table = pd.DataFrame(cells, self.scenes, self.algorithms, copy=True)
        table.attrs["selection"] = self.selection
        return table

    def _trials(self, metric: str | None) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The scores (choices, trials), and for each choice whether it lacks one for good."""
        name, rows = self.manifest.measure(metric).name, self.choices.trials
        unscored = self.rows.lacks(name)[rows].any(axis=1)
        if unscored.any() and not self.partial:
            warnings.warn(
                f"{name} was not computed for {unscored.sum():,} of this selection's "
                f"choices. {scales.HOW_TO_SCORE_ALL.format(name)}",
                stacklevel=3,
            )
        has_gap = (self.rows.failed | self.rows.skipped)[rows].any(axis=1) | unscored
        return pd.DataFrame(self.rows.values(name)[rows]), has_gap

    def _spread(self, values: pd.DataFrame) -> pd.Series:
        """By cell. Among draws, a fit that is listed under every trial counts once."""
        places, is_distinct = self.choices.places, self.choices.is_distinct
        with np.errstate(invalid="ignore"):  # an index can be infinite, and then has no spread
            alone = values.std(axis=1).groupby(places).first()
        cells = np.broadcast_to(places[:, None], values.shape)[is_distinct]
        drawn = pd.Series(values.to_numpy()[is_distinct]).groupby(cells).std()
        return drawn.where(pd.Series(places).value_counts() > 1, alone)

    def table(self, metric: str | None = None, statistic: Statistic = "mean") -> pd.DataFrame:
        """A metric over every trial and draw of each selected candidate.

        Parameters
        ----------
        metric : str, optional
            One of the sweep's metrics, by default the first; or "seconds".
        statistic : {"mean", "std", "best-five"}
            The last is the mean of each draw's five best trials, which the true labels choose.

        Returns
        -------
        DataFrame
            By dataset, case, noise and level, with a column for each algorithm. A cell with a
            failed or skipped trial is NaN.
        """
        sign, places = self.manifest.measure(metric).sign, self.choices.places
        values, has_gap = self._trials(metric)
        if statistic == "best-five":
            values = pd.DataFrame(-sign * np.sort(-sign * values, axis=1)[:, :5])
        elif statistic not in ("mean", "std"):
            raise ValueError(unknown("statistic", statistic, get_args(Statistic)))
        if statistic == "std":
            cells = self._spread(values)
        else:
            cells = values.mean(axis=1).groupby(places).mean()
        return self._by_cell(cells.mask(pd.Series(has_gap).groupby(places).any()))

    def by_draw(self, metric: str | None = None) -> pd.DataFrame:
        """A metric's mean over the selected trials, for each draw of the noise.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.

        Returns
        -------
        DataFrame
            By dataset, case, noise, level and draw, with a column for each algorithm. A case
            without random noise has the draw 0 alone.
        """
        rows, first = self.rows, self.choices.trials[:, 0]
        values, has_gap = self._trials(metric)
        names = [each.name for each in self.manifest.scenes]
        cells = np.full((len(names), len(self.algorithms)), np.nan)
        cells[rows.scene[first], rows.algorithm[first]] = values.mean(axis=1).mask(has_gap)
        index = pd.MultiIndex.from_tuples(names, names=[*SCENE, "draw"])
        return pd.DataFrame(cells, index, self.algorithms).iloc[np.concatenate(rows.draws)]

    @cached_property
    def repeated(self) -> pd.DataFrame:
        """What each cell's spread is over: "draws", "trials", "draws and trials", or "" if none."""
        choices = self.choices
        trials = pd.Series((choices.is_distinct & self.rows.ok[choices.trials]).sum(axis=1))
        has_draws = (trials > 0).groupby(choices.places).sum() > 1
        has_trials = trials.groupby(choices.places).max() > 1
        kinds = self._by_cell(has_draws + 2 * has_trials)
        return kinds.map(lambda kind: "" if np.isnan(kind) else _REPEATS[int(kind)])

    def summary(self, metric: str | None = None, digits: int = 4) -> pd.DataFrame:
        """A metric as text: its mean, ± its standard deviation where anything was `repeated`.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.
        digits : int
            The number of decimals.

        Returns
        -------
        DataFrame
            By dataset, case, noise and level, with a column for each algorithm.
        """
        mean, std, number = self.table(metric), self.table(metric, "std"), f"{{:.{digits}f}}".format
        spread = (" ± " + std.map(number)).where(std.notna() & (self.repeated != ""), "")
        text = (mean.map(number) + spread).where(mean.notna(), "")
        text.attrs = mean.attrs
        return text

    def means(self, metric: str | None = None) -> pd.DataFrame:
        """A metric's mean over the cases of each dataset at each noise level: the main table.

        Every unit, which is a case or a group of cases, counts once.

        Parameters
        ----------
        metric : str, optional
            One of the sweep's metrics, by default the first; or "seconds".

        Returns
        -------
        DataFrame
            By dataset, noise and level, with a column for each algorithm. An algorithm that lacks
            a case which another has is NaN in that row, so that no failure is averaged away.
        """
        means = dataset_means(self, self.table(metric))
        means.attrs["selection"] = self.selection
        return means

    def overall(self, metric: str | None = None, table: pd.DataFrame | None = None) -> pd.Series:
        """Each algorithm's mean over the cases, in which every unit counts once.

        Covering and boundary F are pooled as in the Berkeley benchmark.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.
        table : DataFrame, optional
            Some rows of `table(metric)`. By default all that have a score, and then an algorithm
            that lacks one has no mean. For boundary F it only says which cells to take.

        Returns
        -------
        Series by algorithm
        """
        measure = self.manifest.measure(metric)
        if table is None:
            table = self.table(measure.name).dropna(how="all")
            return self.overall(measure.name, table).where(table.notna().all())
        pooling = scales.Pooling(self.rows, measure)
        if pooling.is_counted:
            terms = pooling.terms(self.choices.trials[:, 0])
            by_cell = pd.DataFrame(terms).groupby(self.choices.places).mean()
            counts = (self._by_cell(each).reindex_like(table) for _, each in by_cell.items())
            means = np.column_stack([unit_mean(self, each.where(table.notna())) for each in counts])
            return pd.Series(pooling.score(means), table.columns)
        if not pooling.is_by_size:
            return unit_mean(self, table)
        sizes = pd.Series(pooling.sizes(), self.scenes)[table.index]
        counted = table.notna().mul(sizes, axis="index").where(table.notna())
        return unit_mean(self, table * counted) / unit_mean(self, counted)

    def rank(self, metric: str | None = None, normalize: str = "none") -> pd.Series:
        """Rank the algorithms by TOPSIS, with the cases as criteria and every unit counting once.

        If an algorithm lacks some cases, this ranks on those that all have, and warns.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.
        normalize : {"none", "vector", "minmax"}
            How each case's scores are scaled first.

        Returns
        -------
        Series by algorithm
            The closeness to the ideal, from 0 to 1, best first. Ablations are not ranked.
        """
        parts = comparable_parts(self, metric)
        if not parts:
            raise ValueError(
                "There is nothing to rank: no algorithm has results for the same cases."
            )
        table, caveat = parts[0]
        if caveat:
            warnings.warn(caveat, stacklevel=2)
        sign = self.manifest.measure(metric).sign
        ranking = Comparison(table, self.units, sign).closeness(normalize)
        ranking.attrs = {"selection": self.selection, "caveat": caveat}
        return ranking

    def _at_scales(self, choice: scales.Choice, metric: str | None, **where: Any) -> pd.Series:
        measure = self.manifest.measure(metric)
        values = scales.at_scales(self.rows, choice, measure, self._scenes_where(**where))
        scores = pd.Series(values, self.algorithms, name=measure.name)
        scores.attrs["selection"] = self.choices.describe({"oracle"})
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
        where = {"dataset": dataset, "noise": noise, "level": level}
        return self._at_scales(scales.dataset_scale, metric, **where)

    def ois(
        self,
        metric: str | None = None,
        dataset: str | None = None,
        noise: str | None = None,
        level: float | None = None,
    ) -> pd.Series:
        """The score at the optimal image scale: each case's best candidate, by the true labels.

        Each metric chooses for itself, whereas `select: oracle` chooses by the first for all.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.
        dataset, noise, level : optional
            Take only these cases, of all that have a truth.

        Returns
        -------
        Series by algorithm
            NaN for a search, and for an ablation that follows its reference.
        """
        where = {"dataset": dataset, "noise": noise, "level": level}
        return self._at_scales(scales.image_scale, metric, **where)

    def per_class(self, metric: str = "dice") -> pd.DataFrame:
        """A metric's mean over the selected trials, for each class of the truth.

        Parameters
        ----------
        metric : {"dice", "iou", "aa", "hd95", "assd"}
            The first three are there in any run, and the distances if the sweep lists them.

        Returns
        -------
        DataFrame
            By dataset, case, noise, level and class, for the cases that have a single truth. A
            class that some trial leaves without a cluster has an infinite distance.
        """
        if metric not in BY_CLASS or not (
            metric in PER_CLASS or self.manifest.measure(metric).on_maps
        ):
            raise ValueError(unknown("per-class metric", metric, BY_CLASS))
        scores = class_scores(self.rows, self.choices, metric)
        means = scores.pivot_table("value", [*SCENE, "class"], "algorithm", sort=False)
        return means.reindex(columns=self.algorithms)

    def published(self, metric: str | None = None) -> pd.DataFrame:
        """The values of the sweep's `published` file.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.

        Returns
        -------
        DataFrame
            By dataset, case, noise and level, with a column for each algorithm.
        """
        name, scenes = self.manifest.measure(metric).name, self.scenes.tolist()
        of_case = self.scenes.to_frame(index=False).groupby("case").indices
        values = np.full((len(scenes), len(self.algorithms)), np.nan)
        for each in self.manifest.published:
            if each.metric != name:
                continue
            for i in of_case.get(each.case, ()):
                if all(want in (None, has) for want, has in zip(each, scenes[i], strict=False)):
                    values[i, self.algorithms.get_loc(each.algorithm)] = each.value
        return pd.DataFrame(values, self.scenes, self.algorithms)

    @cached_property
    def _baselines(self) -> dict[str, NDArray[np.float64]]:
        names = [each.name for each in self.manifest.metrics if each.origin == "table"]
        return baseline_scores(self.manifest, names, self.prepared)

    def baselines(self, metric: str | None = None) -> pd.DataFrame:
        """The scores of answers that are given without looking: one cluster, and a grid of tiles.

        Parameters
        ----------
        metric : str, optional
            By default the sweep's first.

        Returns
        -------
        DataFrame
            By dataset, case, noise and level, with a column for each answer that can be scored.
        """
        scores = self._baselines.get(self.manifest.measure(metric).name, np.nan)
        return pd.DataFrame(scores, self.scenes, BASELINES).dropna(axis="columns", how="all")

    def agreement(self) -> pd.DataFrame:
        """How alike the algorithms' results are, which needs no truth.

        Returns
        -------
        DataFrame by algorithm and algorithm
            The mean adjusted mutual information, on a sample of each case's points.
        """
        table = pd.DataFrame(agreements(self.rows, self.choices), self.algorithms, self.algorithms)
        is_adjusted = self.manifest.statistics > 1
        table.attrs["measure"] = "adjusted mutual information" if is_adjusted else "NMI"
        return table

    # Single fits

    def _scenes_where(self, **where: Any) -> pd.DataFrame:
        """By position, the scenes that have these values. None stands for any."""
        scenes = self.scenes.to_frame(index=False)
        for name, wanted in where.items():
            if wanted is None:
                continue
            matches = scenes[name] == wanted
            if name == "level" and not matches.any():  # to the digits that the report prints
                matches = scenes[name].map("{:g}".format).astype(float) == wanted
            if not matches.any():
                raise ValueError(unknown(name, wanted, map(str, scenes[name].unique())))
            scenes = scenes[matches]
        return scenes

    def _one_scene(self, *scene: str | float | None) -> int:
        """`scene` has a value or None for each of `SCENE`."""
        scenes = self._scenes_where(**dict(zip(SCENE, scene, strict=True)))
        if open_names := [name for name in SCENE if scenes[name].nunique() > 1]:
            raise ValueError(f"{len(scenes):,} cases match: give {' and '.join(open_names)} too.")
        return int(scenes.index[0])

    def _shown_row(self, algorithm: str, *scene: str | float | None, draw: int) -> int:
        if algorithm not in self.algorithms:
            raise ValueError(unknown("algorithm", algorithm, self.algorithms))
        draws = self.rows.draws[self._one_scene(*scene)]
        if draw not in range(len(draws)):
            raise ValueError(f"There is no draw {draw!r}: this case has {len(draws)}, from 0.")
        row = self.choices.medians.get((draws[draw], self.algorithms.get_loc(algorithm)))
        if row is None:
            raise ValueError(f"{algorithm!r} has no finished fit of this case.")
        return row

    def label_map(self, row: int, clusters: int | None = None) -> NDArray[Any]:
        """The labels of any fit.

        If the run did not keep them, a built-in method is fitted again, and checked against the
        sample of its labels that every fit keeps.

        Parameters
        ----------
        row : int
            The fit's index in `fits`, which is also its index in `selected` and `problems`.
        clusters : int, optional
            For a table whose truths differ in their number of classes, which of those numbers the
            method was given. By default the first truth's.

        Returns
        -------
        ndarray
            In the case's shape. With a region, 0 is the outside and clusters count from 1.
            In a table, -1 is noise.

        Raises
        ------
        ValueError
            If the fit has no labels, or they cannot be had. The message says why.
        """
        rows = self.rows
        if isinstance(row, pd.Series | pd.DataFrame):
            raise ValueError("Give a fit's index in `fits`, such as `row.name`, and not its row.")
        if not (isinstance(row, int | np.integer) and 0 <= row < len(rows.ok)) or rows.pending[row]:
            raise ValueError(f"{row!r} is not in the index of `fits`.")
        if not rows.ok[row]:
            fit = self.problems.loc[row]
            raise ValueError(f"Fit {row} has the status {fit['status']}: {fit['cause']}")
        counts = rows.case_of(row).cluster_counts
        if clusters not in (None, *counts):
            raise ValueError(f"This case's numbers of clusters are {counts}, not {clusters!r}.")
        position = counts.index(clusters) if clusters else 0
        if (kept := rows.kept_map(row, position)) is not None:
            return kept
        from fuzzsweep.pipeline.results.refit import refitted_map  # slow to import

        return refitted_map(rows, row, clusters if position else None)

    def labels(
        self,
        algorithm: str,
        case: str | None = None,
        noise: str | None = None,
        level: float | None = None,
        dataset: str | None = None,
        draw: int = 0,
        clusters: int | None = None,
    ) -> NDArray[Any]:
        """The labels of the selected candidate's median trial, by the sweep's first metric.

        Parameters
        ----------
        algorithm : str
            Its label.
        case, noise, level, dataset : optional
            Enough of them to leave one case at one noise level.
        draw : int
            Of the noise, from 0.
        clusters : int, optional
            For a table whose truths differ in their number of classes, which of those numbers the
            method was given. By default the first truth's.

        Returns
        -------
        ndarray
            In the case's shape. With a region, 0 is the outside and clusters count from 1.
            In a table, -1 is noise.
        """
        row = self._shown_row(algorithm, dataset, case, noise, level, draw=draw)
        return self.label_map(row, clusters)

    def history(
        self,
        algorithm: str,
        case: str | None = None,
        noise: str | None = None,
        level: float | None = None,
        dataset: str | None = None,
        draw: int = 0,
    ) -> NDArray[np.float64]:
        """The objective at each iteration of the selected candidate's median trial.

        Parameters
        ----------
        algorithm : str
            Its label. The estimator must have an `objective_history_`.
        case, noise, level, dataset : optional
            Enough of them to leave one case at one noise level.
        draw : int
            Of the noise, from 0.

        Returns
        -------
        ndarray of shape (n_iterations,)
        """
        row = self._shown_row(algorithm, dataset, case, noise, level, draw=draw)
        if not self.rows.has_map[row]:
            raise ValueError(f"A history is kept with its fit's label map. {HOW_TO_KEEP_MAPS}")
        if (history := self.rows.kept_history(row)) is None:
            raise ValueError(f"This fit of {algorithm!r} has left no `objective_history_`.")
        return history

    def prepared(self, scene: int) -> Prepared:
        """What the methods were given, read from the run's store.

        Parameters
        ----------
        scene : int
            A position in `scenes`, which are the rows of `table`.

        Returns
        -------
        case, clean : named tuple
            The case, with the noisy `data` and its `truths`; and the data before any noise.
        """
        return read_scene(self.folder, self.manifest, scene)

    # The report. Its modules import matplotlib, so they are imported on first use.

    def figures(self) -> dict[str, "Figure"]:
        """Draw the report's figures, which are yours to change and save.

        Returns
        -------
        dict of matplotlib.figure.Figure
            By the names of their files.
        """
        from fuzzsweep.pipeline.report.canvas import styled
        from fuzzsweep.pipeline.report.contents import Contents
        from fuzzsweep.pipeline.report.document import Plot, blocks_of

        with styled():
            return {plot.name: plot.draw() for plot in blocks_of(Plot, Contents(self).sections())}

    def show(
        self,
        case: str | None = None,
        noise: str | None = None,
        level: float | None = None,
        dataset: str | None = None,
        *,
        algorithms: Sequence[str] | None = None,
        errors: bool = False,
    ) -> "Figure":
        """Draw one case as the report's gallery does: its image, its truth and each result.

        Parameters
        ----------
        case, noise, level, dataset : optional
            Enough of them to leave one case at one noise level. The noise is the first draw.
        algorithms : list of str, optional
            The labels of those to draw. By default all, from the leader down.
        errors : bool, default False
            Whether to paint the samples that are labelled wrongly in red, and the rest pale.

        Returns
        -------
        matplotlib.figure.Figure
            With each algorithm's median trial and its score by the sweep's first metric.

        Examples
        --------
        >>> results.show("target-1", "gaussian", 0.1, errors=True).savefig("errors.pdf")
        """
        from fuzzsweep.pipeline.report.gallery_figures import case_figure

        return case_figure(self, self._one_scene(dataset, case, noise, level), algorithms, errors)

    def report(self) -> Path:
        """Write the report, its tables and its figures into the run's folder anew.

        Returns
        -------
        Path
            That of `report.html`.
        """
        from fuzzsweep.pipeline.report.write import write_report

        return write_report(self, force=True)

    def _repr_html_(self) -> str:
        from fuzzsweep.pipeline.report.contents import Contents
        from fuzzsweep.pipeline.report.page import notebook_view

        return notebook_view(Contents(self))


def load(folder: str | PathLike[str]) -> Results:
    """Open a run, finished or not. This executes none of its code.

    Parameters
    ----------
    folder : str or path
        The run's folder, such as "runs/quickstart".

    Returns
    -------
    Results
        The fits that are finished now, with their tables and rankings.

    Raises
    ------
    ValueError
        If the folder holds no run, or one of a newer format.

    Examples
    --------
    >>> import fuzzsweep
    >>> sweep = {"datasets": [{"kind": "phantoms", "size": 32}], "algorithms": ["fcm"]}
    >>> _ = fuzzsweep.run(sweep, "runs/first", workers=0, report=False)
    >>> fuzzsweep.load("runs/first").fits["status"].value_counts().to_dict()
    {'ok': 15}
    """
    return Results(folder)

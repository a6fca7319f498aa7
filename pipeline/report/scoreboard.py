"""One metric's scores and comparisons, worked out once for all its tables and figures."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.report.cautions import caution
from fuzzsweep.pipeline.report.table import Column, best_of, numbers, rows_where
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import comparable_parts
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.ranking import comparable
from fuzzsweep.sweeps.measures import Measure

ALL = "(all)"  # in place of the name of a dataset or a noise
_MOST_LEVELS = 40
_MOST_LONE_CASES = 8


class Part(NamedTuple):
    """The algorithms compared on some of the cases."""

    comparison: Comparison
    caveat: str  # what was left out, if anything
    dataset: str = ALL
    noise: str = ALL
    level: float = np.nan


class Scoreboard:
    def __init__(self, results: Results, measure: Measure) -> None:
        self.results, self.measure = results, measure

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.results.table(self.measure.name)

    @cached_property
    def deviations(self) -> pd.DataFrame:
        """Like `table`; NaN where nothing was repeated."""
        return self.results.table(self.measure.name, "std").where(self.results.repeated != "")

    @cached_property
    def caution(self) -> str:
        return caution(self.results, self.measure.name)

    @cached_property
    def overall(self) -> list[Part]:
        """One over all datasets; more where some algorithms lack cases; none without a truth."""
        results = self.results
        parts = comparable_parts(results, self.measure.name) if results.manifest.has_truth else []
        return [Part(Comparison(t, results.units, self.measure.sign), why) for t, why in parts]

    @property
    def comparison(self) -> Comparison | None:
        """The one that the verdict is about."""
        return self.overall[0].comparison if self.overall else None

    @property
    def caveat(self) -> str:
        return self.overall[0].caveat if self.overall else ""

    @cached_property
    def _contenders(self) -> pd.DataFrame:
        """`table` without the ablations, and without rows that have no score."""
        table = self.table.iloc[:, self.results.manifest.contending]
        return table.dropna(how="all") if self.overall else table[:0]

    def _parts(self, table: pd.DataFrame, **where: Any) -> list[Part]:
        """Like `overall`, for some of the rows."""
        is_once = table.index.droplevel(["noise", "level"]).is_unique
        noun = "cases" if is_once else "combinations of case and noise"
        units, sign = self.results.units, self.measure.sign
        return [
            Part(Comparison(t, units, sign), why, **where) for t, why in comparable(table, noun)
        ]

    @cached_property
    def datasets(self) -> dict[str, pd.DataFrame]:
        """Each dataset's rows, if there are several datasets.

        Of a suite of lone tables there are none, since each is a row of the means already.
        """
        groups = {str(k): rows for k, rows in self._contenders.groupby("dataset", sort=False)}
        if sum(len(rows) == 1 for rows in groups.values()) > _MOST_LONE_CASES:
            return {name: rows for name, rows in groups.items() if len(rows) > 1}
        return groups if len(groups) > 1 else {}

    @cached_property
    def dataset_parts(self) -> list[list[Part]]:
        """For each dataset, what `overall` is for all."""
        parts = (self._parts(rows, dataset=name) for name, rows in self.datasets.items())
        return list(filter(None, parts))

    @property
    def by_dataset(self) -> list[Part]:
        return [parts[0] for parts in self.dataset_parts]

    @property
    def complete_by_dataset(self) -> list[Part]:
        """Where `by_dataset` leaves cases out, the algorithms that have them all."""
        return [part for _, *more in self.dataset_parts for part in more if self.is_complete(part)]

    def is_complete(self, part: Part) -> bool:
        """Whether it covers every case of its dataset that has a finite score."""
        scores = self._contenders if part.dataset == ALL else self.datasets[part.dataset]
        return len(part.comparison.table) == int(np.isfinite(scores.to_numpy()).any(axis=1).sum())

    @cached_property
    def by_noise(self) -> list[Part]:
        """For each level of each dataset's noise, and over all datasets."""
        parts: list[Part] = []
        for dataset, table in {**self.datasets, ALL: self._contenders}.items():
            levels: list[Any] = list(table.groupby(["noise", "level"], sort=False))
            if len(levels) < 2:
                continue
            for (noise, level), rows in levels[:_MOST_LEVELS]:
                parts += self._parts(rows, dataset=dataset, noise=noise, level=level)[:1]
        return parts

    @cached_property
    def order(self) -> list[str]:
        """The algorithms from the leader down, then any that have no rank, and the ablations."""
        labels, comparison = self.results.algorithms, self.comparison
        ranked = [comparison.foremost, *comparison.scores.index] if comparison else []
        return list(dict.fromkeys([*ranked, *labels[self.results.manifest.contending], *labels]))

    @property
    def anchor(self) -> str:
        """The algorithm that a reader wants beside each of the others."""
        return self.results.manifest.reference or self.order[0]

    def columns(
        self,
        values: pd.DataFrame,
        deviations: pd.DataFrame | None = None,
        measure: Measure | None = None,
    ) -> list[Column]:
        """A column for each algorithm and baseline in `values`, with the best of each row marked.

        `deviations` may lack rows at the end. One that would be printed as zero is left out.
        `measure` is that of the values, if it is not the board's.
        """
        manifest = self.results.manifest
        contenders = self.results.algorithms[manifest.contending]
        sign = (measure or self.measure).sign if manifest.has_truth else 0
        is_best = best_of(values.reindex(columns=contenders).to_numpy(), sign)
        best = {name: rows_where(rows) for name, rows in zip(contenders, is_best.T, strict=True)}
        columns = []
        for name in dict.fromkeys([*self.order, *values.columns]):
            spread = np.full(len(values), np.nan)
            if deviations is not None and name in deviations:
                spread[: len(deviations)] = deviations[name].where(deviations[name] >= 5e-5)
            kind = "" if name in best else "ablation" if name in self.order else "baseline"
            marked = best.get(name, frozenset())
            columns.append(
                numbers(name, values[name], unranked=kind, deviations=spread, best=marked)
            )
        return columns

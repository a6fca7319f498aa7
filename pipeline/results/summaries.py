"""What the report and the commands work out from a run's tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.results.manifest import SECONDS
from fuzzsweep.pipeline.stats.criteria import Criteria
from fuzzsweep.pipeline.stats.ranking import Comparable, comparable

if TYPE_CHECKING:
    from fuzzsweep.pipeline.results.results import Results

ROW = ["dataset", "noise", "level"]  # of the table of means


def without_oracle(results: "Results") -> "Results":
    """The same fits, with no grid's parameters chosen by the labels that they are scored on."""
    if results.choices.select != "oracle":
        return results
    select = results.manifest.select
    return results.reselected(None if select == "oracle" else select)


def unit_mean(results: "Results", table: pd.DataFrame) -> pd.Series:
    """Each column's mean over some of the scenes: first within each unit, then over those."""
    return table.groupby(results.units[table.index].to_numpy()).mean().mean()


def dataset_means(results: "Results", table: pd.DataFrame) -> pd.DataFrame:
    """`unit_mean` at each dataset and noise level, over the rows that have any score.

    A column that lacks one of those has no mean there.
    """
    units = results.units[table.index].to_numpy()
    means = table.groupby([*ROW, units], sort=False).mean().groupby(ROW, sort=False).mean()
    is_gap = table.isna() & table.notna().any(axis="columns").to_numpy()[:, None]
    return means.mask(is_gap.groupby(ROW, sort=False).any())


def mean_deviations(results: "Results", metric: str, is_counted: pd.Series) -> pd.DataFrame:
    """The standard deviation of each of `dataset_means` from one draw or trial to the next.

    `is_counted` says for each scene whether the means cover it.
    """
    rows, choices, manifest = results.rows, results.choices, results.manifest
    is_kept = is_counted.to_numpy()[manifest.first_draws][rows.scene[choices.trials[:, 0]]]
    fits, is_distinct = choices.trials[is_kept], choices.is_distinct[is_kept]
    units = results.units.to_numpy()[manifest.first_draws]
    scenes = pd.DataFrame([each.name for each in manifest.scenes]).assign(unit=units)
    keys = scenes.iloc[rows.scene[fits[:, 0]]].assign(algorithm=rows.algorithm[fits[:, 0]])
    repeat = [*ROW, "algorithm", "draw"]
    index = pd.MultiIndex.from_frame(keys[[*repeat, "unit"]])
    scores = pd.DataFrame(rows.values(metric)[fits], index)
    means = scores.groupby([*repeat, "unit"]).mean().groupby(repeat).mean()
    # A fit without randomness is listed under every trial, and repeats nothing.
    means = means.where(pd.DataFrame(is_distinct, index).groupby(repeat).any())
    deviations = means.stack(future_stack=True).groupby(repeat[:-1]).std().unstack("algorithm")
    table = deviations.reindex(columns=np.arange(len(results.algorithms)))
    return table.set_axis(results.algorithms, axis="columns")


def index_means(results: "Results") -> pd.DataFrame:
    """Each algorithm's mean of each metric, over the cases that all have."""
    means = {}
    for measure in results.manifest.metrics:
        table = results.table(measure.name).dropna(axis="columns", how="all").dropna()
        means[measure.name] = unit_mean(results, table)
    return pd.DataFrame(means).reindex(results.algorithms)


def problem_counts(results: "Results") -> pd.DataFrame:
    """The number of `fits` for each status, algorithm and cause; failures first."""
    counts = results.problems.groupby(["status", "algorithm", "cause"]).size()
    table = counts.rename("fits").reset_index()
    return table.sort_values("status", key=lambda status: status != "failed", kind="stable")


def _rankable(results: "Results", metric: str | None) -> pd.DataFrame:
    """The metric's table without the ablations, if it may be ranked."""
    manifest = results.manifest
    if manifest.measure(metric) is not SECONDS and not manifest.has_truth:
        raise ValueError(
            "This run has no truth, so it names no winner: indices mislead across methods."
        )
    return results.table(metric).iloc[:, manifest.contending]


def comparable_parts(results: "Results", metric: str | None = None) -> list[Comparable]:
    """The parts of the metric's table that can be ranked fairly."""
    once = results.scenes.droplevel(["noise", "level"]).is_unique
    noun = "cases" if once else "combinations of case and noise"
    return comparable(_rankable(results, metric), noun)


def criteria_of(results: "Results", metrics: Sequence[str] = ()) -> Criteria:
    """One metric is ranked as by Zhao et al. 2024, unnormalised; several differ in their units."""
    manifest = results.manifest
    measures = [manifest.measure(name) for name in dict.fromkeys(metrics)] or [manifest.measure()]
    tables = {each.name: _rankable(results, each.name) for each in measures}
    units = {name: results.units + i * len(results.units) for i, name in enumerate(tables)}
    return Criteria(
        pd.concat(tables, names=["metric"]),
        tuple(each.name for each in measures if each.lower_is_better),
        "none" if len(measures) == 1 else "vector",
        units=pd.concat(units, names=["metric"]),
    )

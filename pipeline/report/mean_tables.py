"""The tables that a paper prints: means by dataset and noise level, and those of each class."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fuzzsweep.algorithms.scoring.metrics import BY_CLASS
from fuzzsweep.pipeline.report.cautions import is_oracle
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.table import Table, case_columns, numbers, words
from fuzzsweep.pipeline.report.verdict import unit_name
from fuzzsweep.pipeline.report.wording import in_words, sentences, whole
from fuzzsweep.pipeline.results.details import unmatched_classes
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.scales import Pooling
from fuzzsweep.pipeline.results.summaries import (
    ROW,
    dataset_means,
    mean_deviations,
    unit_mean,
    without_oracle,
)
from fuzzsweep.sweeps.measures import Measure

_MOST_CLASSES = 30  # of a dataset; with more, the truths' labels are regions and not classes


def has_classes(measure: Measure) -> bool:
    return measure.name in BY_CLASS and (measure.origin == "table" or measure.on_maps)


def with_baselines(board: Scoreboard) -> pd.DataFrame:
    guesses = board.results.baselines(board.measure.name)
    guesses = guesses.rename(columns=lambda name: f"{name} " if name in board.table else name)
    return pd.concat([board.table, guesses], axis="columns")


def stacked(body: pd.DataFrame, footer: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.vstack([body, footer[body.columns]]), columns=body.columns)


def _is_common(results: Results, table: pd.DataFrame) -> pd.Series:
    """Whether a row has a score of every algorithm that has any."""
    ours = table[results.algorithms].dropna(axis="columns", how="all").notna()
    return ours.all(axis="columns") & ours.any(axis="columns")


def summary_rows(board: Scoreboard, table: pd.DataFrame, *, pools: bool = True) -> pd.DataFrame:
    """Means over all datasets, by their labels. Within a row, all are over the same cases."""
    results = board.results
    scored, common = table[results.algorithms].notna().any(axis=1), _is_common(results, table)
    parts = {"": table[scored]}
    if 0 < common.sum() < scored.sum():
        parts[f", {common.sum():,} in common"] = table[common]
    kinds: dict[str, Callable[[pd.DataFrame], pd.Series]] = {"Mean": partial(unit_mean, results)}
    if pools and Pooling(results.rows, board.measure).is_pooled:
        kinds["Pooled"] = partial(results.overall, board.measure.name)
    rows = {
        word + which: average(part).where(part.notna().all())
        for word, average in kinds.items()
        for which, part in parts.items()
    }
    return pd.DataFrame(rows).T


def all_summary_rows(board: Scoreboard, table: pd.DataFrame) -> pd.DataFrame:
    """With the honest means below an oracle's."""
    results, rows = board.results, summary_rows(board, table)
    if is_oracle(results) and results.manifest.grids and results.manifest.has_truth:
        honest = Scoreboard(without_oracle(results), board.measure)
        means = summary_rows(honest, honest.table).iloc[0]
        searched = [each.label for each in results.manifest.algorithms if each.search]
        rows.loc["Mean, honest"] = means.drop(searched)
    return rows


def with_spread_legend(results: Results, table: Table, of: str = "") -> Table:
    """The table, saying what its ± is taken over if it has any."""
    if not any(column.spreads for column in table.columns):
        return table
    manifest, kinds = results.manifest, " ".join(pd.unique(results.repeated.to_numpy().ravel()))
    repeats = [
        f"{manifest.draws} draws of the noise" if "draws" in kinds else "",
        f"{manifest.trials} trials from random starts" if "trials" in kinds else "",
    ]
    legend = (
        f"± is the standard deviation{of} over {in_words(filter(None, repeats))}, and is left out "
        "where nothing was repeated or the repeats agree."
    )
    legend += " The overall means have none." if table.summaries else ""
    return replace(table, legend=sentences(table.legend, legend))


def score_legend(board: Scoreboard, table: pd.DataFrame) -> str:
    """What holds for every table of this metric's scores."""
    results, measure = board.results, board.measure
    lost = ""
    if is_distance := measure.on_maps and has_classes(measure):
        found = unmatched_classes(results.rows, results.choices, measure.name)
        counts = dict(zip(results.algorithms, found, strict=True))
        lost = in_words((f"{n:,} for {label}" for label, n in counts.items() if n), most=30)
    has_gap = board.table.isna().any(axis=None)
    return sentences(
        f"{'Lower' if measure.lower_is_better else 'Higher'} is better.",
        "Distances are in the unit of the case's spacing, or else in pixels."
        if is_distance
        else "",
        f"Classes left without a cluster count as the image's diagonal: {lost}." if lost else "",
        "The baselines answer without seeing the data." if table.shape != board.table.shape else "",
        "A dash marks a failed, skipped or unfinished fit, or no truth." if has_gap else "",
    )


def _in_common(results: Results, table: pd.DataFrame) -> pd.Series:
    """Whether a row has a score of every algorithm that has one at its dataset and noise."""
    ours = table[results.algorithms].notna()
    expected = ours.groupby(ROW, sort=False).transform("any")
    return (ours == expected).all(axis="columns")


class _Means(NamedTuple):
    """By dataset, noise and level."""

    values: pd.DataFrame
    deviations: pd.DataFrame
    units: pd.Series


def _means_over(board: Scoreboard, scores: pd.DataFrame, is_counted: pd.Series) -> _Means:
    results = board.results
    values = dataset_means(results, scores.where(is_counted, axis="index"))
    deviations = mean_deviations(results, board.measure.name, is_counted).reindex(values.index)
    units = results.units.where(is_counted).groupby(ROW, sort=False).nunique()
    return _Means(values, deviations.where(values[results.algorithms].notna()), units)


def means(board: Scoreboard) -> Table:
    """Where an algorithm lacks some cases, a second row has the means on those that all have."""
    results, measure, scores = board.results, board.measure, with_baselines(board)
    scored = board.table.notna().any(axis="columns")
    common = scored & _in_common(results, scores)
    cases = pd.DataFrame({"all": scored, "in common": common}).groupby(ROW, sort=False).sum()
    is_twice = (cases["in common"] > 0) & (cases["in common"] < cases["all"])
    parts = {"all": _means_over(board, scores, scored)}
    if is_twice.any():
        parts["in common"] = _Means(
            *(each[is_twice] for each in _means_over(board, scores, common))
        )
    kinds = np.array([kind for kind, part in parts.items() for _ in part.units])
    body, deviations, units = (pd.concat(each) for each in zip(*parts.values(), strict=True))
    order = np.argsort(cases.index.get_indexer(body.index), kind="stable")
    body, deviations, units = (each.iloc[order] for each in (body, deviations, units))
    footer = all_summary_rows(board, scores)
    if len(cases) == 1:  # whose means they would repeat
        footer = footer[footer.index.str.contains("Pooled|honest")]
    names = case_columns(body.index, results.scenes, list(footer.index))
    if is_twice.any():
        names.append(words("cases", [*kinds[order], *[""] * len(footer)]))
    n = [*units, *[np.nan] * len(footer)]
    values, unit = stacked(body, footer), unit_name(results)
    table = Table(
        f"{measure.name}-means",
        f"{measure.title}, mean of each dataset",
        [*names, numbers("n", n, whole), *board.columns(values, deviations)],
        names=len(names),
        summaries=len(footer),
        legend=sentences(
            f"Each of the n {unit}s counts once.",
            "A row “in common” keeps to the cases that all have." if is_twice.any() else "",
            score_legend(board, scores),
        ),
        caution=board.caution,
        is_for_papers=True,
        anchor=board.anchor,
    )
    return with_spread_legend(results, table, " of this mean")


def class_means(board: Scoreboard, measure: Measure, by_class: pd.DataFrame) -> Iterator[Table]:
    """`board` orders the algorithms, and may be of another metric."""
    results = board.results
    classes = by_class.index.to_frame(index=False).groupby("dataset")["class"].transform("nunique")
    by_class = by_class[classes.to_numpy() <= _MOST_CLASSES]
    if by_class.empty:
        return
    units = results.units[by_class.index.droplevel("class")].to_numpy()
    row = [*ROW, "class"]
    of_unit = by_class.groupby([*row, units], sort=False).mean().groupby(row, sort=False)
    is_whole = by_class.notna().groupby(row, sort=False).all()
    is_lost = np.isinf(by_class).groupby(row, sort=False).any()
    values = of_unit.mean().mask(is_lost, np.inf).where(is_whole)
    names, unit = case_columns(values.index, results.scenes), unit_name(results)
    columns = board.columns(values, of_unit.std().where(is_whole & ~is_lost), measure)
    yield Table(
        f"{measure.name}-classes",
        f"{measure.title} of each class",
        [*names, numbers("n", of_unit.size(), whole), *columns],
        names=len(names),
        legend=sentences(
            f"The mean over the n {unit}s that have the class.",
            f"± is the standard deviation between those {unit}s."
            if any(column.spreads for column in columns)
            else "",
            "Clusters are matched one-to-one to classes.",
            "A class that lacks a cluster in some case is at inf."
            if is_lost.any(axis=None)
            else "",
        ),
        caution=board.caution,
        is_for_papers=True,
        anchor=board.anchor,
    )

"""The tables with a row for each case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.report.cautions import BEST_FIVE
from fuzzsweep.pipeline.report.mean_tables import (
    all_summary_rows,
    score_legend,
    stacked,
    summary_rows,
    with_baselines,
    with_spread_legend,
)
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.table import Column, Table, case_columns, numbers
from fuzzsweep.pipeline.report.verdict import unit_name
from fuzzsweep.pipeline.report.wording import sentences, signed
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.rows import SCENE
from fuzzsweep.pipeline.results.scales import Pooling
from fuzzsweep.pipeline.results.summaries import unit_mean


def by_case(
    results: Results,
    name: str,
    title: str,
    index: pd.MultiIndex,
    columns: Sequence[Column],
    summaries: Sequence[str] = (),
    **options: Any,
) -> Table:
    """Put the cases' names before the columns, and lead from each row to its picture."""
    names = case_columns(index, results.scenes, summaries)
    scenes = results.scenes.get_indexer(index.droplevel(index.names[len(SCENE) :])).tolist()
    return Table(
        name, title, [*names, *columns], len(names), len(summaries), scenes=scenes, **options
    )


def _weighting(results: Results) -> str:
    """Said only where the last row is not the plain mean of those above it."""
    if results.units.value_counts().nunique() == 1:
        return ""
    return f"In the means, each {unit_name(results)} counts once, however many rows it has."


def _side_by_side(parts: Mapping[str, Sequence[Column]]) -> list[Column]:
    """For each algorithm a group, with its column of each part."""
    return [
        replace(column, name=name, group=column.name)
        for columns in zip(*parts.values(), strict=True)
        for name, column in zip(parts, columns, strict=True)
    ]


def scores(board: Scoreboard) -> Table:
    results, values = board.results, with_baselines(board)
    footer = all_summary_rows(board, values)
    table = by_case(
        results,
        board.measure.name,
        f"{board.measure.title} of each case",
        values.index,
        board.columns(stacked(values, footer), board.deviations),
        list(footer.index),
        legend=sentences(score_legend(board, values), _weighting(results)),
        caution=board.caution,
        is_for_papers=board.measure in results.manifest.metrics,
        anchor=board.anchor,
    )
    return with_spread_legend(results, table)


def best_five(board: Scoreboard) -> Table:
    results, measure = board.results, board.measure
    parts = {"best five": results.table(measure.name, "best-five"), "mean": board.table}
    pools = not Pooling(results.rows, measure).is_counted  # the counts are those of all trials
    footers = {name: summary_rows(board, part, pools=pools) for name, part in parts.items()}
    return by_case(
        results,
        f"{measure.name}-best-five",
        f"{measure.title}, best five trials",
        results.scenes,
        _side_by_side({n: board.columns(stacked(part, footers[n])) for n, part in parts.items()}),
        list(footers["mean"].index),
        legend=f"The mean of the five best trials, beside that of all {results.manifest.trials}.",
        caution=sentences(BEST_FIVE, board.caution),
        anchor=board.anchor,
    )


def published(board: Scoreboard) -> Table:
    results, measure = board.results, board.measure
    is_best_five = results.manifest.aggregate == "best-five"
    theirs = results.published(measure.name)
    ours = results.table(measure.name, "best-five") if is_best_five else board.table
    both, listed = theirs.notna() & ours.notna(), theirs.notna().any()
    is_counted = Pooling(results.rows, measure).is_counted  # and a paper prints no counts
    average = partial(unit_mean, results) if is_counted else partial(results.overall, measure.name)
    theirs, ours = (stacked(part, average(part[both]).to_frame().T) for part in (theirs, ours))
    columns = _side_by_side(
        {
            "published": board.columns(theirs),
            "ours": board.columns(ours),
            "difference": [
                numbers(name, ours[name] - theirs[name], signed) for name in board.order
            ],
        }
    )
    last = {len(results.scenes)}  # whose means are over different cases, so that none is best
    return by_case(
        results,
        f"{measure.name}-published",
        f"{measure.title}, published and ours",
        results.scenes,
        [replace(each, best=each.best - last) for each in columns if listed[each.group]],
        ["Mean"],
        legend=sentences(
            f"Ours is the mean of {'the five best' if is_best_five else 'all'} trials, and the",
            "difference is ours minus the published value. A dash means that there is none.",
            "The last row covers the cases that have both.",
            _weighting(results),
        ),
        caution=sentences(BEST_FIVE if is_best_five else "", board.caution),
        anchor=board.anchor,
    )


def per_class(board: Scoreboard, values: pd.DataFrame) -> Table:
    return by_case(
        board.results,
        f"{board.measure.name}-per-class",
        f"{board.measure.title} of each class in each case",
        values.index,
        board.columns(values),
        legend=sentences(
            "Clusters are matched one-to-one to classes.",
            "A class without a cluster is at inf." if np.isinf(values).any(axis=None) else "",
        ),
        caution=board.caution,
        anchor=board.anchor,
    )

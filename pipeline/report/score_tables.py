"""The tables with a row for each case."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fuzzsweep.algorithms.scoring.metrics import BY_CLASS
from fuzzsweep.pipeline.report.cautions import BEST_FIVE, PARTIAL, caution, is_oracle
from fuzzsweep.pipeline.report.document import (
    DASH,
    Cell,
    Column,
    Row,
    Table,
    best_of,
    columns_named,
    counted,
    decimal,
    in_words,
    number,
    sentences,
)
from fuzzsweep.pipeline.report.verdict import unit_name
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.scales import Pooling
from fuzzsweep.pipeline.results.summaries import unit_mean
from fuzzsweep.sweeps.measures import Measure

_GAP = "A dash marks a failed, skipped or unfinished trial, or a case without a truth."


def by_case(
    name: str,
    title: str,
    index: pd.MultiIndex,
    columns: Sequence[Column],
    rows: Sequence[Row],
    footer: dict[str, Row],
    **texts: str,
) -> Table:
    """Put the cases' names before the rows, leaving out what says nothing."""
    names = index.to_frame(index=False)
    idle = ["dataset"] if names["dataset"].nunique() == 1 else []
    idle += ["noise", "level"] if (names["noise"] == "none").all() else []
    names = names.drop(columns=idle)
    stubs = (
        [Cell(key) if isinstance(key, str) else Cell(f"{key:g}", key) for key in keys]
        for keys in names.itertuples(index=False)
    )
    blanks = [Cell("")] * (names.shape[1] - 1)
    return Table(
        name,
        title,
        [*map(Column, names.columns), *columns],
        [[*stub, *row] for stub, row in zip(stubs, rows, strict=True)],
        [[Cell(label), *blanks, *row] for label, row in footer.items()],
        names=names.shape[1],
        **texts,
    )


def _with_best(results: Results, measure: Measure, values: pd.DataFrame) -> list[list[Cell]]:
    """Numbers, with the best of the contenders marked in each row."""
    sign = measure.sign if results.manifest.has_truth else 0
    contending = values.to_numpy(float, copy=True)
    contending[:, ~np.isin(np.arange(values.shape[1]), results.manifest.contending)] = np.nan
    return [
        [number(value, best=best) for value, best in zip(row, best_of(rivals, sign), strict=True)]
        for row, rivals in zip(values.to_numpy(float).tolist(), contending.tolist(), strict=True)
    ]


def _means(results: Results, measure: Measure, table: pd.DataFrame, pools: bool) -> pd.DataFrame:
    """Rows of means. Within a row, every mean is over the same cases."""
    ours = table.iloc[:, : len(results.algorithms)].dropna(axis="columns", how="all").notna()
    scored, common = ours.any(axis="columns"), ours.all(axis="columns")
    parts = {"": table[scored]}
    if 0 < common.sum() < scored.sum():
        parts[f", {common.sum():,} in common"] = table[common]
    kinds: dict[str, Callable[[pd.DataFrame], pd.Series]] = {"Mean": partial(unit_mean, results)}
    if pools and Pooling(results.rows, measure).is_pooled:
        kinds = {"Pooled": partial(results.overall, measure.name)} | kinds
    return pd.DataFrame(
        {
            word + which: average(part).where(part.notna().all()).to_numpy()
            for word, average in kinds.items()
            for which, part in parts.items()
        }
    ).T


def _weighting(results: Results) -> str:
    """Said only where the last row is not the plain mean of those above it."""
    if results.units.value_counts().nunique() == 1:
        return ""
    return f"In the means, each {unit_name(results)} counts once, however many rows it has."


def _footer(
    results: Results, measure: Measure, table: pd.DataFrame, *, pools: bool = True
) -> dict[str, Row]:
    means = _means(results, measure, table, pools)
    return dict(zip(means.index, _with_best(results, measure, means), strict=True))


def _interleaved(*parts: Sequence[Row]) -> list[Row]:
    """The cells of tables of one shape, side by side in each column."""
    return [
        [cell for cells in zip(*rows, strict=True) for cell in cells]
        for rows in zip(*parts, strict=True)
    ]


def _has_classes(measure: Measure) -> bool:
    return measure.name in BY_CLASS and (measure.origin == "table" or measure.on_maps)


def _unmatched(results: Results, measure: Measure) -> str:
    if not (measure.on_maps and _has_classes(measure)):
        return ""
    counts = results.unmatched_classes(measure.name)
    listed = in_words((f"{n:,} for {label}" for label, n in counts.items() if n), most=30)
    return sentences(
        "Distances are in the unit of the case's spacing, or else in pixels.",
        f"Classes left without a cluster count as the image's diagonal: {listed}."
        if listed
        else "",
    )


def scores(results: Results, measure: Measure) -> Table:
    guesses = results.baselines(measure.name)
    means = pd.concat([results.table(measure.name), guesses], axis="columns")
    rows = _with_best(results, measure, means)
    deviations = results.table(measure.name, "std").to_numpy().tolist()
    for row, of_row in zip(rows, deviations, strict=True):
        for i, deviation in enumerate(of_row):
            if not math.isnan(deviation):
                row[i] = row[i]._replace(text=f"{row[i].text} ± {decimal(deviation)}")
    footer = _footer(results, measure, means)
    if is_oracle(results) and len(results.optimism(measure.name)):
        honest = results.honest.table(measure.name)
        honest[[a.label for a in results.manifest.algorithms if a.search]] = np.nan
        first = next(iter(_footer(results.honest, measure, honest).items()))
        footer[f"{first[0]}, honest"] = [*first[1], *[DASH] * guesses.shape[1]]
    trials = results.manifest.trials
    return by_case(
        measure.name,
        measure.title,
        means.index,
        [
            Column(name, aside=i not in results.manifest.contending)
            for i, name in enumerate(means.columns)
        ],
        rows,
        footer,
        legend=sentences(
            f"Mean ± standard deviation over {counted(trials, 'trial')}." if trials > 1 else "",
            f"{'Lower' if measure.lower_is_better else 'Higher'} is better.",
            _weighting(results),
            _unmatched(results, measure),
            "The no-look baselines answer without seeing the data." if guesses.shape[1] else "",
            _GAP if results.table(measure.name).isna().any(axis=None) else "",
        ),
        caution=caution(results, measure.name),
    )


def best_five(results: Results, measure: Measure) -> Table:
    parts = [results.table(measure.name, "best-five"), results.table(measure.name)]
    pools = not Pooling(results.rows, measure).is_counted  # the counts are those of all trials
    footers = [_footer(results, measure, part, pools=pools) for part in parts]
    means = _interleaved(*(list(footer.values()) for footer in footers))
    return by_case(
        f"{measure.name}-best-five",
        f"{measure.title}, best five trials",
        results.scenes,
        [Column(name, group) for group in results.algorithms for name in ("best five", "mean")],
        _interleaved(*(_with_best(results, measure, part) for part in parts)),
        dict(zip(footers[0], means, strict=True)),
        legend=f"The mean of the five best trials, beside that of all {results.manifest.trials}.",
        caution=sentences(BEST_FIVE, caution(results, measure.name)),
    )


def published(results: Results, measure: Measure) -> Table:
    is_best_five = results.manifest.aggregate == "best-five"
    theirs = results.published(measure.name)
    ours = results.table(measure.name, "best-five" if is_best_five else "mean")
    both, listed = theirs.notna() & ours.notna(), theirs.notna().any().to_numpy()

    def compared(theirs: pd.DataFrame, ours: pd.DataFrame) -> list[Row]:
        differences = (ours - theirs).to_numpy().tolist()
        rows = _interleaved(
            _with_best(results, measure, theirs),
            _with_best(results, measure, ours),
            [[number(value, sign="+") for value in row] for row in differences],
        )
        return [list(compress(row, listed.repeat(3))) for row in rows]

    is_counted = Pooling(results.rows, measure).is_counted  # and a paper prints no counts
    average = partial(unit_mean, results) if is_counted else partial(results.overall, measure.name)
    means = (average(part[both]).to_frame().T for part in (theirs, ours))
    names = ("published", "ours", "difference")
    return by_case(
        f"{measure.name}-published",
        f"{measure.title}, published and ours",
        results.scenes,
        [Column(name, group) for group in results.algorithms[listed] for name in names],
        compared(theirs, ours),
        {"Mean": [cell._replace(best=False) for cell in compared(*means)[0]]},
        legend=(
            f"Ours is the mean of {'the five best' if is_best_five else 'all'} trials, and the "
            "difference is ours minus the published value. A dash means that there is none. "
            f"The last row covers the cases that have both. {_weighting(results)}"
        ).strip(),
        caution=sentences(BEST_FIVE if is_best_five else "", caution(results, measure.name)),
    )


def per_class(results: Results, measure: Measure) -> Iterator[Table]:
    values = results.per_class(measure.name)
    if len(values):
        yield by_case(
            f"{measure.name}-per-class",
            f"{measure.title} of each class",
            values.index,
            [Column(name) for name in values.columns],
            _with_best(results, measure, values),
            {},
            legend=sentences(
                "Mean over trials, with clusters matched one-to-one to classes.",
                "A class without a cluster is at inf." if np.isinf(values).any(axis=None) else "",
            ),
            caution=caution(results, measure.name),
        )


def tables_of(results: Results, measure: Measure) -> Iterator[Table]:
    yield scores(results, measure)
    if results.manifest.aggregate == "best-five":
        yield best_five(results, measure)
    if any(each.metric == measure.name for each in results.manifest.published):
        yield published(results, measure)
    if _has_classes(measure):
        yield from per_class(results, measure)


def as_setting(value: Any) -> str:
    """A parameter's value, as short as it can be read."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parameters(results: Results) -> Iterator[Table]:
    chosen = results.chosen.iloc[:, results.manifest.tuned]
    if chosen.empty:
        return
    columns, cells = [], []
    for position, (label, texts) in zip(results.manifest.tuned, chosen.items(), strict=True):
        points = {text: json.loads(text) for text in texts.dropna().unique()}
        for name in results.manifest.varied(position):
            columns.append(Column(name, str(label)))
            settings = {text: _setting(point, name) for text, point in points.items()}
            cells.append([settings.get(text, DASH) for text in texts])
    yield by_case(
        "parameters",
        "Chosen parameters",
        chosen.index,
        columns,
        [[column[i] for column in cells] for i in range(len(chosen))],
        {},
        legend="" if is_oracle(results) else f"Parameters are {results.selection}.",
        caution=caution(results),
    )


def _setting(point: dict[str, Any], name: str) -> Cell:
    value = point.get(name, "default")
    return Cell(as_setting(value), value if type(value) in (int, float) else None)


def optimism(results: Results) -> Iterator[Table]:
    metrics = (
        results.manifest.metrics if results.manifest.has_truth and results.manifest.grids else ()
    )
    tables = {each.name: results.optimism(each.name) for each in metrics}
    rows = [
        [Cell(label), Cell(metric), number(oracle), number(honest), number(gain, sign="+")]
        for metric, table in tables.items()
        for label, oracle, honest, gain in table.itertuples()
    ]
    if rows:
        yield Table(
            "optimism",
            "What choosing with the true labels adds",
            columns_named("algorithm", "metric", "oracle", "honest", "optimism"),
            rows,
            legend=(
                "Means over the same cases, from the same fits. Optimism is positive where the "
                "oracle looks better, also if lower is better."
            ),
            caution=sentences(
                "Oracle parameters are chosen with the true labels that they are scored on;",
                f"honest ones are {results.optimism().attrs['selection']}.",
                PARTIAL if results.partial else "",
            ),
        )

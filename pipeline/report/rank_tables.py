"""The tables of rankings and of significance tests."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fuzzsweep.pipeline.report.cautions import BEST_FIVE, caution
from fuzzsweep.pipeline.report.document import (
    Cell,
    Column,
    Row,
    Table,
    best_of,
    columns_named,
    counted,
    interval,
    noise_name,
    number,
    probability,
    sentences,
    spread,
    whole,
)
from fuzzsweep.pipeline.report.verdict import (
    overruled,
    reference_tests,
    sample_size,
    too_few,
    unit_name,
)
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import index_means
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.ranking import places
from fuzzsweep.pipeline.stats.significance import (
    ALPHA,
    FEWEST_FOR_INTERVALS,
    Difference,
    units_needed,
)
from fuzzsweep.sweeps.measures import Measure

_MOST_LEVELS = 40
_RANKED = [
    Column("algorithm"),
    *(Column(name, "rank") for name in ("by TOPSIS", "by the tests")),
    *(Column(name, "closeness") for name in ("value", "95% interval")),
]
_TESTED = columns_named("difference", "95% interval", "win", "tie", "loss", "p", "corrected p")


def _numbers(values: pd.Series, sign: int) -> list[Cell]:
    best = best_of(values.tolist(), sign)
    return [number(value, best=is_best) for value, is_best in zip(values, best, strict=True)]


def ranks_left_open(row: Any, dash: str = "–") -> str:
    """Of a row of `Comparison.ranking`."""
    return dash.join(dict.fromkeys(f"{end:.0f}" for end in (row.rank_low, row.rank_high)))


def _ranked(comparison: Comparison) -> list[Row]:
    table = comparison.ranking
    return [
        [
            Cell(row.Index),
            whole(row.rank),
            Cell(ranks_left_open(row), row.rank_low),
            score,
            interval(row.low, row.high),
        ]
        for row, score in zip(table.itertuples(), _numbers(table["closeness"], 1), strict=True)
    ]


def _intervals(results: Results, n: int) -> str:
    """What the intervals of a table mean, given its fewest units."""
    few = f"None is shown for fewer than {counted(FEWEST_FOR_INTERVALS, unit_name(results))}."
    return sentences(
        "Each 95% interval is widened so that all of one comparison hold at once.",
        few if n < FEWEST_FOR_INTERVALS else "A dash means that the scores give no bounds.",
    )


def ranking(
    results: Results, measure: Measure, comparison: Comparison, caveat: str, suffix: str = ""
) -> Table:
    order = comparison.ranking.index
    means = comparison.means[order]
    extras = {Column(f"mean {measure.name}"): _numbers(means, measure.sign)}
    for normalize in ("vector", "minmax"):
        ranks = places(comparison.closeness(normalize)[order].to_numpy())
        extras[Column(normalize, "rank if normalised")] = [whole(rank) for rank in ranks]
    if is_best_five := results.manifest.aggregate == "best-five":
        tops = results.table(measure.name, "best-five").loc[comparison.table.index, order]
        scores = Comparison(tops, comparison.units, comparison.sign).closeness()[order]
        extras[Column("closeness", "best five")] = _numbers(scores, 1)
    return Table(
        f"{measure.name}-ranking{suffix}",
        f"TOPSIS ranking on {measure.title}",
        [*_RANKED, *extras],
        [[*row, *more] for row, *more in zip(_ranked(comparison), *extras.values(), strict=True)],
        legend=sentences(
            f"Every case at every noise level is a criterion ({len(comparison.table):,} in all),",
            f"without normalisation, and each {unit_name(results)} counts once.",
            sample_size(results, comparison.n),
            "The ranks by the tests are those left open at 95% confidence.",
            _intervals(results, comparison.n),
        ),
        caution=sentences(
            *overruled(comparison),
            caveat,
            BEST_FIVE if is_best_five else "",
            caution(results, measure.name),
        ),
    )


def ranking_by_noise(
    results: Results, measure: Measure, comparison: Comparison, caveat: str
) -> Iterator[Table]:
    levels: list[Any] = list(comparison.table.groupby(["noise", "level"], sort=False))
    if len(levels) < 2:
        return
    rows = []
    for noise, part in spread(levels, _MOST_LEVELS):
        within = Comparison(part, comparison.units, comparison.sign)
        rows += [[Cell(noise_name(*noise)), whole(within.n), *row] for row in _ranked(within)]
    some = f"These are {_MOST_LEVELS} of {len(levels):,} levels."
    yield Table(
        f"{measure.name}-ranking-by-noise",
        f"TOPSIS ranking on {measure.title} at each noise level",
        [*columns_named("noise", "n"), *_RANKED],
        rows,
        legend=sentences(
            f"Each level is ranked and tested on its own; n counts {unit_name(results)}s.",
            _intervals(results, min(results.units[part.index].nunique() for _, part in levels)),
            some if len(levels) > _MOST_LEVELS else "",
        ),
        caution=sentences(caveat, caution(results, measure.name)),
    )


def _tested(each: Difference) -> Row:
    return [
        number(each.mean, sign="+")._replace(marked=each.significant),
        interval(each.low, each.high, "+"),
        *map(whole, (each.wins, each.ties, each.losses)),
        Cell(probability(each.p), each.p),
        Cell(probability(each.corrected), each.corrected, marked=each.significant),
    ]


def _test_legend(results: Results, family: Sequence[Difference]) -> str:
    n = max(each.n for each in family)
    return sentences(
        sample_size(results, n),
        "Some pairs have fewer." if any(each.n < n for each in family) else "",
        "The interval is Student's for the mean, and allows for no failure rarer than those seen.",
        _intervals(results, min(each.n for each in family)),
        "The p is from Wilcoxon's two-sided signed-rank test, which decides if they disagree.",
        "A star marks a p that is below",
        f"{ALPHA} after Holm's correction for {counted(len(family), 'comparison')}.",
        too_few(results, n, units_needed(len(family))),
    )


def pairs(results: Results, measure: Measure, comparison: Comparison, caveat: str) -> Table:
    return Table(
        f"{measure.name}-pairs",
        f"Each pair of algorithms on {measure.title}",
        [*columns_named("first", "second"), *_TESTED],
        [[Cell(each.first), Cell(each.second), *_tested(each)] for each in comparison.pairs],
        legend=f"The first minus the second. {_test_legend(results, comparison.pairs)}",
        caution=sentences(caveat, caution(results, measure.name)),
    )


def against_reference(results: Results, measure: Measure) -> Iterator[Table]:
    reference = results.manifest.reference
    for name, whom, ablations in (("reference", "rival", False), ("ablations", "ablation", True)):
        if family := reference_tests(results, measure, ablations=ablations):
            yield Table(
                f"{measure.name}-{name}",
                f"{reference} against each {whom} on {measure.title}",
                [Column(whom), *_TESTED],
                [[Cell(each.second), *_tested(each)] for each in family],
                legend=(
                    f"{reference} minus the {whom}, on the cases that both have. "
                    + _test_legend(results, family)
                ),
                caution=caution(results, measure.name),
            )


def indices(results: Results) -> Table:
    """For a run without truth, in which nothing is marked as best."""
    return Table(
        "indices",
        "Mean of each index",
        columns_named("algorithm", *(each.title for each in results.manifest.metrics)),
        [[Cell(label), *map(number, row)] for label, *row in index_means(results).itertuples()],
        legend="On the cases that all have. An index favours the methods that optimise its like.",
        caution=caution(results),
    )


def agreement(results: Results) -> Table:
    table = results.agreement()
    return Table(
        "agreement",
        "Agreement between algorithms",
        columns_named("algorithm", *results.algorithms),
        [[Cell(label), *map(number, row)] for label, *row in table.itertuples()],
        legend=(
            f"The mean {table.attrs['measure']} between their median trials, on a fixed sample of "
            "each case's points."
        ),
        names=1,
        caution=caution(results),
    )

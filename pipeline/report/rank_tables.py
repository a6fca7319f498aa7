"""The tables of rankings and of significance tests."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.report.cautions import BEST_FIVE, caution
from fuzzsweep.pipeline.report.scoreboard import ALL, Part, Scoreboard
from fuzzsweep.pipeline.report.table import (
    Column,
    Table,
    best_of,
    name_columns,
    numbers,
    rows_where,
    words,
)
from fuzzsweep.pipeline.report.verdict import (
    overruled,
    reference_tests,
    sample_size,
    too_few,
    unit_name,
)
from fuzzsweep.pipeline.report.wording import counted, probability, sentences, signed, whole
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import ROW, index_means
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.ranking import places
from fuzzsweep.pipeline.stats.significance import (
    ALPHA,
    FEWEST_FOR_INTERVALS,
    Difference,
    units_needed,
)

_OPEN_RANKS = "The ranks by the tests are those left open at 95% confidence."


def ranks_left_open(row: Any) -> str:
    """Of a row of `Comparison.ranking`."""
    return "-".join(dict.fromkeys(whole(end) for end in (row.rank_low, row.rank_high)))


def _ranked(comparisons: Sequence[Comparison], mean: str) -> list[Column]:
    """The rankings of these comparisons, one below the other."""
    rows = pd.concat([each.ranking.assign(mean=each.means) for each in comparisons])
    closest = np.concatenate([best_of(each.scores, 1) for each in comparisons])
    best = np.concatenate([best_of(e.means[e.scores.index], e.sign) for e in comparisons])
    return [
        words("algorithm", rows.index),
        numbers(mean, rows["mean"], best=rows_where(best)),
        numbers("rank by TOPSIS", rows["rank"], whole),
        numbers("from", rows["rank_low"], whole, group="rank by the tests"),
        numbers("to", rows["rank_high"], whole, group="rank by the tests"),
        numbers("value", rows["closeness"], group="closeness", best=rows_where(closest)),
        numbers("low", rows["low"], group="closeness"),
        numbers("high", rows["high"], group="closeness"),
    ]


def _intervals(results: Results, n: int) -> str:
    """What the intervals of a table mean, given its fewest units."""
    few = f"None is shown for fewer than {counted(FEWEST_FOR_INTERVALS, unit_name(results))}."
    return sentences(
        "Low and high are the ends of 95% intervals, which hold for all algorithms at once.",
        few if n < FEWEST_FOR_INTERVALS else "A dash means that the scores give no bounds.",
    )


def ranking(board: Scoreboard, part: Part, suffix: str = "") -> Table:
    results, measure, comparison = board.results, board.measure, part.comparison
    order, columns = comparison.scores.index, _ranked([comparison], f"mean {measure.name}")
    for normalize in ("vector", "minmax"):
        ranks = places(comparison.closeness(normalize)[order].to_numpy())
        columns.append(numbers(normalize, ranks, whole, group="rank if normalised"))
    if is_best_five := results.manifest.aggregate == "best-five":
        tops = results.table(measure.name, "best-five").loc[comparison.table.index, order]
        scores = Comparison(tops, comparison.units, comparison.sign).closeness()[order]
        best = rows_where(best_of(scores, 1))
        columns.append(numbers("closeness", scores, group="best five", best=best))
    has_ablations = len(results.manifest.contending) < len(results.algorithms)
    return Table(
        f"{measure.name}-ranking{suffix}",
        f"TOPSIS ranking on {measure.title}",
        columns,
        legend=sentences(
            f"Every case at every noise level is a criterion ({len(comparison.table):,} in all),",
            f"without normalisation, and each {unit_name(results)} counts once.",
            sample_size(results, comparison.n),
            "Ablations are not ranked." if has_ablations else "",
            _OPEN_RANKS,
            _intervals(results, comparison.n),
        ),
        caution=sentences(
            *overruled(comparison), part.caveat, BEST_FIVE if is_best_five else "", board.caution
        ),
        is_for_papers=measure == results.manifest.measure(),
    )


def _keys(keys: pd.DataFrame) -> tuple[list[Column], dict[str, str]]:
    """As columns if they name any dataset or noise, and otherwise as the table's tags."""
    columns = name_columns(keys)
    tags = {each.name: each.texts[0] for each in columns if set(each.texts) in ({ALL}, {""})}
    return [each for each in columns if each.name not in tags], tags


def rankings(
    board: Scoreboard, parts: Sequence[Part], where: str, suffix: str = ""
) -> Iterator[Table]:
    """Each part's own ranking. `where` says what the parts are."""
    if not parts:
        return
    rows = [part for part in parts for _ in part.comparison.scores]
    names, tags = _keys(pd.DataFrame([(p.dataset, p.noise, p.level) for p in rows], columns=ROW))
    algorithms, *columns = _ranked([part.comparison for part in parts], "mean")
    is_incomplete = any(part.caveat for part in parts)
    yield Table(
        f"rankings{suffix}",
        f"Ranking on {board.measure.title} {where}",
        [
            *names,
            algorithms,
            numbers("n", [part.comparison.n for part in rows], whole),
            *columns,
        ],
        names=len(names) + 1,
        legend=sentences(
            f"Each is ranked and tested on its own; n counts {unit_name(board.results)}s.",
            _OPEN_RANKS,
            _intervals(board.results, min(part.comparison.n for part in parts)),
        ),
        caution=sentences(
            "Each keeps to the cases that all of its algorithms have." if is_incomplete else "",
            board.caution,
        ),
        tags={"metric": board.measure.name, **tags},
    )


def _tests(
    board: Scoreboard,
    family: str,
    title: str,
    by_dataset: Mapping[str, Sequence[Difference]],
    caveat: str = "",
) -> Iterator[Table]:
    """The tests of all datasets together come first. Each dataset's are corrected on their own."""
    results, overall = board.results, by_dataset[ALL]
    tests = [(dataset, each) for dataset, some in by_dataset.items() for each in some]
    if not overall:
        return
    rows, n = pd.DataFrame([each for _, each in tests]), max(each.n for each in overall)
    names, tags = _keys(pd.DataFrame({"dataset": [dataset for dataset, _ in tests]}))
    stars = rows_where([each.significant for _, each in tests])
    yield Table(
        "tests",
        f"{title} on {board.measure.title}",
        [
            *names,
            *(words(name, rows[name]) for name in ("first", "second")),
            numbers("mean", rows["mean"], signed, group="difference", starred=stars),
            *(numbers(n, rows[n], signed, group="difference") for n in ("median", "low", "high")),
            numbers("win", rows["wins"], whole),
            numbers("tie", rows["ties"], whole),
            numbers("loss", rows["losses"], whole),
            numbers("p", rows["p"], probability),
            numbers("corrected p", rows["corrected"], probability, starred=stars),
        ],
        names=len(names) + 2,
        legend=sentences(
            f"The first minus the second, {unit_name(results)} by {unit_name(results)}.",
            "The p is from Wilcoxon's two-sided signed-rank test, and a star marks one below",
            f"{ALPHA} after Holm's correction for {counted(len(overall), 'comparison')}.",
            "Each dataset is also tested on its own." if len(tests) > len(overall) else "",
            sample_size(results, n),
            "Some pairs have fewer." if any(each.n < n for each in overall) else "",
            too_few(results, n, units_needed(len(overall))),
            "Low and high are the ends of the median's 95% interval, corrected for all pairs.",
        ),
        caution=sentences(caveat, board.caution),
        tags={"metric": board.measure.name, "family": family, **tags},
    )


def pairs(board: Scoreboard) -> Iterator[Table]:
    if board.overall:
        families = {p.dataset: p.comparison.pairs for p in [board.overall[0], *board.by_dataset]}
        yield from _tests(board, "pairs", "Each pair of algorithms", families, board.caveat)


def against_reference(board: Scoreboard) -> Iterator[Table]:
    results, reference = board.results, board.results.manifest.reference
    if reference is None or not results.manifest.has_truth:
        return
    tables = {ALL: board.table} | {n: board.table.loc[t.index] for n, t in board.datasets.items()}
    for whom in ("rival", "ablation"):
        families = {
            dataset: reference_tests(board, table, ablations=whom == "ablation")
            for dataset, table in tables.items()
        }
        yield from _tests(board, f"{whom}s", f"{reference} against each {whom}", families)


def indices(results: Results) -> Table:
    """For a run without truth, in which nothing is marked as best."""
    means = index_means(results)
    return Table(
        "indices",
        "Mean of each index",
        [
            words("algorithm", means.index),
            *(numbers(each.title, means[each.name]) for each in results.manifest.metrics),
        ],
        legend="On the cases that all have. An index favours the methods that optimise its like.",
        caution=caution(results),
        is_for_papers=True,
    )


def agreement(results: Results) -> Table:
    table = results.agreement()
    return Table(
        "agreement",
        "Agreement between algorithms",
        [words("algorithm", table.index), *(numbers(name, table[name]) for name in table)],
        legend=(
            f"The mean {table.attrs['measure']} between their median trials, on a fixed sample of "
            "each case's points."
        ),
        caution=caution(results),
    )

"""Prints a run's problems and its ranking."""

from typing import Any

import pandas as pd

from fuzzsweep.pipeline.cli.output import print_columns
from fuzzsweep.pipeline.report.rank_tables import ranks_left_open
from fuzzsweep.pipeline.report.verdict import headline, overruled, sample_size
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import comparable_parts, index_means, problem_counts
from fuzzsweep.pipeline.stats.comparison import Comparison

_MOST_PROBLEMS = 10
_MOST_RANKINGS = 3  # the report has the rest


def problems(results: Results) -> list[dict[str, Any]]:
    """Failed, skipped and collapsed fits, counted by algorithm and cause."""

    return list(problem_counts(results).to_dict("records"))


def print_problems(results: Results) -> None:
    found = problems(results)
    for each in found[:_MOST_PROBLEMS]:
        cause = f": {each['cause']}" if each["cause"] else ""
        print(f"  {each['fits']:,} {each['status']} in {each['algorithm']}{cause}")
    if len(found) > _MOST_PROBLEMS:
        print(f"  and {len(found) - _MOST_PROBLEMS:,} more kinds: see the report")
    if results.rows.failed.any():
        print("The column `note` of `fits` has the tracebacks; --retry-failed tries those again.")
    if mixed := results.rows.mixed_versions:
        print(mixed)


def _print_indices(results: Results) -> None:

    print("\nWithout a truth there is no winner: indices mislead across methods. Their means:")
    means = index_means(results).map("{:.4g}".format)
    print_columns([["", *means.columns], *means.itertuples()])
    agreement = results.agreement()
    print(f"Agreement between methods ({agreement.attrs['measure']}):")
    print_columns([["", *agreement.columns], *agreement.map("{:.3f}".format).itertuples()])


def _print_comparison(results: Results, table: pd.DataFrame, caveat: str) -> None:
    measure = results.manifest.measure()
    comparison = Comparison(table, results.units, measure.sign)
    extent = caveat or f"Criteria, one for each case and noise level: {len(table):,}."
    print(f"\nTOPSIS on {measure.name}, no normalisation. {extent}")
    lines = [
        [row.rank, row.Index, f"{row.closeness:.4f}", f"{mean:.4f}", ranks_left_open(row)]
        for row, mean in zip(
            comparison.ranking.itertuples(),
            comparison.means[comparison.scores.index],
            strict=True,
        )
    ]
    headings = ["", "algorithm", "closeness", f"mean {measure.name}", "rank by the tests"]
    print_columns([headings, *lines])
    if comparison.pairs:
        answer = f"{headline(comparison, measure)}."
        print(answer, *overruled(comparison), sample_size(results, comparison.n))


def print_ranking(results: Results) -> None:

    measure = results.manifest.measure()
    if results.manifest.has_truth:
        for table, caveat in comparable_parts(results)[:_MOST_RANKINGS]:
            _print_comparison(results, table, caveat)
    else:
        _print_indices(results)
    if results.selection:
        print(f"Parameters are {results.selection}.")
    if results.choices.select == "oracle" and len(optimism := results.optimism()):
        print(f"Mean {measure.name} beside that of parameters {optimism.attrs['selection']}:")
        print_columns([["", *optimism.columns], *optimism.map("{:.4f}".format).itertuples()])

"""What the commands print."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fuzzsweep.pipeline.results.results import Results

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
_MOST_PROBLEMS = 10
_MOST_RANKINGS = 3  # the report has the rest


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def print_columns(rows: Iterable[Sequence[object]]) -> None:
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def problems(results: "Results") -> list[dict[str, Any]]:
    """Failed, skipped and collapsed fits, counted by algorithm and cause."""
    from fuzzsweep.pipeline.results.summaries import problem_counts

    return list(problem_counts(results).to_dict("records"))


def print_problems(results: "Results") -> None:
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


def _print_indices(results: "Results") -> None:
    from fuzzsweep.pipeline.results.summaries import index_means

    print("\nWithout a truth there is no winner: indices mislead across methods. Their means:")
    means = index_means(results).map("{:.4g}".format)
    print_columns([["", *means.columns], *means.itertuples()])
    agreement = results.agreement()
    print(f"Agreement between methods ({agreement.attrs['measure']}):")
    print_columns([["", *agreement.columns], *agreement.map("{:.3f}".format).itertuples()])


def print_ranking(results: "Results") -> None:
    from fuzzsweep.pipeline.report.rank_tables import ranks_left_open
    from fuzzsweep.pipeline.report.verdict import headline, overruled, sample_size
    from fuzzsweep.pipeline.results.summaries import comparable_parts
    from fuzzsweep.pipeline.stats.comparison import Comparison

    measure = results.manifest.measure()
    if not results.manifest.has_truth:
        _print_indices(results)
    for table, caveat in (
        comparable_parts(results)[:_MOST_RANKINGS] if results.manifest.has_truth else ()
    ):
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
    if results.selection:
        print(f"Parameters are {results.selection}.")
    if results.choices.select == "oracle" and len(optimism := results.optimism()):
        print(f"Mean {measure.name} beside that of parameters {optimism.attrs['selection']}:")
        print_columns([["", *optimism.columns], *optimism.map("{:.4f}".format).itertuples()])


def check_folders_above(file: Path) -> None:
    """Refuse to write below a file: the system's error for that would suggest a full disk."""
    for above in filter(Path.is_file, file.parents):
        raise ValueError(f"{above} is a file, not a folder.")

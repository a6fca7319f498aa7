"""What `rank` reads from a run or a table, and how it prints the rankings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzsweep.datasets.frames import read_frame
from fuzzsweep.pipeline.cli.output import print_columns
from fuzzsweep.pipeline.report.cautions import caution
from fuzzsweep.pipeline.report.verdict import overruled, unit_name
from fuzzsweep.pipeline.report.wording import in_words
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import comparable_parts, criteria_of
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.criteria import Criteria, Ranked
from fuzzsweep.pipeline.stats.foreign import Reading, criteria_in
from fuzzsweep.pipeline.stats.ranking import places

_MOST_NAMES = 12


def of_run(folder: Path, metrics: list[str]) -> Criteria:

    results = Results(folder)
    criteria = criteria_of(results, metrics)
    remarks = [caution(results, *metrics[:1])]
    if results.units.value_counts().nunique() > 1:
        remarks.append(f"Each {unit_name(results)} counts once, however many criteria it has.")
    if len(metrics) < 2 and (parts := comparable_parts(results, *metrics)):
        table, sign = parts[0][0], results.manifest.measure(*metrics).sign
        remarks += overruled(Comparison(table, results.units, sign))
    return replace(criteria, remarks=tuple(filter(None, remarks)))


def of_table(file: Path, reading: Reading, **format: Any) -> Criteria:

    frame = read_frame(file, header=True, **format)
    try:
        return criteria_in(frame, reading)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error


def _part_as_record(ranked: Ranked) -> dict[str, Any]:
    ranking = [{"name": name, "score": score} for name, score in ranked.scores.items()]
    return {"ranking": ranking, "criteria": len(ranked.table), "caveat": ranked.caveat}


def print_rankings(criteria: Criteria, rankings: list[Ranked], weights: list[str]) -> None:

    names = criteria.table.index.get_level_values(0).unique()
    print(f"TOPSIS on {in_words(names, _MOST_NAMES)}")
    print(f"Normalisation: {criteria.normalize}. Weights: {', '.join(weights) or 'equal'}.")
    print(f"Lower is better for: {', '.join(criteria.costs) or 'none'}.", *criteria.remarks)
    if criteria.assumed:
        print(f"Higher is taken as better for {in_words(criteria.assumed, _MOST_NAMES)}.")
    for scores, table, caveat in rankings:
        print("\n" + (caveat or f"Criteria: {len(table):,}."))
        lines = zip(
            places(scores.to_numpy()), scores.index, scores.map("{:.4f}".format), strict=True
        )
        print_columns([["", "name", "closeness"], *lines])


def as_record(criteria: Criteria, rankings: list[Ranked]) -> dict[str, Any]:
    first, *rest = map(_part_as_record, rankings)
    used = {"normalize": criteria.normalize, "weights": criteria.weights, "cost": criteria.costs}
    notes = {"assumed": criteria.assumed, "remarks": criteria.remarks}
    return first | used | notes | {"complete": rest[0] if rest else None}

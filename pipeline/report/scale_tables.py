"""The table of ODS and OIS, laid out as papers on the Berkeley benchmark print it."""

from collections.abc import Iterator

import pandas as pd

from fuzzsweep.pipeline.report.cautions import caution
from fuzzsweep.pipeline.report.document import (
    Cell,
    Column,
    Row,
    Table,
    best_of,
    in_words,
    noise_name,
    number,
    sentences,
)
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.scales import Pooling, has_all_scales
from fuzzsweep.sweeps.measures import Measure

_CAUTION = "ODS and OIS are chosen with the true labels that they are scored on."


def _rows(results: Results, measures: list[Measure], where: tuple[str, str, float]) -> list[Row]:
    """For each algorithm that has a score on this dataset at this noise."""
    columns = [
        (best(measure.name, *where).iloc[results.manifest.contending], measure.sign)
        for measure in measures
        for best in (results.ods, results.ois)
    ]
    scores = pd.concat([column for column, _ in columns], axis="columns")
    marks = zip(*(best_of(column.tolist(), sign) for column, sign in columns), strict=True)
    return [
        [Cell(label), *(number(v, best=b) for v, b in zip(values, best, strict=True))]
        for (label, values), best in zip(scores.iterrows(), marks, strict=True)
        if values.notna().any()
    ]


def optimal_scales(results: Results) -> Iterator[Table]:
    """Only if some algorithm has a grid, whose candidates are the scales."""
    labelled = [each for each in results.manifest.metrics if each.needs_truth]
    measures = [each for each in labelled if has_all_scales(results.rows, each.name)]
    if not (
        results.manifest.has_truth
        and measures
        and set(results.manifest.grids) & set(results.manifest.contending)
    ):
        return
    groups = results.scenes.droplevel("case").unique().tolist()
    stubs = {"dataset": [dataset for dataset, *_ in groups]}
    stubs["noise"] = [noise_name(noise, level) for _, noise, level in groups]
    stubs = {name: texts for name, texts in stubs.items() if len(set(texts)) > 1}
    rows = [
        [*(Cell(texts[position]) for texts in stubs.values()), *row]
        for position, where in enumerate(groups)
        for row in _rows(results, measures, where)
    ]
    if not rows:
        return
    pooled = in_words(each.name for each in measures if Pooling(results.rows, each).is_pooled)
    left_out = in_words(each.name for each in labelled if each not in measures)
    yield Table(
        "ods-ois",
        "Optimal dataset scale and optimal image scale",
        [
            *map(Column, [*stubs, "algorithm"]),
            *(Column(name, each.name) for each in measures for name in ("ODS", "OIS")),
        ],
        rows,
        legend=sentences(
            "ODS takes the grid's best setting for a whole dataset at one noise level, and OIS",
            "each case's best, for each metric by itself.",
            f"Cases are pooled as in the Berkeley benchmark for {pooled}." if pooled else "",
            f"Left out, as computed for the selected fits only: {left_out}." if left_out else "",
        ),
        caution=sentences(_CAUTION, caution(results)),
        names=len(stubs) + 1,
    )

"""The tables of parameters: those chosen, what the true labels add, and ODS and OIS."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.report.cautions import PARTIAL, caution, is_oracle
from fuzzsweep.pipeline.report.score_tables import by_case
from fuzzsweep.pipeline.report.table import (
    Column,
    Table,
    best_of,
    case_columns,
    numbers,
    rows_where,
    words,
)
from fuzzsweep.pipeline.report.wording import in_words, sentences, signed
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.scales import Pooling, has_all_scales

_AT_SCALES = "ODS and OIS are chosen with the true labels that they are scored on."


def as_setting(value: Any) -> str:
    """A parameter's value, as short as it can be read."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _settings(label: str, name: str, texts: pd.Series) -> Column:
    """One parameter's column, from the chosen `params` of each case."""
    values = {text: json.loads(text).get(name, "default") for text in texts.dropna().unique()}
    if all(type(value) in (int, float) for value in values.values()):
        return numbers(name, texts.map(values), _number, group=label)
    return words(name, (as_setting(values.get(text, "")) for text in texts), group=label)


def _number(value: float) -> str:
    return as_setting(int(value) if value.is_integer() else value)


def parameters(results: Results) -> Iterator[Table]:
    manifest = results.manifest
    columns = [
        _settings(results.algorithms[position], name, results.chosen.iloc[:, position])
        for position in manifest.tuned
        for name in manifest.varied(position)
    ]
    if columns:
        legend = "" if is_oracle(results) else f"Parameters are {results.selection}."
        texts = {"legend": legend, "caution": caution(results)}
        yield by_case(
            results, "parameters", "Chosen parameters", results.scenes, columns, (), **texts
        )


def optimism(results: Results) -> Iterator[Table]:
    manifest = results.manifest
    metrics = manifest.metrics if manifest.has_truth and manifest.grids else ()
    tables = {each.name: results.optimism(each.name) for each in metrics}
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        return
    rows = pd.concat(tables, names=["metric"]).reset_index()
    yield Table(
        "optimism",
        "What choosing with the true labels adds",
        [
            *(words(name, rows[name]) for name in ("algorithm", "metric")),
            *(numbers(name, rows[name]) for name in ("oracle", "honest")),
            numbers("optimism", rows["optimism"], signed),
        ],
        names=2,
        legend=(
            "Means over the same cases, from the same fits. Optimism is positive where the "
            "oracle looks better, also if lower is better."
        ),
        caution=sentences(
            "Oracle parameters are chosen with the true labels that they are scored on;",
            f"honest ones are {next(iter(tables.values())).attrs['selection']}.",
            PARTIAL if results.partial else "",
        ),
    )


def optimal_scales(results: Results) -> Iterator[Table]:
    """As papers on the Berkeley benchmark print them. A grid's candidates are the scales."""
    manifest = results.manifest
    labelled = [each for each in manifest.metrics if each.needs_truth]
    measures = [each for each in labelled if has_all_scales(results.rows, each.name)]
    if not (manifest.has_truth and measures and set(manifest.grids) & set(manifest.contending)):
        return
    groups, kinds = (
        results.scenes.droplevel("case").unique(),
        {"ODS": results.ods, "OIS": results.ois},
    )
    labels, columns = results.algorithms[manifest.contending], []
    for measure in measures:
        for kind, at_scale in kinds.items():
            scores = np.array([at_scale(measure.name, *where)[labels] for where in groups])
            columns.append(
                (measure.name, kind, scores.ravel(), best_of(scores, measure.sign).ravel())
            )
    is_scored = ~np.isnan([scores for _, _, scores, _ in columns]).all(axis=0)
    if not is_scored.any():
        return
    rows = groups.repeat(len(labels))[is_scored]
    names = case_columns(rows, results.scenes) if len(groups) > 1 else []
    pooled = in_words(each.name for each in measures if Pooling(results.rows, each).is_pooled)
    left_out = in_words(each.name for each in labelled if each not in measures)
    yield Table(
        "ods-ois",
        "Optimal dataset scale and optimal image scale",
        [
            *names,
            words("algorithm", np.tile(labels, len(groups))[is_scored]),
            *(
                numbers(kind, scores[is_scored], group=metric, best=rows_where(best[is_scored]))
                for metric, kind, scores, best in columns
            ),
        ],
        names=len(names) + 1,
        legend=sentences(
            "ODS takes the grid's best setting for a whole dataset at one noise level, and OIS",
            "each case's best, for each metric by itself.",
            f"Cases are pooled as in the Berkeley benchmark for {pooled}." if pooled else "",
            f"Left out, as computed for the selected fits only: {left_out}." if left_out else "",
        ),
        caution=sentences(_AT_SCALES, caution(results)),
        is_for_papers=True,
    )

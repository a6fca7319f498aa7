"""The tables of failed, skipped and collapsed fits."""

from collections.abc import Iterator

import pandas as pd

from fuzzsweep.pipeline.report.cautions import brief_caution
from fuzzsweep.pipeline.report.document import Block, Cell, Column, Table, columns_named, whole
from fuzzsweep.pipeline.report.score_tables import by_case
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.rows import SCENE
from fuzzsweep.pipeline.results.summaries import problem_counts

_MOST_FITS = 50_000
_LONGEST_CAUSE = 300


def _cause(text: str) -> Cell:
    return Cell(text if len(text) <= _LONGEST_CAUSE else f"{text[:_LONGEST_CAUSE]}...")


def problems(results: Results) -> Iterator[Block]:
    fits = results.problems
    if fits.empty:
        yield "No fit failed, was skipped or collapsed."
        return
    yield (
        "A failed or skipped trial leaves its cell of the tables empty. "
        "A collapsed fit is scored like any other."
    )
    yield Table(
        "problems",
        "Problems by cause",
        columns_named("status", "algorithm", "fits", "cause"),
        [
            [Cell(status), Cell(algorithm), whole(count), _cause(cause)]
            for status, algorithm, cause, count in problem_counts(results).itertuples(index=False)
        ],
        caution=brief_caution(results),
    )
    failures_first = fits.sort_values("status", key=lambda s: s != "failed", kind="stable")
    details = ["status", "algorithm", "params"]
    trials: dict[tuple[str, ...], list[str]] = {}
    listed = failures_first[[*SCENE, *details, "cause", "trial"]].head(_MOST_FITS)
    for *key, trial in listed.itertuples(index=False):
        if str(trial) not in (which := trials.setdefault(tuple(key), [])):  # in another draw
            which.append(str(trial))
    every = results.manifest.trials
    yield by_case(
        "problem-fits",
        "Each fit with a problem",
        pd.MultiIndex.from_tuples([key[: len(SCENE)] for key in trials], names=SCENE),
        [*map(Column, (*details, "trials", "cause"))],
        [
            [
                *map(Cell, key[len(SCENE) : -1]),
                Cell("all" if len(which) == every else ", ".join(which)),
                _cause(key[-1]),
            ]
            for key, which in trials.items()
        ],
        {},
        legend=(f"These are {len(listed):,} of {len(fits):,}. " if len(listed) < len(fits) else "")
        + "In Python, results.problems has every one, with its traceback.",
        caution=brief_caution(results),
    )

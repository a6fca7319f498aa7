"""Turns contingency tables into scores, many tables at a time and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.metrics import METRICS
from fuzzsweep.algorithms.scoring.tables import Scores, Tables
from fuzzsweep.pipeline.results.journal import Record

# Positions, their counts (positions, clusters, classes), and the number of classes in each truth.
Stack: TypeAlias = tuple[NDArray[np.intp], NDArray[Any], Sequence[int]]

CELLS_AT_ONCE = 1 << 20


def table_scores(stacks: Iterable[Stack], size: int, metrics: Sequence[str]) -> dict[str, Scores]:
    """Each metric at `size` positions, over all truths; NaN where there is no table."""
    if not metrics:
        return {}
    alike = defaultdict(list)
    truths = np.zeros(size)
    for positions, counts, classes in stacks:
        truths[positions], start = len(classes), 0
        for truth, width in enumerate(classes):
            alike[truth, counts.shape[1], width].append(
                (positions, counts[..., start:][..., :width])
            )
            start += width
    best = {name: np.full(size, np.nan) for name in metrics if METRICS[name].best_truth}
    sums = {name: np.zeros(size) for name in metrics if name not in best}
    for (_, height, width), parts in sorted(alike.items()):  # so truths are added in their order
        positions, counts = map(np.concatenate, zip(*parts, strict=True))
        step = max(1, CELLS_AT_ONCE // (height * width))
        for start in range(0, len(counts), step):
            tables, here = Tables(counts[start : start + step]), positions[start : start + step]
            for name in sums:
                sums[name][here] += METRICS[name].of(tables)
            for name in best:
                best[name][here] = np.fmax(best[name][here], METRICS[name].of(tables))
    return best | {name: total / np.where(truths, truths, np.nan) for name, total in sums.items()}


def record_scores(records: Sequence[Record], metrics: Sequence[str]) -> dict[str, Scores]:
    """Each metric for the fits of these records, one after the other."""

    def stacks() -> Iterator[Stack]:
        start = 0
        for record in records:
            for positions, counts in record.tables():
                yield start + positions, counts, record.classes
            start += len(record.seed)

    return table_scores(stacks(), sum(len(record.seed) for record in records), metrics)

"""What is kept of a fit, and how a batch of those becomes a line of the journal."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.pipeline.execute.batch import Batch
from fuzzsweep.pipeline.results.journal import Outcomes, pack

_NOTE_LENGTH = 4000


class Observed(NamedTuple):
    seconds: float
    codes: NDArray[Any]  # (N,)
    table: NDArray[Any]  # (clusters, the classes of every truth)
    glimpse: bytes
    values: dict[str, float]
    collapsed: bool
    note: str


def as_outcomes(batch: Batch, results: list[Observed | str], wall: float = 0.0) -> Outcomes:
    """For the batch's first fits; a string is the cause of a failure."""
    fitted = [each for each in results if not isinstance(each, str)]

    def column(read: Callable[[Observed], Any], failed: Any) -> list[Any]:
        return [failed if isinstance(each, str) else read(each) for each in results]

    notes = (each if isinstance(each, str) else each.note for each in results)
    return Outcomes(
        scene=batch.scene.digest,
        classes=list(batch.scene.facts.classes),
        candidate=[candidate for candidate, _ in batch.fits[: len(results)]],
        seed=[seed for _, seed in batch.fits[: len(results)]],
        seconds=column(lambda each: round(each.seconds, 7), math.nan),
        wall=round(wall, 7),
        clusters=column(lambda each: len(each.table), 0),
        counts=pack(b"".join(each.table.astype("<u4").tobytes() for each in fitted)),
        glimpses=pack(b"".join(each.glimpse for each in fitted)),
        values={
            name: column(lambda each, name=name: each.values[name], math.nan)  # type: ignore[misc]
            for name in (fitted[0].values if fitted else ())
        },
        collapsed=np.flatnonzero(column(lambda each: each.collapsed, False)).tolist(),
        notes={
            position: note[-_NOTE_LENGTH:].encode(errors="backslashreplace").decode()
            for position, note in enumerate(notes)
            if note
        },
    )

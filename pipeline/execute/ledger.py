"""What the driver remembers of the journal."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fuzzsweep.pipeline.execute.batch import Fit
from fuzzsweep.pipeline.results.journal import Outcomes
from fuzzsweep.sweeps.measures import Measure


class Result(NamedTuple):
    scores: dict[str, float]
    glimpse: bytes


class Ledger:
    """Whether each finished fit is ok and, only for the candidates of searches, how it scored."""

    def __init__(self, watched: Collection[str], measures: Sequence[Measure]) -> None:
        """`watched` has the digests of the scenes on which searches run."""
        self._watched, self._measures = watched, measures
        self.ok: dict[str, dict[Fit, bool]] = defaultdict(dict)  # by scene
        self.results: dict[str, dict[Fit, Result]] = defaultdict(dict)

    def add(self, batch: Outcomes, *, failures: bool = True) -> None:
        fits = list(zip(batch.candidate, batch.seed, strict=True))
        states = zip(fits, map(bool, batch.clusters), strict=True)
        self.ok[batch.scene].update(states if failures else (each for each in states if each[1]))
        if batch.scene in self._watched:
            from fuzzsweep.pipeline.results.scores import batch_glimpses, batch_scores

            scores = {
                name: each.tolist() for name, each in batch_scores(batch, self._measures).items()
            }
            for i, glimpse in enumerate(batch_glimpses(batch).to_pylist()):
                own = {name: values[i] for name, values in scores.items()}
                self.results[batch.scene][fits[i]] = Result(own, glimpse)

"""Collects the outcomes of one scene's fits as a record for the journal."""

import math
from collections.abc import Sequence

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.pipeline.results.journal import Fit, Record, pack
from fuzzsweep.pipeline.worker.loaded_case import Observation
from fuzzsweep.pipeline.worker.steps import as_note
from fuzzsweep.sweeps.measures import Scorer
from fuzzsweep.sweeps.scenes import Scene


class Recorder:
    """With `is_new` it records fits, and otherwise only what is added to finished ones."""

    def __init__(self, scene: Scene, scorers: Sequence[Scorer], *, is_new: bool) -> None:
        self._is_new = is_new
        self._counts, self._label_samples = bytearray(), bytearray()
        self.record = Record(
            scene=scene.digest,
            classes=list(scene.facts.classes),
            candidate=[],
            seed=[],
            values={scorer.key: [] for scorer in scorers},
        )

    @property
    def nbytes(self) -> int:
        return len(self._counts)

    def _begin(self, fit: Fit, start: int) -> int:
        self.record.candidate.append(fit[0])
        self.record.seed.append(fit[1])
        self.record.starts.append(start)
        return len(self.record.seed) - 1

    def add(self, fit: Fit, fitted: Fitted, seconds: float, seen: Observation, start: int) -> None:
        """`start` is that of its label map in the pack. Each of its values must follow."""
        record, position = self.record, self._begin(fit, start)
        if not self._is_new:
            return
        record.seconds.append(round(seconds, 7))
        record.clusters.append(len(seen.table))
        if seen.clusters != len(seen.table):
            record.found[position] = seen.clusters
        self._counts += seen.table.astype("<u4").tobytes()
        self._label_samples += seen.label_sample.labels
        if fitted.attribute("collapsed_"):
            record.collapsed.append(position)
        if note := fitted.attribute("note_"):
            record.notes[position] = as_note(str(note))

    def add_value(self, key: str, value: float, details: Sequence[float] = ()) -> None:
        if details:
            self.record.details.setdefault(key, {})[len(self.record.values[key])] = [*details]
        self.record.values[key].append(value)

    def add_error(self, key: str, cause: str) -> None:
        self.record.errors.setdefault(key, {})[len(self.record.values[key])] = cause
        self.add_value(key, math.nan)

    def add_output(self, text: str) -> None:
        """Of the latest fit."""
        if text:
            self.record.output[len(self.record.seed) - 1] = text

    def add_failure(self, fit: Fit, cause: str) -> None:
        record, position = self.record, self._begin(fit, -1)
        if self._is_new:
            record.seconds.append(math.nan)
            record.clusters.append(0)
            record.notes[position] = cause
        for key in record.values:
            if self._is_new:
                self.add_value(key, math.nan)
            else:
                self.add_error(key, cause)

    def finish(self, wall: float, labels: str) -> Record:
        """`labels` is the name of the batch's pack."""
        record = self.record
        record.wall = round(wall, 7)
        record.counts, record.label_samples = (
            pack(bytes(self._counts)),
            pack(bytes(self._label_samples)),
        )
        if max(record.starts) < 0:
            record.starts = []
        else:
            record.labels = labels
        return record

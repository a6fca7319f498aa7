"""What the driver remembers of the journal: which fits are finished, and what searches need."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fuzzsweep.algorithms.scoring.agreement import stability
from fuzzsweep.pipeline.results.journal import FITS, Fit, Record, read_journal
from fuzzsweep.pipeline.results.label_maps import MapAddress
from fuzzsweep.pipeline.results.scores import record_scores
from fuzzsweep.sweeps.code.reads import Reads
from fuzzsweep.sweeps.measures import Measure


class Unscored(NamedTuple):
    """A fit that has been made, but lacks some measures or failed in them."""

    lacking: frozenset[str]  # their keys
    failed: frozenset[str]
    map: MapAddress | None


class ScoreIndex:
    """The state of each fit in the journal.

    A fit is finished once it has failed, or has a result for each of the `keys` of measures.
    """

    def __init__(self, keys: frozenset[str], searched: Sequence[Measure], changed: Reads) -> None:
        self._keys, self.changed = keys, changed
        self.ok: dict[str, dict[Fit, bool]] = defaultdict(dict)  # the finished fits, by scene
        self.unscored: dict[str, dict[Fit, Unscored]] = defaultdict(dict)
        self.reads: dict[str, set[str]] = defaultdict(set)  # every hash that a name has had
        self.voided: dict[str, set[str]] = defaultdict(set)  # by candidate or measure, the reads
        self.walls: dict[tuple[str, str], float] = defaultdict(float)  # by scene and a candidate
        self.counts: Counter[tuple[str, str]] = Counter()  # the fits that those seconds were for
        # By measure and scene: a fit's value, or its label sample if the measure compares trials.
        self._values: dict[Measure, dict[str, dict[Fit, Any]]]
        self._values = {measure: defaultdict(dict) for measure in searched}

    @classmethod
    def of_run(
        cls,
        run: Path,
        keys: frozenset[str],
        searched: Sequence[Measure],
        present_hashes: Callable[[list[str]], Reads],
        borrowed: Sequence[Record] = (),
    ) -> "ScoreIndex":
        """Read the journal; and again, without what is outdated, if something read has changed."""

        def read(changed: Reads) -> ScoreIndex:
            index = cls(keys, searched, changed)
            for record in chain(read_journal(run), borrowed):
                index.add(record)
            return index

        index = read({})
        present = present_hashes(sorted(index.reads))
        changed = {name: now for name, now in present.items() if index.reads[name] != {now}}
        index = read(changed) if changed else index
        index.reads = defaultdict(set, {name: {now} for name, now in present.items()})
        return index

    def _note_reads(self, record: Record, outdated: set[str]) -> None:
        for key, reads in record.reads.items():
            for name, then in reads.items():
                self.reads[name].add(then)
            if key in outdated:
                names = {
                    name for name, then in reads.items() if self.changed.get(name, then) != then
                }
                for whose in set(record.candidate) if key == FITS else [key]:
                    self.voided[whose] |= names

    def _add_each(self, record: Record, fits: list[Fit], held: set[str]) -> None:
        ok, unscored = self.ok[record.scene], self.unscored[record.scene]
        starts = record.starts or [-1] * len(fits)
        for position, (fit, start) in enumerate(zip(fits, starts, strict=True)):
            if record.clusters and not record.clusters[position]:
                ok[fit] = False
                unscored.pop(fit, None)
                continue
            before = (
                Unscored(self._keys, frozenset(), None) if record.clusters else unscored.get(fit)
            )
            if before is None:
                continue
            errors = {key for key in held if position in record.errors.get(key, ())}
            address = MapAddress(record.labels, start) if start >= 0 else before.map
            now = unscored[fit] = Unscored(
                before.lacking - held, before.failed - held | errors, address
            )
            if now.lacking:
                ok.pop(fit, None)
            else:
                ok[fit] = not now.failed
                if ok[fit]:
                    del unscored[fit]

    def add(self, record: Record) -> None:
        fits, outdated = record.fits, record.outdated(self.changed)
        ok, unscored = self.ok[record.scene], self.unscored[record.scene]
        held = record.values.keys() & self._keys - outdated
        self._note_reads(record, outdated)
        if FITS in outdated:
            for fit in fits:
                ok.pop(fit, None)
                unscored.pop(fit, None)
            return
        if record.clusters and held == self._keys and not (unscored or record.errors):
            ok.update(zip(fits, map(bool, record.clusters), strict=True))
        else:
            self._add_each(record, fits, held)
        if record.clusters:
            self.walls[record.scene, record.candidate[0]] += record.wall
            self.counts[record.scene, record.candidate[0]] += len(fits)
        for measure, kept in self._values.items():
            if measure.origin == "worker" and measure.key in held:
                values: Any = record.values[measure.key]
            elif measure.origin == "trials" and record.clusters:
                values = record.samples_by_fit()
            elif measure.origin == "table" and record.clusters:
                values = record_scores([record], [measure.name])[measure.name].tolist()
            else:
                continue
            kept[record.scene].update(zip(fits, values, strict=False))

    def forget_failures(self) -> None:
        """Count what has failed as not done: a fit, or only the measures that failed on it."""
        for scene, ok in self.ok.items():
            unscored = self.unscored[scene]
            for fit in [fit for fit, is_ok in ok.items() if not is_ok]:
                del ok[fit]
            for fit, (lacking, failed, address) in unscored.items():
                unscored[fit] = Unscored(lacking | failed, frozenset(), address)

    def score(self, measure: Measure, scene: str, trials: Sequence[Fit], samples: int) -> float:
        """A candidate's mean, higher being better: NaN without trials, and -inf if one failed."""
        if not trials:
            return np.nan
        if not all(self.ok[scene][fit] for fit in trials):
            return -np.inf
        values = np.array([self._values[measure][scene][fit] for fit in trials])
        if measure.origin == "trials":  # a method without randomness agrees with itself
            values = np.nan_to_num(stability(values, np.zeros(len(values)), samples), nan=1)
        return measure.sign * float(values.mean())

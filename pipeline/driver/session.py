"""One sitting of a run: from what the journal holds to what the sweep asks for."""

import math
import time
from collections import defaultdict
from contextlib import closing

import numpy as np

from fuzzsweep.datasets.stored_case import entry_name
from fuzzsweep.pipeline.driver.backlog import Work
from fuzzsweep.pipeline.driver.batches import Batches
from fuzzsweep.pipeline.driver.callback import Callback, Feed
from fuzzsweep.pipeline.driver.driver import Driver
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.score_index import Unscored
from fuzzsweep.pipeline.plan.searches import Rounds, fits_to_come
from fuzzsweep.pipeline.results.journal import Fit, JournalWriter, Key, Record
from fuzzsweep.pipeline.results.label_maps import LabelMaps
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.worker.messages import Reply, Stage
from fuzzsweep.sweeps.code.reads import CHANGED, describe

_MAP = "label map"


class InputChanged(Exception):
    """What the user's code reads has changed under the run. The text says what it is."""


class Session:
    """The journal's only writer. `store` is the one that cluster.yaml names, if any."""

    def __init__(
        self,
        plan: Plan,
        driver: Driver,
        store: str | None,
        callback: Callback | None,
        *,
        retry_failed: bool,
    ) -> None:
        self._plan, self._driver, self._store = plan, driver, store
        self._rounds = Rounds(plan, driver.present_hashes)
        if retry_failed:
            self._rounds.index.forget_failures()
        self._batches = Batches(plan, driver)
        self._journal, self._maps = JournalWriter(plan.out), LabelMaps(plan.out)
        self._dispatcher = driver.dispatcher(
            self._batches.backlog, self._batches.make, self._receive
        )
        self._computed, self._retry_failed = 0, retry_failed
        self._feed = Feed(callback, plan.out, self._manifest) if callback else None
        self._tried: set[tuple[Key, str]] = set()  # a fit, and what it lacked

    def _check_reads(self, record: Record) -> None:
        """Fits that stand on two versions of one file must not meet in a table."""
        for reads in record.reads.values():
            for name, found in reads.items():
                if found == CHANGED or not self._rounds.index.reads[name] <= {found}:
                    raise InputChanged(describe(name))
                self._rounds.index.reads[name].add(found)

    def _receive(self, replies: list[tuple[Work, Reply]]) -> None:
        """A pack of label maps is on disk before the records that point to it."""
        records = []
        try:
            for work, reply in replies:
                self._batches.learn(work, reply)
                for record in reply.records:
                    self._check_reads(record)
                for name, content in reply.packs.items():
                    self._maps.write(name, content)
                records += reply.records
        finally:
            self._journal.append(records)
        for record in records:
            self._rounds.add(record)
            if record.clusters:
                ok = self._rounds.index.ok[record.scene]
                self._computed += sum(map(ok.__getitem__, record.fits))
        if self._feed:
            self._feed.add(records)

    def _manifest(self) -> Manifest:
        return self._plan.manifest(self._store, self._rounds.index.changed)

    def _write_manifest(self) -> None:
        self._manifest().write(self._plan.out)

    def _compute(self) -> None:
        """Run every search to its end."""
        plan, rounds, dispatcher, due = self._plan, self._rounds, self._dispatcher, 0.0
        while rounds or dispatcher.is_busy:
            for scene, fits in rounds.advance():
                self._batches.add(scene, fits, rounds.index.unscored[plan.scenes[scene].digest])
                if due:  # asking Optuna is slow, so feed the workers in between
                    dispatcher.collect(refill=True)
            if (start := time.monotonic()) >= due:
                self._write_manifest()
                pause = max(2.0, 50 * (time.monotonic() - start))
                due = start + pause if plan.studies else math.inf
            if dispatcher.is_busy:
                dispatcher.step("Fitting", fits_to_come(plan))
        if plan.studies:
            self._write_manifest()

    def _restore_cases(self) -> None:
        """The report and `export` need every scene, also those that had nothing left to fit."""
        stored = self._driver.store.names()
        for index, scene in enumerate(self._plan.scenes):
            if not stored.issuperset(filter(None, [entry_name(scene.facts), scene.noisy_entry])):
                self._batches.lacking.add(scene.recipe)
                self._batches.backlog.add_prerequisite(index, Stage("prepare", scene.dataset))
        self._dispatcher.finish("Storing cases")

    def _lacking(self, results: Results) -> dict[int, set[str]]:
        """By row, what the selected fits lack: the keys of deferred measures, or `_MAP`."""
        rows, choices, wanted = results.rows, results.choices, self._plan.sweep.label_maps
        lacking = defaultdict(set)
        if wanted != "none":
            shown = np.flatnonzero(rows.ok) if wanted == "all" else list(choices.medians.values())
            for row in np.compress(~rows.has_map[shown], shown).tolist():
                lacking[row].add(_MAP)
        for measure in (each for each in results.manifest.metrics if each.is_deferred):
            lacks, tabled = rows.lacks(measure.name, or_failed=self._retry_failed), choices.tabled
            for row in tabled[lacks[tabled]].tolist():
                lacking[row].add(measure.key)
        return lacking

    def _add_missing(self, results: Results) -> None:
        """Queue each finished fit once, for its label map and its deferred measures together."""
        rows = results.rows
        by_scene: dict[int, dict[Fit, Unscored]] = defaultdict(dict)
        for row, lacking in self._lacking(results).items():
            scene, key = int(rows.scene[row]), rows.key_of(row)
            lacking = {each for each in lacking if (key, each) not in self._tried}
            self._tried |= {(key, each) for each in lacking}
            if _MAP in lacking:
                self._batches.want_map(scene, key[1:])
            if lacking:
                kept = rows.map_address(row) if rows.has_map[row] else None
                known = by_scene[scene].get(key[1:])  # the trials of a fit without randomness
                keys = frozenset(lacking - {_MAP}) | (known.lacking if known else frozenset())
                by_scene[scene][key[1:]] = Unscored(keys, frozenset(), kept)
        for scene, unscored in by_scene.items():
            self._batches.add(scene, unscored, unscored)

    def complete(self) -> Results:
        """Compute all that the run lacks, and return it opened."""
        with closing(self._journal):
            self._compute()
            computed = self._computed
            self._restore_cases()
            # Which maps and deferred measures are wanted is known only after selection. A user's
            # fit whose map was lost is made anew, and that can change the selection.
            while True:
                if self._feed:
                    self._feed.flush()
                results = Results(self._plan.out)
                self._add_missing(results)
                if not self._dispatcher.is_busy:
                    results.computed = min(computed, int(results.rows.ok.sum()))
                    return results
                self._journal.close()  # so that the segment keeps its cache
                self._dispatcher.finish("Completing the selected fits")

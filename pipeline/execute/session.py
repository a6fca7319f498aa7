"""One sitting of a run: from what the journal holds to what the sweep asks for."""

import time
from collections import defaultdict
from contextlib import closing

from fuzzsweep.pipeline.execute.batch import Fit, Reply
from fuzzsweep.pipeline.execute.driver import Driver
from fuzzsweep.pipeline.execute.plan import Plan
from fuzzsweep.pipeline.execute.progress import Progress
from fuzzsweep.pipeline.execute.refits import Refits
from fuzzsweep.pipeline.execute.searches import Rounds, fits_to_come
from fuzzsweep.pipeline.execute.workforce import Workforce
from fuzzsweep.pipeline.results.folder import location_of
from fuzzsweep.pipeline.results.journal import JournalWriter
from fuzzsweep.pipeline.results.label_maps import map_name, write_map
from fuzzsweep.pipeline.results.results import Results


class Session:
    def __init__(
        self, plan: Plan, store: str | None, workforce: Workforce, progress: Progress
    ) -> None:
        self._plan, self._store, self._workforce, self._progress = plan, store, workforce, progress
        self._location = location_of(store, plan.out)
        self._stored: set[str] = set()
        self.computed = 0

    def _keeps_at_once(self) -> dict[int, set[str]]:
        """By scene, the candidates whose only fit is sure to be shown: these need no second fit."""
        plan, sure = self._plan, defaultdict(set)
        for (scene, _), listed in plan.listed.items():
            if len(listed) == 1 and (listed[0].once or plan.sweep.trials == 1):
                sure[scene].add(listed[0].digest)
        return sure

    def _report(self, task: str, driver: Driver, done: int, more: int = 0) -> None:
        threads, left = self._workforce.threads(), driver.backlog.seconds_left(more)
        eta = left / threads if left is not None and threads else None
        workers = self._workforce.tend(len(driver.backlog), left)
        total = done + len(driver.backlog) + more
        self._progress.show(task, done, total, eta, workers, waiting=not threads)

    def compute(self, *, retry_failed: bool) -> None:
        """Run every search to its end."""
        plan, rounds = self._plan, Rounds(self._plan, retry_failed=retry_failed)
        sure, wanted = self._keeps_at_once(), plan.sweep.label_maps
        journal, finished = JournalWriter(plan.out), 0

        def record(replies: list[Reply]) -> None:
            nonlocal finished
            journal.append(batches := [reply.outcomes for reply in replies])
            for batch in batches:
                rounds.add(batch)
                finished += len(batch.seed)
                self.computed += len(batch.seed) - batch.clusters.count(0)
            for reply in replies:
                for fit, labels in reply.labels:
                    write_map(plan.out, map_name(reply.outcomes.scene, *fit), labels)

        def keeps(scene: int, fit: Fit) -> bool:
            return wanted == "all" or (wanted == "selected" and fit[0] in sure[scene])

        begun = (each.stored_as for each in plan.scenes if rounds.ledger.ok[each.digest])
        driver = Driver(plan, self._location, self._workforce, record, keeps, begun)
        self._stored, due = driver.stored, 0.0
        with closing(journal):
            try:
                while rounds or driver.busy:
                    for scene, fits in rounds.advance():
                        driver.backlog.add(scene, fits)
                        if due:  # asking Optuna is slow, so feed the workers in between
                            driver.feed()
                    if (start := time.monotonic()) >= due:
                        plan.manifest(self._store).write(plan.out)
                        pause = max(2.0, 50 * (time.monotonic() - start))
                        due = start + pause if plan.studies else float("inf")
                    if driver.busy:
                        self._report("Fitting", driver, finished, fits_to_come(plan))
                        driver.step()
            except KeyboardInterrupt:
                driver.collect()
                raise
        if plan.studies:
            plan.manifest(self._store).write(plan.out)

    def keep_label_maps(self, results: Results) -> None:
        plan, refits = self._plan, Refits(results, self._plan.sweep.label_maps)
        driver = Driver(
            plan, self._location, self._workforce, refits.record, lambda *_: True, self._stored
        )
        for scene, fit in refits:
            driver.backlog.add(scene, [fit])
        total = len(driver.backlog)
        while driver.busy:
            self._report("Keeping label maps", driver, total - len(driver.backlog))
            driver.step()

"""Keeps one batch in flight for each slot, and hands on what comes back."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from fuzzsweep.pipeline.driver.backlog import Backlog, Work
from fuzzsweep.pipeline.driver.executor import Executor
from fuzzsweep.pipeline.driver.progress import Progress
from fuzzsweep.pipeline.worker.messages import Batch, Reply, Stage

_MAX_LOSSES = 50  # batches in a row that bring nothing back, beside one for each slot


class Task(NamedTuple):
    slot: str
    work: Work


class Dispatcher:
    """`make_batch` is given work and its deadline; `receive` the replies that came together."""

    def __init__(
        self,
        executor: Executor,
        progress: Progress,
        backlog: Backlog,
        make_batch: Callable[[Work, float], Batch],
        receive: Callable[[list[tuple[Work, Reply]]], None],
    ) -> None:
        self._executor, self._progress, self._backlog = executor, progress, backlog
        self._make_batch, self._receive = make_batch, receive
        self._tasks: dict[Future[Any], Task] = {}
        self._busy: Counter[str] = Counter()  # tasks in flight, by slot
        self._building: dict[int, dict[Stage, Future[Any]]] = defaultdict(dict)  # by case
        self._slots: list[str] = []
        self._finished = self._losses = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._backlog or self._tasks)

    def _submit(self, slot: str, work: Work, seconds: float) -> None:
        """The task depends on those in flight that build what it needs, on whichever slot."""
        stage = work.stage
        after = {
            future: None
            for case in work.items
            for other, future in self._building.get(case, {}).items()
            if stage.needs(other)
        }
        deadline = math.inf if stage.is_prerequisite else 3 * seconds
        future = self._executor.submit(self._make_batch(work, deadline), slot, list(after))
        self._tasks[future] = Task(slot, work)
        self._busy[slot] += 1
        if stage.is_prerequisite:
            for case in work.items:
                self._building[case][stage] = future

    def feed(self) -> None:
        if not self._backlog:
            return
        slots = self._executor.slots() or [""]  # a task that waits is what makes some clusters grow
        self._backlog.release(set(self._slots) - set(slots))
        self._slots = slots
        seconds = self._backlog.batch_seconds(len(slots))
        for slot in slots:
            if not self._busy[slot]:
                for work in self._backlog.take(slot, len(slots), seconds):
                    self._submit(slot, work, seconds)

    def _tell_user(self, stage: Stage, reply: Reply) -> None:
        for message in reply.warnings:
            if stage.kind in ("read", "inspect"):  # each is about a file of its own
                self._progress.warn(message)
            else:
                self._progress.warn_of_kind(message)
        if any(record.output for record in reply.records):
            self._progress.note("What a fit prints, logs or warns is kept in its column `output`.")

    def _settle(self, future: Future[Any]) -> tuple[Work, Reply]:
        slot, work = self._tasks.pop(future)
        self._busy[slot] -= 1
        if work.stage.is_prerequisite:
            for case in work.items:
                del self._building[case][work.stage]
        reply = self._executor.reply(future) or Reply()
        self._backlog.settle(work, reply.done)
        self._tell_user(work.stage, reply)
        self._finished += 0 if work.stage.is_prerequisite else sum(n for n, _ in reply.done)
        self._losses = 0 if reply.done else self._losses + 1
        if self._losses > _MAX_LOSSES + 3 * len(self._slots):
            cause = "were lost with their workers" if reply.unseen is None else "found no input"
            raise OSError(f"{self._losses} batches in a row {cause}")
        return work, reply

    def collect(self, *, refill: bool = False) -> None:
        """Hand on every reply that has come back, whatever goes wrong with the others."""
        replies = []
        try:
            for future in [each for each in self._tasks if each.done()]:
                replies.append(self._settle(future))
            if refill and not any(
                reply.unseen is not None or reply.failures for _, reply in replies
            ):
                self.feed()  # so that no worker waits for the disk
        finally:
            self._receive(replies)

    def step(self, title: str, more: int = 0) -> None:
        """Feed the slots, and wait a moment for one. About `more` items are yet to be added."""
        executor, backlog = self._executor, self._backlog
        slots, left = len(executor.slots()), backlog.seconds_left(more)
        workers = executor.tend(backlog.unfinished, left)
        eta = left / slots if left is not None and slots else None
        total = self._finished + backlog.unfinished + more
        self._progress.show(title, self._finished, total, eta, workers, waiting=not slots)
        try:
            self.feed()
            executor.wait(self._tasks)
        except KeyboardInterrupt:
            self.collect()
            raise
        self.collect(refill=True)

    def finish(self, title: str) -> None:
        while self.is_busy:
            self.step(title)

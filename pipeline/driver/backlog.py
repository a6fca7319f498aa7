"""The work that waits, and which of it each slot gets next.

A slot is one thread of one worker. It claims a group of cases and does all their work, so that each
case is loaded once. Only when no case is left unclaimed does it help with another slot's.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fuzzsweep.pipeline.worker.messages import Stage

_BATCH_SECONDS = 0.5  # a task costs Dask about 3 ms, and a crash repeats the batches in flight
_SECONDS_PER_SLOT = 0.03  # longer batches for many slots keep the driver mostly idle
_LEAST_SECONDS = 0.1  # less work is not worth a batch of its own, or a second load of its case
_MOST_CASES, _MOST_SAMPLES = 128, 300_000  # in a group, which must stay in a sandbox's memory


class Work(NamedTuple):
    """The content of one batch."""

    stage: Stage
    items: dict[int, list[Any]]  # by case: its fits, or whatever else the stage does once


class Kind(NamedTuple):
    """Items of one kind are taken to last equally long."""

    stage: str
    name: str
    size: int
    is_prerequisite: bool


class Backlog:
    """Cases are numbers here. `samples(case)` tells which of them take about equally long."""

    def __init__(self, samples: Callable[[int], int]) -> None:
        self._samples = samples
        self._queues: dict[int, dict[Stage, deque[Any]]] = {}
        self._unclaimed: dict[int, None] = {}  # an ordered set
        self._groups: dict[str, list[int]] = defaultdict(list)  # by slot
        self._holders: Counter[int] = Counter()  # by case
        self._asked: set[tuple[int, Stage]] = set()  # prerequisites are done once
        self._unfinished: Counter[Kind] = Counter()  # queued or in flight, by kind
        self._timed: Counter[Kind] = Counter()
        self._spent: dict[Kind, float] = defaultdict(float)
        self.unfinished = 0  # items, without prerequisites

    def __bool__(self) -> bool:
        return bool(self._queues)

    def _kind(self, case: int, stage: Stage) -> Kind:
        size = self._samples(case).bit_length()
        return Kind(stage.kind, stage.name, size, stage.is_prerequisite)

    def _queue(self, case: int, stage: Stage) -> deque[Any]:
        if not self._holders[case]:
            self._unclaimed[case] = None
        return self._queues.setdefault(case, {}).setdefault(stage, deque())

    def _count(self, case: int, stage: Stage, items: int) -> None:
        self._unfinished[self._kind(case, stage)] += items
        self.unfinished += 0 if stage.is_prerequisite else items

    def add(self, case: int, stage: Stage, items: Sequence[Any]) -> None:
        self._queue(case, stage).extend(items)
        self._count(case, stage, len(items))

    def add_prerequisite(self, case: int, stage: Stage) -> None:
        if (case, stage) not in self._asked:
            self._asked.add((case, stage))
            self.add(case, stage, [None])

    def clear(self) -> None:
        self._queues.clear()
        self._unclaimed.clear()

    def settle(self, work: Work, done: Sequence[tuple[int, float]]) -> None:
        """`done` has the number of items and their seconds for the first cases. The rest return."""
        for position, (case, items) in enumerate(work.items.items()):
            count, seconds = done[position] if position < len(done) else (0, 0.0)
            self._count(case, work.stage, -count)
            self._timed[self._kind(case, work.stage)] += count
            self._spent[self._kind(case, work.stage)] += seconds
            if count < len(items):
                self._queue(case, work.stage).extendleft(reversed(items[count:]))

    def _cost(self, kind: Kind, otherwise: float = math.inf) -> float:
        """The seconds of one item, with a little for what the worker does around it."""
        return self._spent[kind] / self._timed[kind] + 2e-5 if self._timed[kind] else otherwise

    def _seconds_of(self, case: int) -> float:
        queues = self._queues[case].items()
        return sum(len(queue) * self._cost(self._kind(case, stage)) for stage, queue in queues)

    def seconds_left(self, more: int = 0) -> float | None:
        """On one slot, with `more` typical items; None until an item has been timed."""
        timed = [kind for kind, count in self._timed.items() if count and not kind.is_prerequisite]
        if not timed:
            return None
        typical = sum(self._spent[k] for k in timed) / sum(self._timed[k] for k in timed)
        known = sum(count * self._cost(kind, typical) for kind, count in self._unfinished.items())
        return known + more * typical

    def batch_seconds(self, slots: int) -> float:
        """Longer when many slots must be fed, and shorter near the end."""
        usual, left = max(_BATCH_SECONDS, _SECONDS_PER_SLOT * slots), self.seconds_left()
        return usual if left is None else min(usual, max(_LEAST_SECONDS, left / (2 * slots)))

    def release(self, slots: Iterable[str]) -> None:
        """Give up the cases of these slots."""
        for slot in slots:
            for case in self._groups.pop(slot, ()):
                self._holders[case] -= 1
                if case in self._queues and not self._holders[case]:
                    self._unclaimed[case] = None

    def _new_group(self, slots: int, seconds: float) -> list[int]:
        """Unclaimed cases for about a batch of each stage, or else the case with the most left."""
        if not self._unclaimed:
            left = {case: (self._seconds_of(case), -self._holders[case]) for case in self._queues}
            most = max(left, key=left.__getitem__)
            return [most] if left[most][0] > _LEAST_SECONDS else []
        group: list[int] = []
        total, samples = 0.0, 0
        for case in self._unclaimed:
            total += self._seconds_of(case) / len(self._queues[case])
            samples += self._samples(case)
            is_fair = len(group) < min(_MOST_CASES, len(self._unclaimed) / slots)
            if group and not (is_fair and total <= seconds and samples <= _MOST_SAMPLES):
                break
            group.append(case)
        return group

    def _pop(self, case: int, stage: Stage, count: int) -> list[Any]:
        queue = self._queues[case][stage]
        items = [queue.popleft() for _ in range(min(count, len(queue)))]
        if not queue:
            del self._queues[case][stage]
            if not self._queues[case]:
                del self._queues[case]
        return items

    def _cut(self, cases: list[int], stage: Stage, seconds: float) -> Work:
        """Items for about this long; a single one until their kind has been timed.

        A case's last few items go with the others, rather than in a short batch of their own.
        """
        items: dict[int, list[Any]] = {}
        for case in cases:
            if stage in self._queues[case]:
                cost = self._cost(self._kind(case, stage))
                if items and cost > seconds:
                    break
                count, left = max(1, int(seconds / cost)), len(self._queues[case][stage])
                items[case] = self._pop(case, stage, left if left < 1.5 * count else count)
                seconds -= cost * len(items[case])
        return Work(stage, items)

    def take(self, slot: str, slots: int, seconds: float) -> list[Work]:
        """The slot's next batch, after those of its prerequisites that no one has begun."""
        cases = [case for case in self._groups[slot] if case in self._queues]
        if not cases:
            cases = self._new_group(slots, seconds) if self._queues else []
            if not cases:
                return []
            self.release([slot])
            self._groups[slot] = cases
            self._holders.update(cases)
            for case in cases:
                self._unclaimed.pop(case, None)
        stage = min(self._queues[cases[0]], key=lambda each: each.is_prerequisite)
        last = self._cut(cases, stage, seconds)
        earlier: dict[Stage, dict[int, list[Any]]] = defaultdict(dict)
        for case in last.items:
            for other in [each for each in self._queues.get(case, ()) if stage.needs(each)]:
                earlier[other][case] = self._pop(case, other, 1)
        in_order = sorted(earlier, key=lambda each: each.kind != "prepare")
        return [*(Work(each, earlier[each]) for each in in_order), last]

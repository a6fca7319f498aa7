"""The fits that wait for a worker, and how they are cut into batches of about equal time."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from fuzzsweep.pipeline.execute.batch import Fit


class Backlog:
    """Queues by scene. `kind_of(scene, fit)` tells which fits take about equally long."""

    def __init__(self, kind_of: Callable[[int, Fit], Hashable]) -> None:
        self._kind_of = kind_of
        self.queues: dict[int, deque[Fit]] = {}
        self._unfinished: Counter[Hashable] = Counter()  # queued or in flight
        self._timed: Counter[Hashable] = Counter()
        self._spent: dict[Hashable, float] = {}

    def __len__(self) -> int:
        return self._unfinished.total()

    def add(self, scene: int, fits: Sequence[Fit]) -> None:
        if fits:
            self.queues.setdefault(scene, deque()).extend(fits)
            self._unfinished.update(self._kind_of(scene, fit) for fit in fits)

    def take_back(self, scene: int, fits: Sequence[Fit]) -> None:
        if fits:
            rest = self.queues.pop(scene, deque())
            rest.extendleft(reversed(fits))
            self.queues = {scene: rest} | self.queues

    def finish(self, scene: int, fits: Sequence[Fit], walls: Iterable[float]) -> None:
        kinds = [self._kind_of(scene, fit) for fit in fits]
        self._unfinished.subtract(kinds)
        for kind, wall in zip(kinds, walls, strict=False):
            self._timed[kind] += 1
            self._spent[kind] = self._spent.get(kind, 0.0) + wall

    def _cost(self, kind: Hashable, otherwise: float) -> float:
        return self._spent[kind] / self._timed[kind] if kind in self._spent else otherwise

    def seconds_left(self, more: int = 0) -> float | None:
        """On one worker, with `more` typical fits; None until something has been timed."""
        if not self._spent:
            return None
        typical = sum(self._spent.values()) / self._timed.total()
        known = sum(count * self._cost(kind, typical) for kind, count in self._unfinished.items())
        return known + more * typical

    def take(self, scene: int, seconds: float) -> list[Fit]:
        """Fits for about this long. A trial's fits share work, so it is not cut lightly."""
        queue, taken, total = self.queues[scene], list[Fit](), 0.0
        while queue and (total < seconds or (total < 2 * seconds and queue[0][1] == taken[-1][1])):
            taken.append(queue.popleft())
            total += self._cost(self._kind_of(scene, taken[-1]), seconds / 4) + 2e-5
        if not queue:
            del self.queues[scene]
        return taken

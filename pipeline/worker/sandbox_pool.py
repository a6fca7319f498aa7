"""The sandboxes of one Dask worker, which share its threads, its memory and its GPUs."""

import pickle
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from fuzzsweep.pipeline.worker import sandbox
from fuzzsweep.pipeline.worker.devices import Claim
from fuzzsweep.pipeline.worker.environment import Refused
from fuzzsweep.pipeline.worker.fork_server import ForkServer
from fuzzsweep.pipeline.worker.process_group import ProcessGroup, spawn
from fuzzsweep.pipeline.worker.sandbox_handle import Allotment, Death, Sandbox

_POLL_SECONDS = 0.1  # between two looks at a busy sandbox, at the least
_POLLS_A_SECOND = 200  # of all sandboxes together, since each look takes the worker's GIL
_IDLE_SECONDS = 60  # after which a sandbox is ended, to free what the user's code holds
_TURN_SECONDS = 20  # for which a busy sandbox keeps a GPU that another awaits: models load slowly
_PAUSE_SECONDS = 0.5  # between two batches, after which a sandbox does not count as busy
STARTS = 10  # that may end in death before a worker is refused
_ACCEPTED = pickle.dumps(None)  # the answer to an environment check that is passed


_started_ahead: list[ForkServer] = []


def _fork_server(*preload: str) -> ForkServer | None:
    if _started_ahead:
        return _started_ahead.pop()
    return ForkServer(Allotment().environment(), *preload) if sys.platform == "linux" else None


@contextmanager
def fork_server_ahead() -> Iterator[None]:
    """Start the fork server of the next `Sandboxes` now, to import while the caller does.

    That gives it the time to import scikit-learn and numba too, which the built-in methods need.
    """
    if server := _fork_server("fuzzsweep.algorithms.auto.estimator", "sklearn.cluster"):
        _started_ahead.append(server)
    try:
        yield
    finally:
        if _started_ahead:
            _started_ahead.pop().close()


class Sandboxes:
    """Those of one Dask worker. Together they run at most `threads`, with `memory` bytes for each.

    A sandbox serves one run, so that nothing that the user's code has loaded outlives the run. It
    goes back to the slot that it last served, because it still holds that slot's cases. Its
    allotment never changes, since libraries read their limits and devices only once.
    """

    def __init__(self, threads: int = 1, memory: int | None = None) -> None:
        self.threads, self.memory = threads, memory
        self._idle: list[Sandbox] = []
        self._busy: set[Sandbox] = set()
        self._claims: dict[Allotment, Claim] = {}
        self._running = 0  # threads
        self._lock, self._closed = threading.Condition(), threading.Event()
        self._next_in_line = threading.Lock()
        self._server = _fork_server()
        threading.Thread(target=self._tidy, daemon=True).start()

    def _end(self, idle: list[Sandbox]) -> None:
        for each in idle:
            self._idle.remove(each)
            each.end()

    def _idle_with(self, allotment: Allotment) -> list[Sandbox]:
        return [each for each in self._idle if each.allotment == allotment]

    def _give_up(self, allotment: Allotment, claim: Claim) -> None:
        with self._lock:
            self._end(self._idle_with(allotment))
            claim.release()

    def _is_crowded(self) -> bool:
        """Whether the sandboxes that are kept for other allotments take the worker's memory."""
        everyone = [*self._idle, *self._busy]
        if not self.memory or sum(each.allotment.threads for each in everyone) <= self.threads:
            return False
        return sum(each.nbytes for each in everyone) > self.memory * self.threads

    def _tidy(self) -> None:
        """End the idle sandboxes that are stale, or whose memory or devices others need."""
        while not self._closed.wait(_PAUSE_SECONDS):
            with self._lock:
                now = time.monotonic()
                self._end([each for each in self._idle if now - each.idle_since > _IDLE_SECONDS])
                while self._idle and self._is_crowded():
                    self._end([min(self._idle, key=lambda s: (s.allotment.devices, s.idle_since))])
                for allotment, claim in self._claims.items():
                    if claim.held_since is not None and claim.in_use.acquire(blocking=False):
                        pauses = [now - each.idle_since for each in self._idle_with(allotment)]
                        if not pauses or (min(pauses) > _PAUSE_SECONDS and claim.is_wanted):
                            self._give_up(allotment, claim)
                        claim.in_use.release()

    @contextmanager
    def _devices_of(self, allotment: Allotment) -> Iterator[None]:
        if not allotment.devices:
            yield
            return
        with self._lock:
            claim = self._claims.setdefault(allotment, Claim(allotment.devices))
        with claim.in_use:
            since = claim.held_since
            if since is not None and time.monotonic() - since > _TURN_SECONDS and claim.is_wanted:
                self._give_up(allotment, claim)
            claim.acquire(self._closed)
            yield

    @contextmanager
    def _threads_of(self, allotment: Allotment) -> Iterator[None]:
        """Those who wait stand in line, or single threads would for ever overtake several."""
        with self._next_in_line, self._lock:
            self._lock.wait_for(lambda: self._running + allotment.threads <= self.threads)
            self._running += allotment.threads
        try:
            yield
        finally:
            with self._lock:
                self._running -= allotment.threads
                self._lock.notify()

    def _start(self, run: bytes, allotment: Allotment, *, afresh: bool) -> Sandbox:
        """`afresh` passes over the fork server, which may have started before an upgrade.

        The server has imported its libraries with one thread, so it cannot give a sandbox more.
        """
        if self._server and not afresh and allotment.threads == 1:
            try:
                return Sandbox(ProcessGroup(self._server.fork()), run, allotment)
            except ConnectionError:
                self._server.close()
                self._server = _fork_server()
        return Sandbox(spawn(sandbox.__name__, allotment.environment()), run, allotment)

    def _take(
        self, run: bytes, slot: str, allotment: Allotment, *, afresh: bool
    ) -> tuple[Sandbox, bool]:
        """A sandbox, and whether it is new."""
        with self._lock:
            if self._closed.is_set():
                raise CancelledError  # the worker is closing, so the batch is lost
            idle = self._idle_with(allotment)
            count = len(idle) + sum(each.allotment == allotment for each in self._busy)
            is_full = count >= (1 if allotment.devices else self.threads // allotment.threads)
            idle.sort(key=lambda each: (each.run == run, each.slot not in (slot, "")))
            ours = [each for each in idle if each.run == run and each.slot in (slot, "")]
            found = next(iter(ours or (idle if is_full else ())), None)
            if found:
                self._idle.remove(found)
                if found.run != run or not found.is_alive:
                    found.end()
                    found = None
            taken = found or self._start(run, allotment, afresh=afresh)
            taken.slot = slot
            self._busy.add(taken)
            return taken, found is None

    def _give_back(self, taken: Sandbox, answer: bytes | Death, *, usable: bool) -> None:
        with self._lock:
            self._busy.remove(taken)
            if isinstance(answer, Death):
                return
            if usable and not self._closed.is_set():
                taken.idle_since = time.monotonic()
                self._idle.append(taken)
            else:
                taken.end()

    def ask(
        self, run: bytes, slot: str, allotment: Allotment, request: Any, timeout: float | None
    ) -> bytes | Death:
        """Put the request, if there is one, to a sandbox that has passed the environment check."""
        memory = self.memory and self.memory * allotment.threads
        poll_seconds = max(_POLL_SECONDS, self.threads / _POLLS_A_SECOND)
        with self._devices_of(allotment), self._threads_of(allotment):
            for attempt in range(STARTS):
                taken, is_new = self._take(run, slot, allotment, afresh=attempt > 0)
                answer = taken.ask(run, None, memory, poll_seconds) if is_new else _ACCEPTED
                accepted = answer == _ACCEPTED
                if accepted and request:
                    answer = taken.ask(request, timeout, memory, poll_seconds)
                self._give_back(taken, answer, usable=accepted)
                if accepted or (attempt > 0 and not isinstance(answer, Death)):
                    return answer
        assert isinstance(answer, Death)
        return pickle.dumps(Refused(f"it cannot start a process for fits. {answer.cause}"))

    def close(self) -> None:
        """Dask calls this when the worker closes."""
        with self._lock:
            self._closed.set()
            for each in self._busy:
                each.kill()
            self._end(list(self._idle))
            for claim in self._claims.values():
                claim.release()
            if self._server:
                self._server.close()

"""The clock for fits. It stands still while numba compiles, which is no part of any fit."""

import sys
from collections.abc import Callable
from time import perf_counter

NO_FIT = -1


class Stopwatch:
    """`announce` is told the position of the fit whose time is running, or `NO_FIT`."""

    def __init__(self, announce: Callable[[int], None]) -> None:
        self._announce, self._position = announce, NO_FIT
        self._pauses: list[float] = []  # when each of the nested compilations began
        self._paused = 0.0
        self._listening = False

    def __call__(self) -> float:
        return perf_counter() - self._paused

    def switch_to(self, position: int) -> None:
        if not self._listening and "numba" in sys.modules:  # a user's method may never import it
            self._listen()
        self._position = position
        self._announce(position)

    def _pause(self) -> None:
        self._pauses.append(perf_counter())
        self._announce(NO_FIT)

    def _resume(self) -> None:
        began = self._pauses.pop()
        if not self._pauses:
            self._paused += perf_counter() - began
            self._announce(self._position)

    def _listen(self) -> None:
        from numba.core import event

        hooks = {"on_start": lambda *_: self._pause(), "on_end": lambda *_: self._resume()}
        event.register("numba:compiler_lock", type("Pause", (event.Listener,), hooks)())
        self._listening = True

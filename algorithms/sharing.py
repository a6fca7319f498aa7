"""Intermediate results that the fits of one case can share.

An algorithm writes `shared(function, *arguments)` for work that another fit might repeat. Called
directly, that is a plain call. Within a sweep the result is kept, and each fit that uses it is
charged the time it took, so that timings do not depend on which fit came first.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, TypeVar, TypeVarTuple, cast

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(eq=False)
class _Entry:
    arguments: tuple[Any, ...] = ()  # held so that the identities in the key stay taken
    value: Any = None
    seconds: float = 0.0  # without the entries that it used
    used: set["_Entry"] = field(default_factory=set)


class Intermediates:
    """The results kept so far. They are dropped between fits once they pass `budget` bytes."""

    def __init__(
        self, budget: int, sizeof: Callable[[Any], int], clock: Callable[[], float] = perf_counter
    ) -> None:
        self._budget, self._sizeof, self._clock = budget, sizeof, clock
        self._entries: dict[Hashable, _Entry] = {}
        self.nbytes = 0
        self._open = _Entry()
        self._computing = 0.0

    def _measured(self, entry: _Entry, function: Callable[..., Result], *arguments: Any) -> Result:
        outer, self._open = self._open, entry
        start, computing = self._clock(), self._computing
        try:
            return function(*arguments)
        finally:
            entry.seconds = self._clock() - start - (self._computing - computing)
            self._computing += entry.seconds
            self._open = outer

    def timed(self, fit: Callable[[], Result]) -> tuple[Result, float]:
        """Call `fit` with sharing on; also return the seconds it would have taken alone."""
        if self.nbytes > self._budget:
            self._entries, self.nbytes = {}, 0
        entry, token = _Entry(), _ACTIVE.set(self)
        try:
            result = self._measured(entry, fit)
        finally:
            _ACTIVE.reset(token)
        return result, entry.seconds + sum(used.seconds for used in entry.used)

    def get(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        parts: list[Any] = [function]
        for each in arguments:
            if not isinstance(each, np.ndarray):
                parts += type(each), each  # named tuples of equal numbers are equal
            elif each.flags.writeable:
                return function(*arguments)
            else:
                parts += np.ndarray, id(each)
        entry = self._entries.get(key := tuple(parts))
        if entry is None:
            entry = _Entry(arguments)
            entry.value = _frozen(self._measured(entry, function, *arguments))
            self._entries[key] = entry
            self.nbytes += self._sizeof(entry.value) + 1000
        self._open.used.update(entry.used, (entry,))
        return cast(Result, entry.value)


_ACTIVE: ContextVar[Intermediates | None] = ContextVar("intermediates", default=None)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return read_only(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_frozen, value))
    return value


def shared(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """`function(*arguments)`, computed once for all fits that ask for it. Do not change the result.

    The function must depend on its arguments alone. Arrays are told apart by identity, so a call
    is shared only if they are read-only, as a sweep's inputs and all shared results are. Other
    arguments must be hashable.
    """
    active = _ACTIVE.get()
    return active.get(function, arguments) if active else function(*arguments)


def _stacked(*matrices: NDArray[Any]) -> NDArray[Any]:
    return np.vstack(matrices)


def stacked(*matrices: NDArray[Any]) -> NDArray[Any]:
    """The rows of all these matrices, as a shared result."""
    return matrices[0] if len(matrices) == 1 else shared(_stacked, *matrices)

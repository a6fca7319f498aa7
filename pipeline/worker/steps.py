"""Guards each call of code that may fail, hang or crash, so that the blame falls on that call."""

import sys
import traceback
from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

from fuzzsweep.sweeps.code.plugins import Plugin

Result = TypeVar("Result")

_CAUSE_LENGTH = 4000


class Failed(Exception):
    """A step raised, or has crashed its sandbox before. The text is the cause, for the row."""


def as_note(text: str) -> str:
    return text[-_CAUSE_LENGTH:].encode(errors="backslashreplace").decode()


def _cause(error: BaseException) -> str:
    """The traceback from the first frame that is not the pipeline's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("fuzzsweep.pipeline"):
        frames = frames.tb_next
    return as_note("".join(traceback.format_exception(type(error), error, frames)).strip())


class Steps:
    """`announce` is told the name of the running step, and whether `timeout` applies just now.

    The clock stands still while numba compiles, which is no part of any fit.
    """

    def __init__(self, announce: Callable[[str, bool], None]) -> None:
        self.failures: dict[str, str] = {}  # by step
        self.last_words: dict[str, str] = {}  # what a step printed before it ended its sandbox
        self._announce = announce
        self._running = ("", False)
        self.loaded: set[Plugin] = set()
        self._pauses: list[float] = []  # when each of the nested compilations began
        self._paused = 0.0
        self._listening = False

    def clock(self) -> float:
        return perf_counter() - self._paused

    def run(self, name: str, call: Callable[[], Result], *, timed: bool = True) -> Result:
        """Return what `call` returns, or raise `Failed`."""
        if name in self.failures:
            if name in self.last_words:
                sys.stderr.write(self.last_words.pop(name))
            raise Failed(self.failures[name])
        if not self._listening and "numba" in sys.modules:  # a user's method may never import it
            self._listen()
        self._running = name, timed
        self._announce(name, timed)
        try:
            return call()
        except Failed:
            raise
        except (Exception, SystemExit) as error:
            raise Failed(_cause(error)) from error
        finally:
            self._running = ("", False)
            self._announce("", False)

    def run_once(self, name: str, call: Callable[[], Result], *, timed: bool = True) -> Result:
        """Like `run`, for what many fits need: a failure is remembered, and not tried again."""
        try:
            return self.run(name, call, timed=timed)
        except Failed as failure:
            self.failures[name] = str(failure)
            raise

    def load(self, plugin: Plugin) -> None:
        """Import a function's code, which takes no part of any timeout."""
        if plugin not in self.loaded:
            self.run_once(f"import {plugin.digest}", plugin.load, timed=False)
            self.loaded.add(plugin)

    def _listen(self) -> None:
        from numba.core import event

        steps = self

        class Pause(event.Listener):  # type: ignore[misc]
            def on_start(self, event: object) -> None:
                steps._pauses.append(perf_counter())
                steps._announce(steps._running[0], False)

            def on_end(self, event: object) -> None:
                began = steps._pauses.pop()
                if not steps._pauses:
                    steps._paused += perf_counter() - began
                    steps._announce(*steps._running)

        event.register("numba:compiler_lock", Pause())
        self._listening = True

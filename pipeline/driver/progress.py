"""What a run tells the user while it goes on: its progress, and each warning once.

Progress is a bar on a terminal or in a notebook, and plain lines in a log.
"""

import html
import re
import time
import warnings
from datetime import timedelta
from importlib import import_module
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as RichProgress

_LINE_SECONDS = 10  # at first; a run of days must not flood its log
_MOST_WARNINGS = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class _TerminalBar:
    def __init__(self, console: Console) -> None:
        self._bar = RichProgress(
            TextColumn("{task.description}"),
            BarColumn(),
            TextColumn("{task.fields[state]}"),
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", state="")

    def show(self, task: str, done: int, total: int, state: str) -> None:
        self._bar.start()
        self._bar.update(
            self._task, description=task, completed=done, total=total, state=state, refresh=True
        )

    def clear(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """One output of the cell, updated in place. rich's own bar would need ipywidgets."""

    def __init__(self) -> None:
        self._handle: Any = None

    def _draw(self, page: str, text: str) -> None:
        bundle = {"text/html": page, "text/plain": text}
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            display = import_module("IPython.display").display
            self._handle = display(bundle, raw=True, display_id=True)

    def show(self, task: str, done: int, total: int, state: str) -> None:
        bar = f'<progress value="{done}" max="{max(total, 1)}"></progress>'
        self._draw(f"{html.escape(task)} {bar} {html.escape(state)}", f"{task}: {state}")

    def clear(self) -> None:
        if self._handle:
            self._draw("", "")


class Progress:
    """`quiet` hides the progress, but not the warnings."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet)
        self._bar: _TerminalBar | _NotebookBar | None = None
        if self._console.is_jupyter and not quiet:
            self._bar = _NotebookBar()
        elif self._console.is_terminal and not quiet:
            self._bar = _TerminalBar(self._console)
        self._begun, self._due, self._waiting = time.monotonic(), 0.0, False
        self._said: set[str] = set()
        self._kinds: set[str] = set()  # of warnings, without their numbers

    def show(
        self, task: str, done: int, total: int, left: float | None, workers: str, *, waiting: bool
    ) -> None:
        """`workers` says who is working, or else what the run is `waiting` for."""
        if time.monotonic() < self._due and waiting == self._waiting:
            return
        self._waiting = waiting
        pause = max(_LINE_SECONDS, min(600, (time.monotonic() - self._begun) / 10))
        self._due = time.monotonic() + (0.2 if self._bar else pause)
        state = f"{done:,} of {total:,}, {workers}"
        if left is not None:
            state += f", {duration(left)} remaining"
        if self._bar:
            self._bar.show(task, done, total, state)
        else:
            self._console.print(f"{task}: {state}", highlight=False, soft_wrap=True)

    def note(self, text: str) -> None:
        """Say this once."""
        if text not in self._said:
            self._said.add(text)
            self._console.print(text, highlight=False, markup=False, soft_wrap=True)

    def warn(self, text: str) -> None:
        """Warn of this once."""
        if text not in self._said:
            self._said.add(text)
            self.close()  # or the bar would be drawn over it; the next `show` brings it back
            warnings.warn(text, stacklevel=1)

    def warn_of_kind(self, text: str) -> None:
        """Warn of the first of those that differ only in their numbers, for a few such kinds."""
        kind = _NUMBER.sub("#", text)
        if kind in self._kinds:
            return
        if len(self._kinds) < _MOST_WARNINGS:
            self._kinds.add(kind)
            self.warn(text)
        else:
            self.warn("Further warnings are not shown. Each fit's are in its column `output`.")

    def close(self) -> None:
        if self._bar:
            self._bar.clear()

"""Hands the rows of new fits to the user's callback while a run goes on."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fuzzsweep.pipeline.results.journal import Record
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.rows import Rows

Callback: TypeAlias = Callable[[pd.DataFrame], object]

_PAUSE = 20  # times as long as making the rows took, which grows with the size of the sweep


class Feed:
    """`manifest` gives the run's manifest as it stands."""

    def __init__(self, callback: Callback, run: Path, manifest: Callable[[], Manifest]) -> None:
        self._callback, self._run, self._manifest = callback, run, manifest
        self._waiting: list[Record] = []
        self._due = 0.0

    def add(self, records: list[Record]) -> None:
        """These are in the journal, so a callback that raises loses nothing."""
        self._waiting += (record for record in records if record.clusters)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        start, records, self._waiting = time.monotonic(), self._waiting, []
        rows = Rows(self._run, self._manifest(), records)
        frame = rows.frame(np.flatnonzero(rows.outcome >= 0)).reset_index(drop=True)
        self._due = time.monotonic() + _PAUSE * (time.monotonic() - start)
        self._callback(frame)

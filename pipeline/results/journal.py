"""The journal: one checksummed JSON line for each batch of fits. A fit is finished once it is here.

Each driver appends to a new segment of its own, so nothing ever follows a torn line.
"""

import base64
import os
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from fuzzsweep.algorithms.scoring.glimpse import POINTS
from fuzzsweep.pipeline.results.folder import segments

_HEAD = b'{"crc32":"%08x","fits":'
_BODY = slice(len(_HEAD % 0), -len(b"}\n"))


def pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


class Outcomes(BaseModel):
    """Fits of one scene, by column. Dicts are keyed by a fit's position."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    scene: str
    classes: list[int]  # their number in each truth
    candidate: list[str] = []
    seed: list[int] = []
    seconds: list[float] = []  # as if the fit had shared nothing
    wall: float = 0.0  # of all the fits together
    clusters: list[int] = []  # the number found, which is the table's rows; 0 if the fit failed
    counts: str = pack(b"")  # little-endian uint32 rows, each with the classes of every truth
    glimpses: str = pack(b"")  # 256 labels, a byte each, of each fit that did not fail
    values: dict[str, list[float]] = {}  # of indices and the user's metrics
    collapsed: list[int] = []
    notes: dict[int, str] = {}  # for a failed fit, the cause

    @property
    def fits(self) -> list[tuple[str, int]]:
        """The candidate and seed of each."""
        return list(zip(self.candidate, self.seed, strict=True))

    @cached_property
    def _rows(self) -> NDArray[Any]:
        rows = np.frombuffer(unpack(self.counts), "<u4")
        return rows.reshape(sum(self.clusters), sum(self.classes))

    def glimpses_by_fit(self) -> NDArray[np.uint8]:
        """(fits, points), with zeros for a failed fit."""
        glimpses = np.zeros((len(self.seed), POINTS), np.uint8)
        found = np.frombuffer(unpack(self.glimpses), np.uint8)
        glimpses[np.flatnonzero(self.clusters)] = found.reshape(-1, POINTS)
        return glimpses

    def tables(self, positions: NDArray[np.intp]) -> list[NDArray[Any]]:
        """By truth, the tables (fits, clusters, classes) of fits with equally many clusters."""
        sizes = np.array(self.clusters)
        starts = (np.cumsum(sizes) - sizes)[positions]
        stack = self._rows[starts[:, None] + np.arange(sizes[positions[0]])]
        return np.split(stack, np.cumsum(self.classes), axis=2)[:-1]


def read_segment(segment: Path) -> Iterator[Outcomes]:
    """Every intact line. The fits of a torn or damaged one count as not done."""
    with segment.open("rb") as lines:
        for line in lines:
            if line.startswith(_HEAD % zlib.crc32(body := line[_BODY])):
                yield Outcomes.model_validate_json(body)


def read_journal(run: Path) -> Iterator[Outcomes]:
    """In the order of writing; of two outcomes of one fit, the later holds."""
    for segment in segments(run):
        yield from read_segment(segment)


class JournalWriter:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._file: BinaryIO | None = None

    def append(self, batches: Sequence[Outcomes]) -> None:
        """Return once the lines are on disk."""
        if not batches:
            return
        if self._file is None:
            number = max((int(each.stem) for each in segments(self._run)), default=0) + 1
            (self._run / "journal").mkdir(exist_ok=True)
            self._file = (self._run / "journal" / f"{number:06}.jsonl").open("xb")
        for batch in batches:
            body = batch.model_dump_json(exclude_defaults=True).encode()
            self._file.write(_HEAD % zlib.crc32(body) + body + b"}\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

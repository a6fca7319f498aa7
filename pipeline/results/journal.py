"""The journal: a checksummed JSON line for each record of fits. A fit is finished once it is here.

Each driver appends to a new segment of its own, so nothing ever follows a torn line.
"""

import base64
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from fuzzsweep.algorithms.scoring.label_sample import POINTS

Fit: TypeAlias = tuple[str, int]  # within a scene: a candidate's digest, and the seed
Key: TypeAlias = tuple[str, str, int]  # the same, after the scene's digest

FITS = "fits"  # in `Record.reads`, beside the keys of the measures
_HEAD = b'{"crc32":"%08x","fits":'
_BODY = slice(len(_HEAD % 0), -len(b"}\n"))


def pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


class Record(BaseModel):
    """Fits of one scene, by column. docs/run-format.md describes each field.

    A record with `clusters` holds new fits, which replace any earlier ones with the same keys. A
    record without adds values or label maps to fits that are already in the journal.
    """

    model_config = ConfigDict(ser_json_inf_nan="strings")

    scene: str
    classes: list[int]  # their number in each truth
    candidate: list[str]
    seed: list[int]
    wall: float = 0.0  # of all the fits together
    seconds: list[float] = Field(default_factory=list)  # as if the fit had shared nothing
    clusters: list[int] = Field(default_factory=list)  # its rows of `counts`; 0 if the fit failed
    found: dict[int, int] = Field(default_factory=dict)  # by position, the clusters, if not those
    counts: str = pack(b"")  # little-endian uint32 rows, each with the classes of every truth
    # Of each fit that did not fail, a byte for each label. Format 1 has the second name.
    label_samples: str = Field(
        default=pack(b""), validation_alias=AliasChoices("label_samples", "glimpses")
    )
    collapsed: list[int] = Field(default_factory=list)  # positions
    notes: dict[int, str] = Field(default_factory=dict)  # by position; a failed fit's is its cause
    output: dict[int, str] = Field(default_factory=dict)  # likewise: what it printed or warned
    values: dict[str, list[float]] = Field(default_factory=dict)  # by a measure's key
    errors: dict[str, dict[int, str]] = Field(default_factory=dict)  # likewise, and by position
    details: dict[str, dict[int, list[float]]] = Field(default_factory=dict)  # likewise
    labels: str = ""  # the pack that holds the label maps
    starts: list[int] = Field(default_factory=list)  # of each map in the pack; -1 if not kept
    reads: dict[str, dict[str, str]] = Field(default_factory=dict)  # by FITS or a measure's key
    versions: dict[str, str] = Field(default_factory=dict)

    @property
    def fits(self) -> list[Fit]:
        return list(zip(self.candidate, self.seed, strict=True))

    @property
    def keys(self) -> list[Key]:
        return [(self.scene, *fit) for fit in self.fits]

    def subset(self, positions: list[int]) -> "Record":
        """The fits at these rising positions."""
        if len(positions) == len(self.seed):
            return self
        moved = {old: new for new, old in enumerate(positions)}

        def taken(column: list[Any]) -> list[Any]:
            return [column[position] for position in positions] if column else []

        def kept(by_position: dict[int, Any]) -> dict[int, Any]:
            return {moved[old]: each for old, each in by_position.items() if old in moved}

        columns = ("candidate", "seed", "seconds", "clusters", "starts")
        update: dict[str, Any] = {name: taken(getattr(self, name)) for name in columns}
        update |= {name: kept(getattr(self, name)) for name in ("found", "notes", "output")}
        update |= {
            "wall": round(self.wall * len(positions) / len(self.seed), 7),
            "collapsed": [moved[old] for old in self.collapsed if old in moved],
            "values": {key: taken(each) for key, each in self.values.items()},
            "errors": {key: left for key, each in self.errors.items() if (left := kept(each))},
            "details": {key: left for key, each in self.details.items() if (left := kept(each))},
            "labels": self.labels if max(update["starts"], default=-1) >= 0 else "",
        }
        if self.clusters:
            is_kept, sizes = np.isin(np.arange(len(self.seed)), positions), np.array(self.clusters)
            counts = np.frombuffer(unpack(self.counts), "<u4")
            counts = counts[is_kept.repeat(sizes * sum(self.classes))]
            update["counts"] = pack(counts.tobytes())
            update["label_samples"] = pack(self.samples_by_fit()[is_kept & (sizes > 0)].tobytes())
        return self.model_copy(update=update)

    def outdated(self, present: Mapping[str, str]) -> set[str]:
        """FITS, or the keys of measures, if what their code read now has another hash."""
        return {
            key
            for key, reads in self.reads.items()
            if any(present.get(name, then) != then for name, then in reads.items())
        }

    def to_line(self) -> bytes:
        empty = {name for name, value in self if not value} - {"classes"}
        body = self.model_dump_json(exclude=empty, exclude_defaults=True).encode()
        return _HEAD % zlib.crc32(body) + body + b"}\n"

    def samples_by_fit(self) -> NDArray[np.uint8]:
        """(fits, points), with zeros for a failed fit."""
        label_samples = np.zeros((len(self.seed), POINTS), np.uint8)
        found = np.frombuffer(unpack(self.label_samples), np.uint8)
        label_samples[np.flatnonzero(self.clusters)] = found.reshape(-1, POINTS)
        return label_samples

    def tables(self) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """For each number of clusters, the fits' positions and their (fits, clusters, classes)."""
        if not (self.classes and any(self.clusters)):
            return
        rows = np.frombuffer(unpack(self.counts), "<u4").reshape(-1, sum(self.classes))
        sizes = np.array(self.clusters)
        starts = sizes.cumsum() - sizes
        for size in set(self.clusters) - {0}:
            alike = np.flatnonzero(sizes == size)
            yield alike, rows[starts[alike, None] + np.arange(size)]


def segments(run: Path) -> list[Path]:
    """The journal's files, oldest first."""
    return sorted((run / "journal").glob("[0-9]" * 6 + ".jsonl"))


def read_segment(segment: Path) -> Iterator[Record]:
    """Every intact line. The fits of a torn or damaged one count as not done."""
    with suppress(FileNotFoundError), segment.open("rb") as lines:  # `clean` may remove one
        for line in lines:
            if line.startswith(_HEAD % zlib.crc32(body := line[_BODY])):
                yield Record.model_validate_json(body)


def read_journal(run: Path) -> Iterator[Record]:
    """Every record, in the order of writing."""
    for segment in segments(run):
        yield from read_segment(segment)


class JournalWriter:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._file: BinaryIO | None = None

    def append(self, records: Sequence[Record]) -> None:
        """Return once the lines are on disk."""
        if not records:
            return
        if self._file is None:
            number = max((int(each.stem) for each in segments(self._run)), default=0) + 1
            (self._run / "journal").mkdir(exist_ok=True)
            self._file = (self._run / "journal" / f"{number:06}.jsonl").open("xb")
        for record in records:
            self._file.write(record.to_line())
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """End the segment. A later `append` begins another."""
        if self._file is not None:
            file, self._file = self._file, None
            file.close()

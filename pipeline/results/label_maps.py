"""Label maps, packed by batch: one entry of `labels.zarr` holds many, one after the other."""

import bisect
import math
import uuid
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.contingency import NOISE, Coded
from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.store import Entry, Store

LABELS = "labels.zarr"
HOW_TO_KEEP_MAPS = "`run` the sweep with `label_maps: selected`, or `all` for every fit."


class MapAddress(NamedTuple):
    pack: str
    start: int


class Packer:
    """Collects the maps of one batch."""

    def __init__(self) -> None:
        self._maps: list[NDArray[Any]] = []
        self._legends: list[tuple[int, str, list[Any]]] = []
        self._histories: dict[int, NDArray[np.float64]] = {}  # by the start of the fit's map
        self.size = 0
        self.name = f"labels-{uuid.uuid4().hex[:16]}.zip"

    def add(self, case: Case, coded: Coded, dtype: np.dtype[Any]) -> int:
        """Add the labels of a case's samples, and return their start.

        `dtype` is the one that the method returned. With a region, 0 is the outside.
        """
        codes, labels = coded
        if case.roi is not None:
            inside = codes.astype(np.min_scalar_type(len(labels))) + 1
            codes, labels = case.grid.scatter(inside).ravel(), np.append(labels[:1], labels)
        start = self.size
        if dtype.kind in "biuf":
            legend = dtype.str, labels.tolist()
        else:
            legend = "U", labels.astype(str).tolist()
        if not self._legends or self._legends[-1][1:] != legend:
            self._legends.append((start, *legend))
        self._maps.append(codes.astype(np.min_scalar_type(len(labels) - 1)))
        self.size += len(codes)
        return start

    def add_history(self, start: int, objectives: Any) -> None:
        """Keep an estimator's objectives with the map at `start`, if they are a list of numbers."""
        with suppress(TypeError, ValueError):
            if (history := np.array(objectives, np.float64)).ndim == 1 and len(history):
                self._histories[start] = history

    def to_zip(self) -> bytes:
        arrays = {"labels": np.concatenate(self._maps)}
        if self._histories:
            arrays["objectives"] = np.concatenate([*self._histories.values()])
        lengths = [(start, len(history)) for start, history in self._histories.items()]
        return Entry(arrays, {"legends": self._legends, "histories": lengths}).to_zip()


def read_pack(file: Path) -> Entry:
    return Entry.from_zip(file.read_bytes())


def _legend(pack: Entry, start: int) -> tuple[str, list[Any]]:
    """The type and the values of the labels that the method returned."""
    legends = pack.attributes["legends"]
    _, dtype, labels = legends[bisect.bisect(legends, start, key=lambda each: each[0]) - 1]
    return dtype, labels


def method_labels(pack: Entry, start: int, size: int) -> NDArray[Any]:
    """A flat map with the values and the type that the method returned."""
    dtype, labels = _legend(pack, start)
    return np.array(labels, dtype).take(pack.arrays["labels"][start : start + size])


class LabelMaps:
    """The packs of one run."""

    def __init__(self, run: Path) -> None:
        self.folder = run.absolute() / LABELS
        self._store = Store(str(self.folder))
        self._load = lru_cache(maxsize=8)(self._store.load)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder.parent,)

    @cached_property
    def packs(self) -> set[str]:
        return {each.name for each in self.folder.glob("*")}

    def write(self, pack: str, content: bytes) -> None:
        self._store.write(pack, content)

    def read(self, address: MapAddress, shape: tuple[int, ...]) -> NDArray[Any]:
        """Clusters numbered from 0; or from 1, if 0 marks the outside of a region.

        A table's noise stays -1.
        """
        pack = self._load(address.pack)
        codes = pack.arrays["labels"][address.start :][: math.prod(shape)].reshape(shape)
        if len(shape) == 1 and _legend(pack, address.start)[1][0] == NOISE:
            return np.asarray(codes.astype(np.min_scalar_type(-int(codes.max()) - 1)) + NOISE)
        return codes.astype(np.min_scalar_type(codes.max()))

    def history(self, address: MapAddress) -> NDArray[np.float64] | None:
        """The objective at each iteration of the fit whose map this is, if it had one."""
        pack, offset = self._load(address.pack), 0
        for start, length in pack.attributes.get("histories", ()):
            if start == address.start:
                return pack.arrays["objectives"][offset : offset + length].copy()
            offset += length
        return None

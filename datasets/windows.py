"""Reads an image that does not fit in memory: the samples that `read_case` would give, on disk."""

import gzip
import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.files.signatures import GZIP, start_of
from fuzzsweep.datasets.images import nonzero, read_intensities, read_roi, scales_of, units_of
from fuzzsweep.datasets.io.formats import open_stored
from fuzzsweep.datasets.io.output import thickness
from fuzzsweep.datasets.io.raster import Raster
from fuzzsweep.datasets.io.stored import Shape, Window
from fuzzsweep.datasets.scale import Range

_PIECE = 1 << 22  # values
_PREVIEW = 1 << 24  # values


class Spool:
    """Rows (N, D) in a scratch file. Each read maps its own, so that earlier pages are let go."""

    def __init__(self, file: Path) -> None:
        self.file, self.length, self.width = file, 0, 0
        self.dtype: np.dtype[Any] = np.dtype(np.float32)

    def append(self, rows: NDArray[Any]) -> None:
        with self.file.open("ab") as stream:
            stream.write(np.ascontiguousarray(rows).data)
        self.length, self.width, self.dtype = self.length + len(rows), rows.shape[1], rows.dtype

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        shape = (min(stop, self.length) - start, self.width)
        if not shape[0]:
            return np.empty(shape, self.dtype)
        offset = start * self.width * self.dtype.itemsize
        return np.asarray(np.memmap(self.file, self.dtype, "r", offset, shape))

    def pieces(self, size: int | None = None) -> Iterator[NDArray[Any]]:
        size = size or max(1, _PIECE // self.width)
        return (self.rows(start, start + size) for start in range(0, self.length, size))


def scratch_array(folder: Path, shape: Shape, chunks: Shape, dtype: DTypeLike) -> Any:
    """A zarr array without compression."""
    import zarr

    store, config = zarr.storage.LocalStore(folder), {"write_empty_chunks": True}
    options: dict[str, Any] = {"chunks": chunks, "compressors": None, "config": config}
    return zarr.create_array(store, shape=shape, dtype=dtype, **options)


def _in_c_order(raster: Raster, folder: Path) -> Raster:
    """A raster whose slabs across the first axis are cheap to read.

    NIfTI and MAT store the last axis slowest, so they are copied into chunks that serve both ways.
    """
    stored, axes = raster.stored, raster.placement["axes"]
    if not stored.fortran_order:
        return raster.stored_as(replace(stored, windowed=True))
    folder.mkdir()
    read, unpacked = stored.read, folder / "unpacked"
    first, last = axes.index(raster.axes[0]), axes.index(raster.axes[-1])
    chunks = list(stored.shape)
    chunks[first] = thickness(raster.shape, 0, raster.channels)
    with raster.reading():
        if isinstance(raster.name, Path) and start_of(raster.name).startswith(GZIP):
            # Or else each window would unpack all that lies before it.
            with gzip.open(raster.name) as packed, unpacked.open("wb") as stream:
                shutil.copyfileobj(packed, stream, 1 << 20)
            read = open_stored(unpacked).read
        parts = [window[-1] for window in raster.windows()]
        chunks[last] = parts[0].stop
        copy = scratch_array(folder / "copy", stored.shape, tuple(chunks), raster.dtype)
        for part in parts:
            window = tuple(part if i == last else slice(0, n) for i, n in enumerate(stored.shape))
            copy[window] = read(window)
    unpacked.unlink(missing_ok=True)
    changes: dict[str, Any] = {"read": copy.__getitem__, "chunks": copy.chunks}
    return raster.stored_as(replace(stored, windowed=True, fortran_order=False, **changes))


class SpooledImage:
    """An image whose files are decoded once, a window at a time, into a scratch folder.

    Parameters
    ----------
    rasters : sequence of Raster
        The image and its further channels, as `open_channels` gives them.
    roi : "nonzero", Raster or None
    range : pair of float, float or "data", optional
    folder : Path
        An empty folder, which the caller removes.
    """

    def __init__(
        self, rasters: Sequence[Raster], roi: Raster | str | None, range: Range, folder: Path
    ) -> None:
        self._image, self.shape = rasters[0], rasters[0].shape
        rasters = [_in_c_order(each, folder / f"file-{i}") for i, each in enumerate(rasters)]
        roi = _in_c_order(roi, folder / "roi") if isinstance(roi, Raster) else roi
        self._inside = Spool(folder / "inside")
        self._values = [Spool(folder / f"values-{i}") for i, _ in enumerate(rasters)]
        for window in rasters[0].windows():
            self._append(rasters, roi, window)
        self.n_samples = self._values[0].length
        if not self.n_samples:
            raise ValueError(
                f"No sample of {self._image.name} has data and lies inside the region."
            )
        self.channels = sum(spool.width for spool in self._values)
        self._scales = scales_of(rasters, [spool.pieces for spool in self._values], range)

    def _append(self, rasters: Sequence[Raster], roi: Raster | str | None, window: Window) -> None:
        blocks = [read_intensities(raster, window) for raster in rasters]
        inside = np.ones(blocks[0].values.shape[:-1], bool)
        if isinstance(roi, Raster):
            inside = read_roi(roi, window)
        elif roi == "nonzero":
            inside = np.logical_or.reduce(list(map(nonzero, rasters, (b.values for b in blocks))))
        for block in blocks:
            if block.valid is not None:
                inside = inside & block.valid
        self._inside.append(inside.reshape(-1, 1))
        for spool, block in zip(self._values, blocks, strict=True):
            rows = block.values.reshape(inside.size, -1)
            spool.append(rows if inside.all() else rows.compress(inside.ravel(), axis=0))

    def samples(self, start: int, stop: int, which: Any = ...) -> NDArray[np.float32]:
        """Some of the samples (N, channels) on the 0-1 scale; or `which` of those."""
        parts = zip(self._scales, self._values, strict=True)
        scaled = [scale.apply(spool.rows(start, stop)[which]) for scale, spool in parts]
        return scaled[0] if len(scaled) == 1 else np.hstack(scaled)

    def slabs(self, layers: int) -> Iterator[tuple[slice, NDArray[np.bool_], int, int]]:
        """Across the first axis: each slab's layers, its region, and its first and last sample."""
        stop, size = 0, layers * math.prod(self.shape[1:])
        for number, piece in enumerate(self._inside.pieces(size)):
            inside = piece.reshape(-1, *self.shape[1:])
            start, stop = stop, stop + int(np.count_nonzero(inside))
            yield slice(number * layers, number * layers + len(inside)), inside, start, stop

    def thinned(self) -> tuple[Case, Window]:
        """A case small enough to draw, and the steps through the grid that it keeps."""
        excess = math.prod(self.shape) * max(4, self.channels) / _PREVIEW
        step = math.ceil(excess ** (1 / len(self.shape)))
        kept = (slice(None, None, step),) * len(self.shape)
        regions, samples = [], []
        layers = math.ceil(thickness(self.shape, 0) / step) * step
        for _, inside, start, stop in self.slabs(layers):
            places = inside.cumsum().reshape(inside.shape)[kept] - 1
            regions.append(inside[kept].copy())
            samples.append(self.samples(start, stop, places[regions[-1]]))
        roi = np.concatenate(regions)
        data = np.zeros((*roi.shape, self.channels), np.float32)
        data[roi] = np.concatenate(samples)
        image, widths = self._image, [spool.width for spool in self._values]
        case = partial(Case, axes=image.axes, spacing=image.spacing, placement=image.placement)
        return case("image", data, roi=roi, units=units_of(self._scales, widths)), kept

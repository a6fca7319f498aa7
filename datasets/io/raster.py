"""Opens an image or a volume of any format: its header at once, and its values by windows."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.io.axes import checked_axes, settle_axes, spatial_shape
from fuzzsweep.datasets.io.formats import open_stored
from fuzzsweep.datasets.io.pictures import used_entries
from fuzzsweep.datasets.io.stored import Given, Shape, StoredArray, Window, check_size, whole
from fuzzsweep.datasets.settings import reading

_OPAQUE = (1, 255, 65535)


class Block(NamedTuple):
    """The values of a window."""

    values: NDArray[Any]  # (*window's shape, channels), in the file's type; perhaps read-only
    valid: NDArray[np.bool_] | None  # false at no-data and under the file's mask
    alpha: NDArray[Any] | None  # a picture's transparency, unless it is the same throughout


def checked_spacing(spacing: Any) -> tuple[float, ...] | None:
    """The setting `spacing`, as floats."""
    if spacing is None:
        return None
    steps = np.asarray(spacing)
    numbers = steps.shape in ((2,), (3,)) and steps.dtype.kind in "iuf"
    if not (numbers and np.isfinite(steps).all() and steps.min() > 0):
        raise ValueError(
            f"`spacing` should be a number above 0 for each spatial axis, not {spacing!r}."
        )
    return tuple(float(step) for step in steps)


class Raster:
    """An image or a volume whose axes are settled. `open_raster` makes one.

    It holds no open file, so it can be pickled, and read from several threads at once.

    Attributes
    ----------
    shape : tuple of int
        The lengths of the two or three spatial axes, in the file's order.
    axes : str
        Their names, such as "yx", "zyx", or "xyz" for NIfTI.
    dtype : numpy.dtype
    spacing : tuple of float, or None
        The distance between samples along each spatial axis, if it is known.
    nodata : float or None
    placement : dict
        What it takes to write an array that overlays this one, as JSON holds it. It always has
        `format`, and the stored array's `shape` and `axes`, in which `-` is a dropped axis.

        - "nifti" adds `affine`, `oriented` (false if the file has neither sform nor qform), and
          `header`, whose bytes are in base64: 348 for NIfTI-1 and 540 for NIfTI-2.
        - "geotiff" adds `crs` as WKT, the six numbers of `transform` in rasterio's order (either
          may be None), `gcps` as rows of row, column, x, y and z, and GDAL's tags as `rpcs`.
        - "tiff" adds, if it is "ome" or "imagej", that `flavour` and the spacing's `unit`.
        - "zarr" adds, if it is OME, `ome_axes`, `scale` and `translation` for each stored axis.
        - "mat" adds `variable`. The rest, "npy", "array" and "picture", add nothing.
    stored : StoredArray
        The array as the file holds it, with its palette and depth.
    """

    def __init__(
        self,
        given: Given,
        stored: StoredArray,
        axes: str,
        spacing: tuple[float, ...] | None = None,
        what: str = "an image",
    ) -> None:
        self.name = given if isinstance(given, Path) else "array"
        self.stored, self._stored_axes, self._what = stored, axes, what
        self._spatial = [i for i, letter in enumerate(axes) if letter in "zyx"]
        self._stored_channels = stored.shape[axes.index("c")] if "c" in axes else 1
        self.shape = spatial_shape(stored.shape, axes)
        self.axes = "".join(axes[i] for i in self._spatial)
        self.dtype = stored.dtype.newbyteorder("=")
        self.nodata = stored.nodata
        layout = {"format": stored.format, "shape": list(stored.shape), "axes": axes}
        self.placement: dict[str, Any] = layout | stored.placement
        if spacing is not None and len(spacing) != len(self.shape):
            raise ValueError(f"`spacing` is {list(spacing)}, but its spatial axes are {self.axes}")
        self.spacing = spacing or self._stated_spacing()

    def _stated_spacing(self) -> tuple[float, ...] | None:
        stated = self.stored.spacing
        steps = [stated[i] or 0.0 for i in self._spatial] if stated else [0.0]
        return tuple(steps) if all(0 < step < math.inf for step in steps) else None

    def stored_as(self, stored: StoredArray) -> "Raster":
        """The same image under the same name, but read from `stored`, a copy of its array."""
        raster = copy.copy(self)
        raster.stored = stored
        return raster

    def reading(self) -> Any:
        """A context that names the file in any error."""
        return reading(self.name if isinstance(self.name, Path) else None, self._what)

    @property
    def channels(self) -> int:
        """The number of channels without alpha. Finding out may read a part of the last one."""
        return self._stored_channels - (self._alpha is not None)

    @property
    def has_unlike_bands(self) -> bool:
        """Whether its bands are packed with different scales or offsets, which `read` applies."""
        slopes = self.stored.slopes
        return len(set(slopes)) > 1 and len(set(slopes[: self.channels])) > 1

    @cached_property
    def colours(self) -> NDArray[np.uint8]:
        """Of an image with a palette, the entries (n, 3) that occur anywhere."""
        assert self.stored.palette is not None
        with self.reading():
            parts = (self._values(window)[..., 0] for window in self.windows())
            used = [used_entries(part.reshape(len(part), -1)) for part in parts]
        return self.stored.palette[np.unique(np.concatenate(used))]

    def windows(self, values: int = 2**24) -> Iterator[Window]:
        """Slabs that cover the grid and are cheap to read, of about so many values each.

        A slab is at least one of the file's tiles, strips or chunks thick. A format that has no
        windows is one slab.
        """
        everything = whole(self.shape)
        if not self.stored.windowed:
            yield everything
            return
        axis = len(self.shape) - 1 if self.stored.fortran_order else 0
        length = self.shape[axis]
        chunk = self.stored.chunks[self._spatial[axis]] if self.stored.chunks else 1
        layer = math.prod(self.shape) // length * self._stored_channels
        thickness = max(1, values // (layer * chunk)) * chunk
        for start in range(0, length, thickness):
            part = slice(start, min(start + thickness, length))
            yield (*everything[:axis], part, *everything[axis + 1 :])

    def _values(self, window: Window) -> NDArray[Any]:
        size = tuple(part.stop - part.start for part in window)
        check_size(size, self._stored_channels)
        stored_window = list(whole(self.stored.shape))
        for axis, part in zip(self._spatial, window, strict=True):
            stored_window[axis] = part
        values = self.stored.read(tuple(stored_window))
        if "c" in self._stored_axes:
            values = np.moveaxis(values, self._stored_axes.index("c"), -1)
        return values.reshape(*size, self._stored_channels).astype(self.dtype, copy=False)

    def _alpha_in(self, blocks: Iterable[NDArray[Any]]) -> Literal["flat", "varying"] | None:
        """Whether the last channel is a flat or a varying alpha. None if it is an ordinary band."""
        said = self.stored.alpha if "c" in self._stored_axes else None
        if said is None and (self._stored_channels != 4 or self.stored.measured):
            return None
        white = self.stored.white or 2 ** (8 * self.dtype.itemsize) - 1
        first, flat, cut_out = None, True, said == "tagged" and self.dtype.kind == "u"
        for block in blocks:
            last = block[..., -1]
            first = last.flat[0] if first is None else first
            flat = flat and (said is not None or first in _OPAQUE) and bool((last == first).all())
            cut_out = cut_out and bool(((last == 0) | (last == white)).all())
            if not (flat or cut_out):
                return "varying" if said == "certain" else None
        return "flat" if flat else "varying"

    @cached_property
    def _alpha(self) -> Literal["flat", "varying"] | None:
        with self.reading():
            return self._alpha_in(map(self._values, self.windows(2**20)))

    def _valid(self, values: NDArray[Any], window: Window) -> NDArray[np.bool_] | None:
        valid = self.stored.read_valid(window) if self.stored.read_valid else None
        if self.nodata is None:
            return valid
        with np.errstate(over="ignore"):  # the no-data of float32 is often written as a double's
            missing = np.isnan(values) if math.isnan(self.nodata) else values == self.nodata
        return both(valid, ~in_any_channel(missing))

    def read(self, window: Sequence[slice] | None = None) -> Block:
        """The values in a window, which has a slice for each spatial axis; by default all.

        Raises
        ------
        ValueError
            If the window is past the limits of size, or the file is damaged. It names the file.
        """
        everything = whole(self.shape)
        ranges = [range(n)[part] for n, part in zip(self.shape, window or everything, strict=True)]
        if any(each.step != 1 or not each for each in ranges):
            raise ValueError(f"A window must be without steps and not empty, unlike {window}.")
        window = tuple(slice(each.start, each.stop) for each in ranges)
        with self.reading():
            values = self._values(window)
        kind = self._alpha_in([values]) if window == everything else self._alpha
        alpha = values[..., -1] if kind == "varying" else None
        values = values if kind is None else values[..., :-1]
        with self.reading():
            valid = self._valid(values, window)
        if self.has_unlike_bands:
            scales, offsets = np.transpose(self.stored.slopes[: self.channels])
            values = values * scales + offsets
        if alpha is not None and self.stored.format == "geotiff":  # to GDAL it is a mask
            valid, alpha = both(valid, alpha > 0), None
        return Block(values, None if valid is None or valid.all() else valid, alpha)


def in_any_channel(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """As `any` over the last axis, which NumPy does slowly if that axis is short."""
    if flags.shape[-1] > 8:
        return np.asarray(flags.any(axis=-1))
    found = flags[..., 0].copy(order="K")
    for channel in range(1, flags.shape[-1]):
        found |= flags[..., channel]
    return found


def both(
    first: NDArray[np.bool_] | None, second: NDArray[np.bool_] | None
) -> NDArray[np.bool_] | None:
    """The intersection of two regions, where None is everything."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


def open_raster(
    given: Given,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    variable: str | None = None,
    grid: Shape | None = None,
) -> Raster:
    """Open an image or a volume, whose format is told from its content.

    Only the header is read, except of PNG, JPEG and the other plain pictures, which have no
    windows and are decoded here.

    Parameters
    ----------
    given : Path or array
        A file, a zarr folder, or the values themselves.
    axes : str, optional
        A letter for each axis, such as "zyx" or "yxc". By default what the file says.
    spacing : sequence of float, optional
        For each spatial axis. By default what the file says.
    variable : str, optional
        The matrix in a MAT file that has several.
    grid : tuple of int, optional
        The spatial shape of the image's truth, which can settle axes that nothing else names.

    Returns
    -------
    Raster

    Raises
    ------
    ValueError
        If the file is damaged, claims too great a size, or leaves its axes in doubt.

    Examples
    --------
    >>> raster = open_raster(np.zeros((5, 30, 40), np.uint16), axes="cyx")
    >>> raster.shape, raster.channels
    ((30, 40), 5)
    >>> raster.read(np.s_[:10, :]).values.shape
    (10, 40, 5)
    """
    told, steps = checked_axes(axes), checked_spacing(spacing)
    with reading(given, "an image"):
        stored = open_stored(given, variable)
        return Raster(given, stored, settle_axes(stored.shape, stored.axes, told, grid), steps)

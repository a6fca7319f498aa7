"""What every format's reader returns: an array as its file holds it, with what the file says."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Given: TypeAlias = Path | NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Window: TypeAlias = tuple[slice, ...]

MAX_SAMPLES = 2**28  # read at once: 16384 × 16384, or 512 × 512 × 1024
MAX_VALUES = 2**29  # read at once, over all channels: two gibibytes in float32
MAX_FILE_VALUES = 2**34  # in a file that is read by windows


@dataclass(frozen=True, eq=False)
class StoredArray:
    """An array in a file. No file is kept open, so any thread or process may read from it."""

    format: str
    shape: Shape
    dtype: np.dtype[Any]
    axes: str  # a letter for each axis: z, y, x, c (channels), t (time), or ? if it is not named
    read: Callable[[Window], NDArray[Any]]  # takes a slice with both ends for every axis
    windowed: bool = True  # whether a window costs less memory than the whole
    chunks: Shape | None = None  # the block that is decoded at once
    fortran_order: bool = False  # the first axis varies fastest in the file

    spacing: tuple[float | None, ...] | None = None  # for each axis
    placement: dict[str, Any] = field(default_factory=dict)  # see `Raster.placement`
    nodata: float | None = None
    read_valid: Callable[[Window], NDArray[np.bool_]] | None = None  # a mask on the spatial axes

    measured: bool = False  # the format holds measurements, not shades from black to white
    white: int | None = None  # if the file states a depth below its type's
    step: float = 0.0  # between values, if they are stored as integers with a slope
    slopes: tuple[tuple[float, float], ...] = ()  # each band's scale and offset, not yet applied
    palette: NDArray[np.uint8] | None = None  # (256, 3), if the values are indices
    lossy: bool = False
    # What is said of the last channel. Writers of TIFF tag the last of four as alpha unasked:
    # tifffile does so "by-default" for any array, and of other programs we know only "tagged".
    alpha: Literal["certain", "tagged", "by-default"] | None = None

    @classmethod
    def of(cls, format: str, values: NDArray[Any], axes: str, **stated: Any) -> "StoredArray":
        """From values that are already in memory."""
        return cls(format, values.shape, values.dtype, axes, values.__getitem__, False, **stated)


def whole(shape: Shape) -> Window:
    """The window that covers everything."""
    return tuple(slice(0, length) for length in shape)


def written(shape: Shape) -> str:
    """A shape as messages show it."""
    return " × ".join(f"{length:,}" for length in shape)


def check_size(shape: Shape, channels: int = 1) -> None:
    """Refuse to decode more at once than the limits allow."""
    if math.prod(shape) > MAX_SAMPLES or math.prod(shape) * channels > MAX_VALUES:
        raise ValueError(
            f"{written((*shape, channels))} is past the limit of {MAX_SAMPLES:,} samples "
            f"and {MAX_VALUES:,} values that are read at once"
        )


def check_claim(shape: Shape) -> None:
    """Refuse a header that claims more than is read even by windows."""
    if math.prod(shape) > MAX_FILE_VALUES:
        raise ValueError(f"{written(shape)} is past the limit of {MAX_FILE_VALUES:,} values")

"""Brings stored values to the 0-1 scale, for which the methods' defaults are made.

A picture has a black and a white, and gives the same bits however it was stored. A measurement
has neither, so unless the user states a range it is scaled by its own extremes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

# What counts as 0 and 1: both values, the upper alone, or each image's own least and greatest.
Range: TypeAlias = Sequence[float] | float | Literal["data"] | None
Blocks: TypeAlias = Callable[[], Iterable[NDArray[Any]]]

_STRIP = 1 << 16  # values: temporaries stay in the cache
_ROUNDING = 1e-6


def checked_range(range: Any) -> tuple[float, float] | Literal["data"] | None:
    """The setting `range`, with both of its ends."""
    if range is None:
        return None
    if isinstance(range, str) and range == "data":
        return "data"
    ends = np.asarray(range if np.ndim(range) else (0, range))
    if (
        ends.shape != (2,)
        or ends.dtype.kind not in "iuf"
        or not -np.inf < ends[0] < ends[1] < np.inf
    ):
        raise ValueError(f"`range` should be [low, high], high alone, or data, not {range!r}.")
    return float(ends[0]), float(ends[1])


def _strips(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    rows = max(1, _STRIP // max(1, values[:1].size))
    return (values[top : top + rows] for top in range(0, len(values), rows))


def _all_strips(blocks: Blocks) -> Iterator[NDArray[Any]]:
    return (strip for block in blocks() for strip in _strips(block))


def _divides_exactly(dtype: np.dtype[Any], low: float) -> bool:
    """Whether plain division will do: k / 255 and 257 k / 65535 round to the same float32."""
    return dtype.kind in "bu" and dtype.itemsize <= 2 and low == 0


def _shifted(values: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    if (low, high) == (0, 1):
        return values
    return np.asarray(np.subtract(values, low, dtype=np.float64) / (high - low))


@dataclass(frozen=True)
class Scale:
    """The stored values that count as 0 and 1, and how they were found."""

    low: float
    high: float
    measured: bool = False  # the ends are no black and white, so noise may pass them
    stated: bool = True  # by the user, the file or the type, rather than by the values' extremes
    eight_bit: bool = False  # floats that began as 8 bits, and get those very levels back

    def apply(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """A new array on the 0-1 scale. Any window gives the bits that the whole does."""
        image = np.empty(values.shape, np.float32)
        if _divides_exactly(values.dtype, self.low):
            np.divide(values, np.float32(self.high), out=image)
            return image
        for stored, strip in zip(_strips(values), _strips(image), strict=True):
            shifted = _shifted(stored, self.low, self.high)
            if self.eight_bit:
                np.rint(np.multiply(shifted, 255, out=strip, dtype=np.float32), out=strip)
                np.divide(np.abs(strip, out=strip), 255, out=strip)  # abs turns -0.0 into 0.0
            else:
                np.clip(shifted, 0, 1, out=strip)  # only rounding can have passed the ends
        return image


def _began_as_eight_bits(blocks: Blocks, dtype: np.dtype[Any], low: float, high: float) -> bool:
    """Whether all values lie on the 256 levels, within the rounding of a conversion to floats."""
    slack = 0.07 if dtype == np.float16 else 1e-4
    for strip in _all_strips(blocks):
        levels = np.multiply(_shifted(strip, low, high), 255, dtype=np.float32)
        levels -= np.rint(levels)
        if not (levels.max() < slack and levels.min() > -slack):
            return False
    return True


def _white(blocks: Blocks, dtype: np.dtype[Any], least: float, most: float) -> int | None:
    """A picture's white, if the type and the values leave no doubt of it."""
    if dtype.kind == "u" and dtype.itemsize == 2:  # lower values may have 10, 12 or 14 bits
        is_full = most >= 2**14 or not any((strip % 257).any() for strip in _all_strips(blocks))
        return 65535 if is_full else None
    if least >= -_ROUNDING and most <= 1 + _ROUNDING:
        return 1
    if least >= 0 and most <= 255 and all((s == np.rint(s)).all() for s in _all_strips(blocks)):
        return 255
    return None


def _own_scale(least: float, most: float) -> Scale:
    """The scale of a measurement without a stated range.

    Zero stays at 0, as models of a bias field assume, unless that wastes half of the scale.
    """
    if least >= 0 and 0.1 <= most <= 1:  # as reflectance: its own units are the 0-1 scale
        return Scale(0, 1, measured=True)
    low = 0 if 0 <= least <= most / 2 else least
    return Scale(low, most if most > low else low + 1, measured=True, stated=False)


def find_scale(
    blocks: Blocks,
    dtype: np.dtype[Any],
    range: Range = None,
    *,
    white: int | None = None,
    measured: bool = False,
) -> Scale:
    """Decide what counts as 0 and 1.

    Parameters
    ----------
    blocks : callable
        Gives the values inside the region, in any number of arrays. It is called up to three
        times, and not at all if the type settles the scale.
    dtype : numpy.dtype
        Theirs.
    range : pair of float, float or "data", optional
        The setting.
    white : int, optional
        The greatest value of the depth that the file states.
    measured : bool, default False
        The values are measurements, even if they happen to look like a picture's.

    Returns
    -------
    Scale
    """
    range = checked_range(range)
    if range is None and (white or dtype == np.uint8):
        return Scale(0, white or 255, measured)
    extremes = np.array([(strip.min(), strip.max()) for strip in _all_strips(blocks)], float)
    least, most = float(extremes.min()), float(extremes.max())
    if not np.isfinite([least, most]).all():
        raise ValueError("it has infinite values; make them NaN to leave those samples out")
    if range is None:
        white = None if measured else _white(blocks, dtype, least, most)
        if white is None:
            return _own_scale(least, most)
        low, high = 0.0, float(white)
    elif range == "data":
        low, high = least, most if most > least else least + 1
    else:
        low, high = range
        if max(low - least, most - high) > _ROUNDING * (high - low):
            raise ValueError(f"its values run from {least:g} to {most:g}, past `range` {[*range]}")
    if measured or _divides_exactly(dtype, low):
        return Scale(low, high, measured)
    return Scale(low, high, eight_bit=_began_as_eight_bits(blocks, dtype, low, high))

"""Images on a 0-1 scale. The same picture gives the same bits, however it was stored."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from fuzzsweep.datasets.case import Case, Recipe, as_argument
from fuzzsweep.datasets.dataset import SourceSettings
from fuzzsweep.datasets.files.pictures import Picture, decode, from_array, is_flat
from fuzzsweep.datasets.masks import Label, as_mask, read_mask
from fuzzsweep.datasets.settings import reading

__all__ = [
    "Range",
    "as_image",
    "image_argument",
    "image_source",
    "read_case",
    "read_image",
    "read_mask",
]

# What counts as 0 and 1: both values, the upper alone, or each image's own least and greatest.
Range: TypeAlias = Sequence[float] | float | Literal["data"] | None
Given: TypeAlias = Path | NDArray[Any]

_STRIP = 1 << 16  # values: temporaries stay in the cache
_ROUNDING = 1e-6


def checked_range(range: Any) -> tuple[float, float] | Literal["data"] | None:
    if range is None or (isinstance(range, str) and range == "data"):
        return None if range is None else "data"
    ends = np.asarray(range if np.ndim(range) else (0, range))
    if (
        ends.shape != (2,)
        or ends.dtype.kind not in "iuf"
        or not -np.inf < ends[0] < ends[1] < np.inf
    ):
        raise ValueError(f"`range` should be [low, high], high alone, or data, not {range!r}.")
    return float(ends[0]), float(ends[1])


def _strips(values: NDArray[Any]) -> list[NDArray[Any]]:
    return np.array_split(values, min(len(values), 1 + values.size // _STRIP))


def _usual_white(values: NDArray[Any], least: float, most: float) -> int:
    """The value of white where the type and the values leave no doubt of it."""
    if values.dtype.kind == "u" and values.itemsize == 2:
        if most >= 2**14 or not any((strip % 257).any() for strip in _strips(values)):
            return 65535
        bits = next(bits for bits in (8, 10, 12, 14) if most < 2**bits)
        raise ValueError(
            f"it has 16 bits but no value above {most:g}. Set `range` to [0, {2**bits - 1}] "
            f"if the data has {bits} bits, or to [0, 65535] if the picture is just dark"
        )
    if least >= -_ROUNDING and most <= 1 + _ROUNDING:
        return 1
    if least >= 0 and most <= 255 and all((s == np.rint(s)).all() for s in _strips(values)):
        return 255
    raise ValueError(
        f"its values run from {least:g} to {most:g}. Set `range` to the two that count as 0 and 1"
    )


def _ends(picture: Picture, range: Range) -> tuple[float, float]:
    values, range = picture.values, checked_range(range)
    if range is None and (picture.white or values.dtype == np.uint8):
        return 0, picture.white or 255
    least, most = float(values.min()), float(values.max())
    if not np.isfinite([least, most]).all():
        row, column = np.unravel_index(np.isfinite(values).argmin(), values.shape)[:2]
        raise ValueError(f"it has NaN or infinity at row {row + 1}, column {column + 1}")
    if range is None:
        return 0, _usual_white(values, least, most)
    if range == "data":
        return least, most if most > least else least + 1
    low, high = range
    if max(low - least, most - high) > _ROUNDING * (high - low):
        raise ValueError(f"its values run from {least:g} to {most:g}, past `range` {list(range)}")
    return low, high


def _scaled(picture: Picture, range: Range) -> NDArray[np.float32]:
    values, (low, high) = picture.values, _ends(picture, range)
    image = np.empty(values.shape, np.float32)
    if values.dtype.kind in "bu" and values.itemsize <= 2 and low == 0:
        # Division is rounded correctly, so k / 255 and 257 k / 65535 are the same float32.
        np.divide(values, np.float32(high), out=image)
        return image
    for stored, strip in zip(_strips(values), _strips(image), strict=True):
        if (low, high) != (0, 1):
            stored = np.subtract(stored, low, dtype=np.float64) / (high - low)
        np.clip(stored, 0, 1, out=strip)
    # Floats that began as 8 bits carry the rounding of whichever way they were converted.
    slack = 0.07 if values.dtype == np.float16 else 1e-4
    if all(np.abs(s * 255 - np.rint(s * 255)).max() < slack for s in _strips(image)):
        for strip in _strips(image):
            np.divide(np.rint(strip * 255), 255, out=strip)
    return image


def read_image(path: Path, range: Range = None) -> NDArray[np.float32]:
    """(H, W) or (H, W, bands) on a 0-1 scale, upright, without alpha."""
    picture = decode(path)
    with reading(path, "an image"):
        if picture.alpha is not None and not is_flat(picture.alpha):
            if is_flat(picture.values):
                raise ValueError("it is drawn in transparency alone; flatten it on a background")
            warnings.warn(f"The transparency of {path} is ignored.", stacklevel=2)
        if picture.palette is not None:
            picture = Picture(picture.colours()[picture.values])
        return _scaled(picture, range)


def image_argument(given: Any) -> Any:
    """As `as_argument`, but a Pillow image gives its colours, not its indices, inks or alpha."""
    if isinstance(given, Image.Image) and (given.palette or len(given.getbands()) > 1):
        given = given.convert("L" if given.mode == "LA" else "RGB")
    return as_argument(given)


def as_image(array: ArrayLike, range: Range = None) -> NDArray[np.float32]:
    """A new array, by the rules of `read_image`."""
    with reading("the array", "an image"):
        return _scaled(from_array(np.asarray(array)), range)


def read_case(
    image: Given, masks: Sequence[Given] = (), range: Range = None, ignore: Sequence[Label] = ()
) -> Case:
    pixels = read_image(image, range) if isinstance(image, Path) else as_image(image, range)
    truths = [read_mask(m, ignore) if isinstance(m, Path) else as_mask(m, ignore) for m in masks]
    for mask, truth in zip(masks, truths, strict=True):
        if truth.codes.shape != pixels.shape[:2]:
            raise ValueError(
                f"The mask {_sized(mask, truth.codes)}, its image {_sized(image, pixels)}."
            )
    return Case("image", pixels, tuple(truths))


def _sized(given: Given, values: NDArray[Any]) -> str:
    name = given if isinstance(given, Path) else "array"
    return f"{name} has the size {values.shape[1]} × {values.shape[0]}"


def image_source(
    source: SourceSettings, range: Range = None, ignore: Sequence[Label] = ()
) -> Recipe:
    if source.path is None:
        raise ValueError("A source needs a `path` or `prototypes`.")
    masks = () if source.truth is None else (as_argument(source.truth),)
    return partial(read_case, image_argument(source.path), masks, range, tuple(ignore))

"""Images on a 0-1 scale. The same picture gives the same bits, however it was stored."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fuzzsweep.datasets.case import Case, Recipe, as_argument
from fuzzsweep.datasets.dataset import SourceSettings
from fuzzsweep.datasets.files.pictures import Given, Picture, decode, is_flat
from fuzzsweep.datasets.masks import Label, has_rims, read_mask
from fuzzsweep.datasets.settings import reading

# What counts as 0 and 1: both values, the upper alone, or each image's own least and greatest.
Range: TypeAlias = Sequence[float] | float | Literal["data"] | None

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


def _strips(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    rows = max(1, _STRIP // values[0].size)
    return (values[top : top + rows] for top in range(0, len(values), rows))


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
    extremes = np.array([(strip.min(), strip.max()) for strip in _strips(values)], float)
    least, most = extremes.min(), extremes.max()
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

    def shifted(stored: NDArray[Any]) -> NDArray[Any]:
        if (low, high) == (0, 1):
            return stored
        return np.asarray(np.subtract(stored, low, dtype=np.float64) / (high - low))

    # Floats that began as 8 bits carry the rounding of whichever way they were converted.
    slack = 0.07 if values.dtype == np.float16 else 1e-4
    strips = list(zip(_strips(values), _strips(image), strict=True))
    if not all(_to_eight_bits(shifted(stored), strip, slack) for stored, strip in strips):
        for stored, strip in strips:
            np.clip(shifted(stored), 0, 1, out=strip)
    return image


def _to_eight_bits(image: NDArray[Any], out: NDArray[np.float32], slack: float) -> bool:
    """Round to the 256 levels, and say whether no value moved by `slack` of a level."""
    levels = np.multiply(image, 255, dtype=np.float32)
    np.rint(levels, out=out)
    levels -= out
    np.divide(np.abs(out, out=out), 255, out=out)  # a value just below 0 would round to -0.0
    return bool(levels.max() < slack and levels.min() > -slack)


def read_image(given: Given, range: Range = None) -> NDArray[np.float32]:
    """A new array (H, W) or (H, W, bands) on a 0-1 scale, upright, without alpha."""
    with reading(given, "an image"):
        picture = decode(given)
        if (palette := picture.palette) is not None:
            colours = palette if np.ptp(palette[picture.used()], axis=1).any() else palette[:, 0]
            picture = Picture(colours[picture.values], picture.alpha)
        if picture.alpha is not None and not is_flat(picture.alpha):
            if is_flat(picture.values):
                raise ValueError("it is drawn in transparency alone; flatten it on a background")
            warnings.warn(f"The transparency of {given} is ignored.", stacklevel=2)
        return _scaled(picture, range)


def image_argument(given: Any) -> Any:
    """As `as_argument`, but a Pillow image gives its colours, not its indices, inks or alpha."""
    if isinstance(given, Image.Image) and (given.palette or len(given.getbands()) > 1):
        given = given.convert("L" if given.mode == "LA" else "RGB")
    return as_argument(given)


def read_case(
    image: Given, masks: Sequence[Given] = (), range: Range = None, ignore: Sequence[Label] = ()
) -> Case:
    pixels, truths = read_image(image, range), [read_mask(mask, ignore) for mask in masks]
    for mask, truth in zip(masks, truths, strict=True):
        if truth.codes.shape != pixels.shape[:2]:
            raise ValueError(
                f"The mask {_sized(mask, truth.codes)}, its image {_sized(image, pixels)}."
            )
        if len(truth.names) > 2 and has_rims(truth.codes):
            warnings.warn(
                f"The mask {_named(mask)} has thin rims of one class between two others. If it "
                "was resized, do that again by nearest neighbour.",
                stacklevel=2,
            )
    return Case("image", pixels, tuple(truths))


def _named(given: Given) -> Path | str:
    return given if isinstance(given, Path) else "array"


def _sized(given: Given, values: NDArray[Any]) -> str:
    return f"{_named(given)} has the size {values.shape[1]} × {values.shape[0]}"


def image_source(
    source: SourceSettings, range: Range = None, ignore: Sequence[Label] = ()
) -> Recipe:
    if source.path is None:
        raise ValueError("A source needs a `path` or `prototypes`.")
    masks = () if source.truth is None else (as_argument(source.truth),)
    return partial(read_case, image_argument(source.path), masks, range, tuple(ignore))

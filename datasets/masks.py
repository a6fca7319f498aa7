"""Masks: label, palette, colour or black-and-white images that hold a truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

from fuzzsweep.datasets.case import IGNORED, Truth
from fuzzsweep.datasets.files.pictures import Picture, decode, from_array, is_flat
from fuzzsweep.datasets.settings import reading

Label: TypeAlias = int | str  # a value or a palette index; or a colour, as "#e0e0c0" or "white"

_TRANSPARENT = -1
_FEW = 32  # classes: more thin ones than this are blur, however they are numbered


def _packed(colours: ArrayLike) -> NDArray[np.int32]:
    """(..., 3) to 0xRRGGBB."""
    red, green, blue = np.moveaxis(np.asarray(colours), -1, 0)
    return np.asarray((red.astype(np.int32) << 8 | green) << 8 | blue, np.int32)


def _labels(picture: Picture, ignore: Sequence[Label]) -> tuple[NDArray[Any], list[int], bool]:
    """One number for each pixel, the numbers to ignore, and whether they are packed colours."""
    values = picture.values
    numbers = [each for each in ignore if not isinstance(each, str)]
    colours = [ImageColor.getrgb(each)[:3] for each in ignore if isinstance(each, str)]
    if values.dtype.kind == "f":
        if not (np.isfinite(values) & (values == np.rint(values))).all():
            raise ValueError("its values are not all whole numbers, so they are not labels")
        values = values.astype(np.int64)
    if picture.palette is not None:
        greys, used = picture.colours(), picture.indices()
        if greys.ndim == 2 or len(set(greys[used])) < len(used):
            named = np.isin(_packed(picture.palette), [_packed(each) for each in colours])
            return values, numbers + np.flatnonzero(named).tolist(), False
        values = greys[values]  # saving a grey mask as GIF renumbers its levels
    if values.ndim == 3 and all((values[..., 0] == b).all() for b in np.moveaxis(values, 2, 0)[1:]):
        values = values[..., 0]
    if values.ndim == 2:
        levels = numbers + [r for r, g, b in colours if r == g == b]
        if values.dtype == bool and 255 in levels:  # white, as viewers show a 1-bit mask
            levels.append(1)
        return values, levels, False
    if values.shape[2] != 3 or values.min() < 0 or values.max() > 255:
        raise ValueError(
            f"it has {values.shape[2]} bands of {values.dtype}, not labels or 8-bit RGB"
        )
    if numbers:
        raise ValueError('it is in colour, so `ignore` should be a colour such as "#ffffff"')
    return _packed(values.astype(np.uint8, copy=False)), [int(_packed(c)) for c in colours], True


def _refuse_blur(truth: Truth, labels: NDArray[Any]) -> None:
    """Interpolation and compression leave classes that are threads and specks along the edges.

    A class is thin if under a fifth of its pixels are the corner of a 2 × 2 block of it. A few
    are believed where the `labels` are numbered without a gap, which blur does not do.
    """
    codes, count = truth.codes, len(truth.names)
    numbered = labels[-1] - labels[0] < count
    if count <= (_FEW if numbered else 2):
        return
    corner = codes[:-1, :-1]
    edge = np.ones(codes.shape, bool)
    edge[:-1, :-1] = (
        (corner != codes[1:, :-1]) | (corner != codes[:-1, 1:]) | (corner != codes[1:, 1:])
    )
    sizes, edges = (
        np.bincount(c.ravel() - IGNORED, minlength=count + 1)[1:] for c in (codes, codes[edge])
    )
    is_thin = edges > 0.8 * sizes
    thin = np.count_nonzero(is_thin)
    # People leave stray specks too, but only blur lines much of the boundaries with them.
    lining = 4 * edges[is_thin].sum() >= edges.sum() - sum(codes.shape)
    # The best JPEG leaves only specks, a level or two from the true ones.
    ringing = np.isin(labels[is_thin], labels[~is_thin, None] + [-2, -1, 1, 2]).all()
    if (
        (lining or ringing)
        and 2 * thin >= count
        and (thin > _FEW or (not numbered and thin < count))
    ):
        raise ValueError(
            f"{thin:,} of its {count:,} classes are only threads and specks, as after JPEG or "
            "smooth resizing. Save it as PNG with labels 0, 1, 2, and resize by nearest neighbour"
        )


def _truth(picture: Picture, ignore: Sequence[Label]) -> Truth:
    if picture.lossy:
        raise ValueError(
            "lossy compression, as in JPEG, blurs labels into false classes; save masks as PNG"
        )
    labels, ignored, coloured = _labels(picture, ignore)
    cut_out = picture.alpha is not None and not is_flat(picture.alpha)
    if cut_out:
        labels = np.where(picture.alpha == 0, np.int32(_TRANSPARENT), labels)
    # A mask is long runs of one label, so only the first of each needs to be sorted.
    flat = labels.ravel().astype(np.uint8) if labels.dtype == bool else labels.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    runs = Truth.of(flat[starts], np.isin(flat[starts], ignored))
    codes = np.repeat(runs.codes, np.diff(starts, append=flat.size)).reshape(labels.shape)
    numbers = [int(name) for name in runs.names]
    names = [f"#{number:06x}" if coloured else str(number) for number in numbers]
    if cut_out and numbers[0] == _TRANSPARENT:
        names[0] = "transparent"
    truth = Truth(codes, tuple(names))
    _refuse_blur(truth, np.array(numbers))
    return truth


def read_mask(path: Path, ignore: Sequence[Label] = ()) -> Truth:
    """Each value, palette index or colour is a class. Pixels of `ignore` are not scored."""
    picture = decode(path)
    with reading(path, "a mask"):
        return _truth(picture, ignore)


def as_mask(array: ArrayLike, ignore: Sequence[Label] = ()) -> Truth:
    with reading("the array", "a mask"):
        return _truth(from_array(np.asarray(array)), ignore)

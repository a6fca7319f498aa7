"""Masks: label, palette, colour or black-and-white images that hold a truth."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

from fuzzsweep.datasets.case import IGNORED, Truth, runs_of
from fuzzsweep.datasets.files.pictures import Given, Picture, decode, is_flat
from fuzzsweep.datasets.settings import reading

Label: TypeAlias = int | str  # a value or a palette index; or a colour, as "#e0e0c0" or "white"

_TRANSPARENT = -1
_FEW = 32  # classes: more thin ones than this are blur, however they are numbered


def _packed(colours: ArrayLike) -> NDArray[np.int32]:
    """(..., 3) to 0xRRGGBB."""
    red, green, blue = np.moveaxis(np.asarray(colours), -1, 0)
    return np.asarray((red.astype(np.int32) << 8 | green) << 8 | blue, np.int32)


def _in_doubt(number: int, what: str) -> ValueError:
    return ValueError(f'{number} is {what}; give `ignore` as a colour, such as "#ffffff"')


def _labels(picture: Picture, ignore: Sequence[Label]) -> tuple[NDArray[Any], list[int], bool]:
    """One number for each pixel, the numbers to ignore, and whether they are packed colours."""
    values = picture.values
    numbers = [each for each in ignore if not isinstance(each, str)]
    colours = [ImageColor.getrgb(each)[:3] for each in ignore if isinstance(each, str)]
    if values.dtype.kind == "f":
        if not (np.isfinite(values) & (values == np.rint(values))).all():
            raise ValueError("its values are not all whole numbers, so they are not labels")
        values = values.astype(np.int64)
    if (palette := picture.palette) is not None:
        used = picture.used()
        greys = set(palette[used, 0].tolist())
        if np.ptp(palette, axis=1).any() or len(greys) < len(used):
            doubts = set(numbers) & greys - set(used.tolist())
            if doubts and not np.ptp(palette[used], axis=1).any():
                raise _in_doubt(min(doubts), "one of its greys, but no index that it uses")
            named = np.isin(_packed(palette), [_packed(each) for each in colours])
            return values, numbers + np.flatnonzero(named).tolist(), False
        if doubts := set(numbers) & set(used.tolist()) - greys:
            raise _in_doubt(min(doubts), "an index of its palette, but none of its greys")
        values = palette[:, 0][values]  # saving a grey mask as GIF renumbers its levels
    if values.ndim == 3 and all((values[..., 0] == b).all() for b in np.moveaxis(values, 2, 0)[1:]):
        values = values[..., 0]
    if values.ndim == 2:
        levels = numbers + [r for r, g, b in colours if r == g == b]
        if values.dtype == bool:  # viewers show it as black and white
            return values.astype(np.uint8), levels + [1] * (255 in levels), False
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


def has_rims(codes: NDArray[np.int32]) -> bool:
    """Whether solid classes also line, thinly, many edges between a lower and a higher class.

    Interpolating labels does that, but so does nature: the fluid that fills a brain's ventricles
    also parts its grey matter from the background.
    """
    labels, lengths = runs_of(codes)
    steps = np.diff(labels)
    between = np.pad(np.sign(steps[:-1]) == np.sign(steps[1:]), 1)[: len(labels)]
    rim = between & (lengths <= 3) & (labels != IGNORED)
    if (count := np.count_nonzero(rim)) < 20:
        return False
    sizes, rims = (np.bincount(labels - IGNORED, n) for n in (lengths, lengths * rim))
    others = np.count_nonzero(between & ~rim) + np.count_nonzero(np.abs(steps) > 1)
    return bool(4 * count > others and 4 * rims.sum() < sizes[rims > 0].sum())


def _truth(picture: Picture, ignore: Sequence[Label]) -> Truth:
    if picture.lossy:
        raise ValueError(
            "lossy compression, as in JPEG, blurs labels into false classes; save masks as PNG"
        )
    alpha = picture.alpha if picture.palette is None else None  # an index is a class, seen or not
    if alpha is not None and is_flat(alpha):
        alpha = None
    if alpha is not None and is_flat(picture.values):
        picture, alpha = Picture(alpha), None
    labels, ignored, coloured = _labels(picture, ignore)
    if alpha is not None:
        labels = np.where(alpha == 0, np.int32(_TRANSPARENT), labels)
    codes, names = truth = Truth.of(labels, ignored)
    numbers = [int(name) for name in names]
    _refuse_blur(truth, np.array(numbers))
    if coloured:
        names = tuple(f"#{number:06x}" for number in numbers)
    if alpha is not None and numbers[0] == _TRANSPARENT:
        names = ("transparent", *names[1:])
    return Truth(codes, names)


def read_mask(given: Given, ignore: Sequence[Label] = ()) -> Truth:
    """Each value, palette index or colour is a class. Pixels of `ignore` are not scored."""
    with reading(given, "a mask"):
        return _truth(decode(given), ignore)

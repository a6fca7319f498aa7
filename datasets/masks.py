"""Masks: label, palette, colour or black-and-white images that hold a truth or a result."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

from fuzzsweep.datasets.case import IGNORED, Case, Truth, runs_of
from fuzzsweep.datasets.io.axes import settle_axes, squeezed
from fuzzsweep.datasets.io.formats import open_stored
from fuzzsweep.datasets.io.pictures import is_flat, used_entries
from fuzzsweep.datasets.io.raster import Block, Raster
from fuzzsweep.datasets.io.stored import Given, Shape, StoredArray
from fuzzsweep.datasets.settings import reading

Label: TypeAlias = int | str  # a value or a palette index; or a colour, as "#e0e0c0" or "white"

_TRANSPARENT = -1
_BACKGROUNDS = ("0", "#000000", "transparent")  # as the names of classes
_FEW = 32  # classes: more thin ones than this are blur, however they are numbered
_SHADES = 64  # labels: a result with more may be a probability map


class MaskFile(NamedTuple):
    """A file of labels whose axes are not yet settled: its shape may settle its image's."""

    given: Given
    stored: StoredArray
    what: str  # as in "a mask"

    @classmethod
    def open(cls, given: Given, what: str, variable: str | None = None) -> "MaskFile":
        with reading(given, what):
            return cls(given, open_stored(given, variable, "truth_variable"), what)

    @property
    def grid(self) -> Shape:
        """The spatial shape that it has by itself. Three or four values last are a colour."""
        shape, axes = self.stored.shape, self.stored.axes
        if axes == "???" and shape[2] in (3, 4):
            return shape[:2]
        return squeezed(tuple(n for n, axis in zip(shape, axes, strict=True) if axis != "c"))

    def on(self, grid: Shape | None) -> Raster:
        """With its axes settled, by its image's spatial shape if that is known."""
        shape, named = self.stored.shape, self.stored.axes
        with reading(self.given, self.what):
            if len(squeezed(shape)) == 3 and len(grid or ()) == 3:  # labels have no channels
                axes = settle_axes(shape, named, "zyx", None)
            elif set(named) == {"?"} and len(squeezed(shape)) == 3 and len(self.grid) == 3:
                raise ValueError(
                    f"with the shape {shape} it may be a stack, or have its bands first, as "
                    "probability maps do before their argmax(axis=0); but a 2-D mask is needed"
                )
            else:
                axes = settle_axes(shape, named, None, grid)
            return Raster(self.given, self.stored, axes, what=self.what)


class _Picture(NamedTuple):
    """A mask's values as (rows, columns) or (rows, columns, bands), slice below slice."""

    values: NDArray[Any]
    palette: NDArray[np.uint8] | None = None
    step: float = 0.0  # between stored values, if they have a slope


def _packed(colours: ArrayLike) -> NDArray[np.int32]:
    """(..., 3) to 0xRRGGBB."""
    red, green, blue = np.moveaxis(np.asarray(colours), -1, 0)
    return np.asarray((red.astype(np.int32) << 8 | green) << 8 | blue, np.int32)


def _in_doubt(number: int, what: str) -> ValueError:
    return ValueError(f'{number} is {what}; give `ignore` as a colour, such as "#ffffff"')


def _check_whole(values: NDArray[Any], step: float) -> None:
    """Labels that were stored as integers with a slope come back only nearly whole."""
    if not np.isfinite(values).all():
        raise ValueError("it has NaN or infinity, which are not labels; give those pixels a number")
    if (np.abs(values - np.rint(values)) > min(step, 0.05)).any():
        remedy = "the argmax of its bands" if values.ndim == 3 else "it after a threshold"
        raise ValueError(
            f"its values, from {values.min():.3g} to {values.max():.3g}, are not whole numbers, "
            f"so it is a probability map or a picture, not labels. Save {remedy}"
        )


def _labels(picture: _Picture, ignore: Sequence[Label]) -> tuple[NDArray[Any], list[int], bool]:
    """One number for each pixel, the numbers to ignore, and whether they are packed colours."""
    values = picture.values
    numbers = [each for each in ignore if not isinstance(each, str)]
    colours = [ImageColor.getrgb(each)[:3] for each in ignore if isinstance(each, str)]
    if values.dtype.kind == "f":
        _check_whole(values, picture.step)
        values = np.rint(values).astype(np.int64)
    if (palette := picture.palette) is not None:
        used = used_entries(values)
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
        if values.dtype == bool:
            values = values.astype(np.uint8)
            if 255 in levels:  # viewers show True as white
                levels.append(1)
        return values, levels, False
    if values.shape[2] != 3 or values.min() < 0 or values.max() > 255:
        raise ValueError(
            f"it has {values.shape[2]} bands of {values.dtype}, not labels or 8-bit RGB. "
            "If each is one class's mask or probability map, save their argmax"
        )
    if numbers:
        raise ValueError('it is in colour, so `ignore` should be a colour such as "#ffffff"')
    return _packed(values.astype(np.uint8, copy=False)), [int(_packed(c)) for c in colours], True


def _thin_classes(truth: Truth) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which classes are threads and specks, and how many pixels of each lie on an edge.

    A class is thin if under a fifth of its pixels are the corner of a 2 × 2 block of it.
    """
    codes = truth.codes
    corner = codes[:-1, :-1]
    edge = np.ones(codes.shape, bool)
    edge[:-1, :-1] = (
        (corner != codes[1:, :-1]) | (corner != codes[:-1, 1:]) | (corner != codes[1:, 1:])
    )
    sizes, edges = (
        np.bincount(c.ravel() - IGNORED, minlength=len(truth.names) + 1)[1:]
        for c in (codes, codes[edge])
    )
    return edges > 0.8 * sizes, edges


def _refuse_blur(truth: Truth, labels: NDArray[Any]) -> None:
    """Interpolation and compression leave classes that are threads and specks along the edges.

    A few are believed where the `labels` are numbered without a gap, which blur does not do.
    So are four greys in equal steps: blending two levels gives halves and quarters, not thirds.
    """
    codes, count = truth.codes, len(truth.names)
    numbered = labels[-1] - labels[0] < count
    if count <= (_FEW if numbered else 2) or (count == 4 and not np.ptp(np.diff(labels))):
        return
    is_thin, edges = _thin_classes(truth)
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
            f"{thin:,} of its {count:,} classes are only threads and specks, as in a probability "
            "map, or after JPEG or smooth resizing. Save it as PNG with labels 0, 1, 2, and resize "
            "by nearest neighbour"
        )


def _refuse_shades(result: Truth, labels: NDArray[Any], picture: _Picture) -> None:
    """Refuse a result that has continuous tones, as a probability map has. Specks are allowed."""
    count, steps = len(labels), np.diff(labels)
    if count <= _SHADES or picture.palette is not None:
        return
    if labels[-1] > np.iinfo(np.uint16).max and picture.values.ndim == 3:  # colours have no order
        believed = count <= 256
    else:  # clusters are numbered, or spread evenly over the greys; so are most of 256 shades
        evenly = np.ptp(steps) <= 1 and labels[0] <= steps.max()
        believed = evenly and (count <= 128 or picture.values.dtype != np.uint8)
    if not believed and 2 * np.count_nonzero(_thin_classes(result)[0]) >= count:
        raise ValueError(
            f"it has {count:,} shades, so it is a probability map or a picture, not labels. Save "
            "it after a threshold; or, if these are clusters, number them 0, 1, 2 in 16 bits"
        )


def has_rims(codes: NDArray[np.int32]) -> bool:
    """Whether a solid class also lines, thinly, many edges between a lower and a higher class.

    Interpolating labels does that. So does nature, as where fluid parts a brain's grey matter from
    the background; but such a layer swells and shrinks, and its class is thin in other places too.
    """
    labels, lengths = runs_of(codes)
    steps = np.diff(labels)
    between = np.pad(np.sign(steps[:-1]) == np.sign(steps[1:]), 1)[: len(labels)]
    thin = lengths <= 3
    rim = between & thin & (labels != IGNORED)
    if np.count_nonzero(rim) < 20:
        return False
    rims, rim_sizes, sizes, unlike_rims = (
        np.bincount(labels - IGNORED, weights)
        for weights in (rim, lengths * rim, lengths, between != thin)
    )
    count = rims[(4 * rim_sizes < sizes) & (rims > 3 * unlike_rims)].sum()
    return bool(count >= 20 and 4 * count > np.count_nonzero(np.abs(steps) > 1))


def _classes(mask: Raster, block: Block, ignore: Sequence[Label], is_truth: bool) -> Truth:
    if mask.stored.lossy:
        raise ValueError(
            "lossy compression, as in JPEG, blurs labels into false classes; save masks as PNG"
        )
    values, valid, alpha = block
    if valid is not None:  # any true label may stand in for no-data, since those are not scored
        values = np.where(valid[..., None], values, values[valid][:1] if valid.any() else 0)
    values = values.reshape(-1, *values.shape[-2:])
    values = values[..., 0] if values.shape[-1] == 1 else values
    picture = _Picture(values, mask.stored.palette, mask.stored.step)
    if alpha is not None and picture.palette is None:
        alpha = alpha.reshape(values.shape[:2])
        if is_flat(values):
            picture, alpha = _Picture(alpha), None
    else:  # an index is a class, seen or not
        alpha = None
    labels, ignored, coloured = _labels(picture, ignore)
    if alpha is not None:
        labels = np.where(alpha == 0, np.int32(_TRANSPARENT), labels)
    truth = Truth.of(labels, ignored)
    codes, names = truth
    numbers = [int(name) for name in names]
    if is_truth:
        _refuse_blur(truth, np.array(numbers))
    else:
        _refuse_shades(truth, np.array(numbers), picture)
    if coloured:
        names = tuple(f"#{number:06x}" for number in numbers)
    if alpha is not None and numbers[0] == _TRANSPARENT:
        names = ("transparent", *names[1:])
    return Truth(codes.reshape(mask.shape), names).within(valid)


def read_truth(mask: Raster, ignore: Sequence[Label] = ()) -> Truth:
    """Each value, palette index or colour is a class. No-data and `ignore` are not scored."""
    block = mask.read()
    with mask.reading():
        return _classes(mask, block, ignore, is_truth=True)


def _marked(truth: Truth) -> NDArray[np.bool_] | None:
    """Where a mask of one object on a background marks it. None for any other mask."""
    objects = [code for code, name in enumerate(truth.names) if name not in _BACKGROUNDS]
    return np.isin(truth.codes, objects) if len(objects) < 2 else None


def check_annotators(truths: Sequence[Truth]) -> None:
    """Refuse several masks of one image if they mark an object each, and never the same pixel."""
    marked = [each for each in map(_marked, truths) if each is not None]
    sizes = [np.count_nonzero(each) for each in marked]
    if len(marked) < len(truths) or np.count_nonzero(sizes) < 2:
        return
    if sum(sizes) == np.count_nonzero(np.logical_or.reduce(marked)):
        raise ValueError(
            f"No two of the image's {len(truths)} masks mark the same pixel, so each may be one "
            "class. Set `masks_are: classes` to join them, or else `masks_are: annotators`."
        )


def joined_classes(truths: Sequence[Truth]) -> Truth:
    """One truth from a mask for each class, numbered from 1. Where two overlap, the later wins."""
    labels = np.where(np.any([truth.codes == IGNORED for truth in truths], axis=0), IGNORED, 0)
    for number, truth in enumerate(truths, start=1):
        if (marked := _marked(truth)) is None:
            raise ValueError(
                f"`masks_are` is classes, but the image's mask {number} marks several: "
                f"{', '.join(truth.names[:20])}."
            )
        labels[marked] = number
    return Truth.of(labels, [IGNORED])


def read_mask(given: Given, ignore: Sequence[Label] = ()) -> Truth:
    """As `read_truth`, for a mask that is read without its image."""
    return read_truth(MaskFile.open(given, "a mask").on(None), ignore)


def read_result(given: Given, grid: Shape | None = None) -> Case:
    """Another program's labels, numbered from 0. Unlike a truth, they may be threads and specks.

    `grid` is the spatial shape of the case that they are for. No-data is one more cluster.
    """
    result = MaskFile.open(given, "a result").on(grid)
    block = result.read()
    with result.reading():
        codes, names = _classes(result, block, (), is_truth=False)
    if block.valid is not None:
        codes = np.where(block.valid, codes, np.int32(len(names)))
    if grid is not None and len(grid) != codes.ndim and squeezed(grid) == squeezed(codes.shape):
        codes = codes.reshape(grid)
    return Case("image", codes, axes="zyx"[-codes.ndim :], placement=result.placement)

"""Reads a case from files or arrays: the image, its region and its truths, all on one grid."""

import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.datasets.case import IGNORED, Case, Recipe, Truth, Units, as_argument
from fuzzsweep.datasets.dataset import SourceSettings
from fuzzsweep.datasets.io.alignment import check_aligned
from fuzzsweep.datasets.io.axes import squeezed
from fuzzsweep.datasets.io.formats import members
from fuzzsweep.datasets.io.pictures import is_flat
from fuzzsweep.datasets.io.raster import Block, Raster, both, in_any_channel, open_raster
from fuzzsweep.datasets.io.stored import Given, Shape, Window, check_size
from fuzzsweep.datasets.masks import (
    Label,
    MaskFile,
    check_annotators,
    has_rims,
    joined_classes,
    read_result,
    read_truth,
)
from fuzzsweep.datasets.scale import Blocks, Range, Scale, find_scale

Region: TypeAlias = NDArray[np.bool_] | None  # None is everything
Roi: TypeAlias = Literal["nonzero", "truth"] | Given | None
ROI_RULES = ("nonzero", "truth")


def nonzero(raster: Raster, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where any channel is not zero. Integers with a slope may hold a zero only nearly."""
    if raster.has_unlike_bands:  # a stored 0 has become its band's offset
        return in_any_channel(values != np.array(raster.stored.slopes)[: raster.channels, 1])
    step = raster.stored.step
    return in_any_channel(np.abs(values) >= step / 2 if step else values != 0)


def _is_grey(colours: NDArray[np.uint8]) -> bool:
    return not np.ptp(colours, axis=1).any()


def read_intensities(raster: Raster, window: Window | None = None) -> Block:
    """As `Raster.read`, but a palette gives its colours, and NaN or a clear pixel is not valid."""
    values, valid, alpha = raster.read(window)
    if (palette := raster.stored.palette) is not None:
        values = (palette[:, :1] if _is_grey(raster.colours) else palette)[values[..., 0]]
    if values.dtype.kind == "f" and np.isnan(values.min()):
        valid = both(valid, ~in_any_channel(np.isnan(values)))
    if alpha is not None and not alpha.all():
        valid = both(valid, alpha > 0)
    return Block(values, valid, alpha)


def _marks_by_index(raster: Raster) -> bool:
    """Whether a palette only tints the labels for display, so that 0 may have any colour."""
    if raster.stored.palette is None:
        return False
    has_black = not raster.colours.any(axis=1).all()
    return raster.stored.format == "geotiff" or not (has_black or _is_grey(raster.colours))


def read_roi(raster: Raster, window: Window | None = None) -> NDArray[np.bool_]:
    """The region that a file marks: wherever it has a value other than zero."""
    by_index = _marks_by_index(raster)
    values, valid, _ = raster.read(window) if by_index else read_intensities(raster, window)
    with raster.reading():
        if raster.stored.lossy:
            raise ValueError("lossy compression, as in JPEG, blurs its edge; save it as PNG")
        inside = nonzero(raster, values)
        if valid is not None:
            inside &= valid
        if values.dtype.kind == "f":
            marks = values[inside]
            if (np.abs(marks - np.rint(marks)) > raster.stored.step).any():
                raise ValueError("its values are not whole numbers; save it after a threshold")
    return inside


def scale_of(raster: Raster, blocks: Blocks, range: Range = None) -> Scale:
    """The scale of a file whose values inside the region are given by `blocks`."""
    stored, white = raster.stored, raster.stored.white
    measured = stored.measured or len(squeezed(raster.shape)) == 3
    dtype = raster.dtype if stored.palette is None else stored.palette.dtype
    if raster.has_unlike_bands:
        measured, dtype, white = True, np.dtype(np.float64), None
    with raster.reading():
        return find_scale(blocks, dtype, range, white=white, measured=measured)


def _holds_counts(raster: Raster) -> bool:
    """Whether it is a flat 16-bit image, as cameras and satellites make. MR has no fixed unit."""
    is_16_bit = raster.dtype.kind in "iu" and raster.dtype.itemsize == 2
    states_scale = raster.stored.white or raster.has_unlike_bands
    is_flat_file = len(raster.shape) == 2 and not raster.stored.measured
    return is_16_bit and is_flat_file and not states_scale


def _check_transparency(raster: Raster, block: Block) -> None:
    if block.alpha is None:
        return
    with raster.reading():
        if is_flat(block.values.reshape(-1, *block.values.shape[-2:])):
            raise ValueError("it is drawn in transparency alone; flatten it on a background")


def scales_of(rasters: Sequence[Raster], blocks: Sequence[Blocks], range: Range) -> list[Scale]:
    """The scale of each file. The bands of one sensor share theirs, as they do in a single file."""
    first = rasters[0]
    if range is None and all(_holds_counts(each) and each.dtype == first.dtype for each in rasters):
        shared = scale_of(first, lambda: (block for each in blocks for block in each()))
        return [shared] * len(rasters)
    return [scale_of(*each, range) for each in zip(rasters, blocks, strict=True)]


def units_of(scales: Sequence[Scale], channels: Sequence[int]) -> Units | None:
    """A case's units, from each file's scale and number of channels. Pictures have none."""
    scales = [scale for scale, count in zip(scales, channels, strict=True) for _ in range(count)]
    if not any(scale.measured for scale in scales):
        return None
    if len(set(scales)) == 1:
        scales = scales[:1]
    low, high = tuple(each.low for each in scales), tuple(each.high for each in scales)
    return Units(low, high, all(each.stated for each in scales))


def _truth(mask: Raster, image: Raster, ignore: Sequence[Label]) -> Truth:
    check_aligned(image, mask, "mask")
    codes, names = read_truth(mask, ignore)
    # Volumes are not resized slice by slice, and anatomy is full of thin layers.
    if len(names) > 2 and len(image.shape) == 2 and has_rims(codes):
        warnings.warn(
            f"The mask {mask.name} has thin rims of one class between two others. If it "
            "was resized, do that again by nearest neighbour.",
            stacklevel=2,
        )
    return Truth(codes.reshape(image.shape), names)


def _lacks_zero(class_names: Mapping[Label, str]) -> bool:
    """Whether numbered classes are named, at least two of them, and 0 is none of those."""
    return sum(isinstance(label, int) for label in class_names) > 1 and 0 not in class_names


def _labelled(truths: list[Truth], zero_is_class: bool) -> NDArray[np.bool_]:
    """The samples to which any annotator gave a class."""
    if not truths:
        raise ValueError("`roi` is truth, but there is no truth.")
    labelled = np.zeros(truths[0].codes.shape, bool)
    for codes, names in truths:
        blank = [i for i, name in enumerate(names) if name in ("0", "#000000")]
        labelled |= ~np.isin(codes, [IGNORED] if zero_is_class else [IGNORED, *blank])
    return labelled


def open_channels(files: Sequence[Given | Raster], **settings: Any) -> list[Raster]:
    """An image and its further channels, on one grid. `settings` are those of `open_raster`."""
    rasters = [
        each if isinstance(each, Raster) else open_raster(each, **settings) for each in files
    ]
    for other in rasters[1:]:
        check_aligned(rasters[0], other, "channel")
    return rasters


def read_case(
    image: Given | Raster,
    masks: Sequence[Given] = (),
    range: Range = None,
    ignore: Sequence[Label] = (),
    *,
    roi: Roi | Raster | str = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    variable: str | None = None,
    truth_variable: str | None = None,
    class_names: Mapping[Label, str] | None = None,
    channels: Sequence[Given | Raster] = (),
    masks_are: Literal["annotators", "classes"] | None = None,
) -> Case:
    """Read an image or a volume, with all that belongs to it, for `segment` or for a sweep.

    Parameters
    ----------
    image : Path or array
        Like the region and the channels, it may also be a `Raster` that is open already.
    masks : sequence of Path or array
        The truths, one for each annotator.
    range : pair of float, float or "data", optional
        The stored values that count as 0 and 1.
    ignore : sequence of int or str
        The labels or colours that are not scored.
    roi : "nonzero", "truth", Path or array, optional
        The region of interest. No-data and NaN are outside it in any case.
    axes, spacing, variable
        As for `open_raster`.
    truth_variable : str, optional
        The matrix in a mask's MAT file.
    class_names : mapping, optional
        A name for each label or colour.
    channels : sequence of Path or array
        Further files on the same grid, whose channels follow the image's.
    masks_are : "annotators" or "classes", optional
        What several masks stand for. By default annotators, unless they look like classes.

    Returns
    -------
    Case
        Its data is a new float32 array on the 0-1 scale, and is 0 outside the region.

    Raises
    ------
    ValueError
        If a file cannot be read or lies on another grid, or if the region is empty.
    """
    if isinstance(roi, str) and roi not in ROI_RULES:
        raise ValueError(f"`roi` should be nonzero, truth, a file or an array, not {roi!r}.")
    mask_files = [MaskFile.open(mask, "a mask", truth_variable) for mask in masks]
    roi_file = None if isinstance(roi, str | Raster | None) else MaskFile.open(roi, "a region")
    grid = next((file.grid for file in (*mask_files, roi_file) if file), None)
    rasters = open_channels(
        [image, *channels], axes=axes, spacing=spacing, variable=variable, grid=grid
    )
    first, *others = rasters
    if others:
        with first.reading():
            check_size(first.shape, sum(raster.channels for raster in rasters))
    blocks = [read_intensities(raster) for raster in rasters]
    class_names = class_names or {}
    if isinstance(roi, str) and roi == "nonzero" and _lacks_zero(class_names):
        ignore = (*ignore, 0)  # background that the image has kept, as after stripping a skull
    mask_rasters = [file.on(first.shape) for file in mask_files]
    truths = [_truth(mask, first, ignore) for mask in mask_rasters]
    if masks_are == "classes":
        truths = [joined_classes(truths)]
    elif masks_are is None and len(truths) > 1:
        check_annotators(truths)

    inside: Region = None
    marked = roi if roi_file is None else roi_file.on(first.shape)
    if isinstance(marked, Raster):
        check_aligned(first, marked, "region")
        inside = read_roi(marked).reshape(first.shape)
    elif roi == "nonzero":
        each = [nonzero(r, block.values) for r, block in zip(rasters, blocks, strict=True)]
        inside = np.logical_or.reduce([region.reshape(first.shape) for region in each])
    elif roi == "truth":
        marks_unlabelled = ignore or any(mask.nodata is not None for mask in mask_rasters)
        inside = _labelled(truths, bool(marks_unlabelled or 0 in class_names))
    for raster, block in zip(rasters, blocks, strict=True):
        _check_transparency(raster, block)
        inside = both(inside, None if block.valid is None else block.valid.reshape(first.shape))
    if inside is not None:
        if not inside.any():
            raise ValueError(f"No sample of {first.name} has data and lies inside the region.")
        inside = None if inside.all() else np.ascontiguousarray(inside)

    # What lies outside the region has no say in the scale, and becomes 0.
    region = Grid(first.shape, inside)
    samples = [block.values.reshape(*first.shape, -1) for block in blocks]
    if inside is not None:
        samples = [region.gather(each) for each in samples]
    scales = scales_of(rasters, [partial(list, [each]) for each in samples], range)
    scaled = [scale.apply(each) for scale, each in zip(scales, samples, strict=True)]
    data = np.concatenate(scaled, axis=-1) if others else scaled[0]
    if inside is not None:
        data = region.scatter(data)
    has_counts = range is None and _holds_counts(first)
    return Case(
        "image",
        data[..., 0] if data.shape[-1] == 1 else data,
        tuple(truth.within(inside).renamed(class_names) for truth in truths),
        axes=first.axes,
        spacing=first.spacing,
        roi=inside,
        units=units_of(scales, [part.shape[-1] for part in scaled]),
        placement=first.placement,
        counts=(scales[0].low, scales[0].high) if has_counts else None,
    )


def read_image(given: Given, range: Range = None) -> NDArray[np.float32]:
    """A whole 2-D picture: a new array (H, W) or (H, W, bands) on the 0-1 scale."""
    case = read_case(given, range=range)
    if len(case.shape) != 2 or case.roi is not None:
        what = "is a stack" if case.roi is None else "has NaN, no-data or transparent pixels"
        name = given if isinstance(given, Path) else "The array"
        raise ValueError(f"{name} {what}, but a whole 2-D picture is needed here.")
    return case.data


def image_argument(given: Any) -> Any:
    """As `as_argument`, but a Pillow image gives its colours, and NaN where it is transparent."""
    if isinstance(given, Image.Image) and (given.palette or len(given.getbands()) > 1):
        colours = np.asarray(given.convert("L" if given.mode == "LA" else "RGB"))
        clear = np.asarray(given.convert("RGBA"))[..., 3] == 0
        if clear.any():
            colours = colours.astype(np.float32)
            colours[clear] = np.nan
        given = colours
    return as_argument(given)


def _reassembled(given: Any, files: dict[str, Path], folder: Path) -> Any:
    """A worker that cannot see the user's files gets each as a loose copy, so lay them out."""
    if all(given.parent / name == file for name, file in files.items()):
        return given
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return folder / given.name


def _read_with_members(
    files: list[dict[str, Path]], image: Given, masks: Sequence[Given], **settings: Any
) -> Case:
    """`files` has the members of the image, of each mask, of the region and of each channel."""
    inputs = [image, *masks, settings.pop("roi", None), *settings.pop("channels", ())]
    with TemporaryDirectory() if any(files) else nullcontext("") as scratch:
        image, *rest = (
            _reassembled(given, files[i], Path(scratch, str(i))) for i, given in enumerate(inputs)
        )
        masks, (roi, *channels) = rest[: len(masks)], rest[len(masks) :]
        return read_case(image, masks, roi=roi, channels=channels, **settings)


def case_recipe(image: Given, masks: Sequence[Given] = (), **settings: Any) -> Recipe:
    """A recipe for `read_case`, with its keywords.

    The files in zarr folders and beside TIFFs are among its arguments, so their bytes name it too.
    """
    inputs = [image, *masks, settings.get("roi"), *settings.get("channels", ())]
    files = [members(each) if isinstance(each, Path) else {} for each in inputs]
    return partial(_read_with_members, files, image, tuple(masks), **settings)


def _read_result_with_members(files: dict[str, Path], result: Path, grid: Shape) -> Case:
    with TemporaryDirectory() if files else nullcontext("") as scratch:
        return read_result(_reassembled(result, files, Path(scratch)), grid)


def result_recipe(result: Path, grid: Shape) -> Recipe:
    """As `case_recipe`, for `read_result`."""
    return partial(_read_result_with_members, members(result), result, grid)


def image_source(source: SourceSettings, **settings: Any) -> Recipe:
    """The recipe of a source that is an image. `settings` are the keywords of `read_case`."""
    if source.path is None:
        raise ValueError("A source needs a `path` or `prototypes`.")
    masks = () if source.truth is None else (as_argument(source.truth),)
    return case_recipe(image_argument(source.path), masks, **settings)

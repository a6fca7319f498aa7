"""TIFF, with the stacks of ImageJ and OME, through tifffile."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.io.geotiff import GEO_TAGS, georeferenced, sidecars
from fuzzsweep.datasets.io.pictures import open_picture, padded_palette, upright
from fuzzsweep.datasets.io.stored import StoredArray, Window, check_claim, check_size, whole

_LETTERS = {"Z": "z", "Y": "y", "X": "x", "C": "c", "S": "c", "T": "t"}
_MOST_PLANES = 2**20
_MICROMETRES = {"Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}

# tifffile logs damage, which we raise, and tags that we leave to GDAL. With no handler at all,
# Python would print those lines beside our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def _ome_images(file: Any) -> list[dict[str, str]]:
    """The attributes of each image's pixels in the OME-XML."""
    return [
        each.attrib for each in ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")
    ]


def _check_ome_claims(file: Any) -> None:
    """Refuse OME-XML that claims too many planes, before tifffile makes a list of them all."""
    with suppress(ElementTree.ParseError):  # tifffile then reads it as a plain TIFF
        for pixels in _ome_images(file):
            if math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TCZ") > _MOST_PLANES:
                raise ValueError(f"it is past the limit of {_MOST_PLANES:,} planes")


def _only_series(file: Any) -> Any:
    """The file's one image. Previews and masks do not count."""
    if not file.series:
        raise ValueError("it holds no image, so it may be truncated")
    series, *others = sorted(file.series, key=lambda each: (each.keyframe.is_mask, -each.size))
    others = [each for each in others if not (each.keyframe.is_reduced or each.keyframe.is_mask)]
    if any(4 * each.size > series.size for each in others):
        raise ValueError("it holds several images; save each as a file of its own")
    return series


def _check_complete(file: Any, series: Any) -> None:
    """Refuse a file that lacks pages or strips, which tifffile would fill with zeros."""
    if series.is_multifile or any(page is None for page in series):
        raise ValueError("some of its bands are missing or in other files; save them in one")
    file.filehandle.seek(file.pages.next_page_offset)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError("it is truncated, or its list of pages is damaged")
    if any(len(page.dataoffsets) < math.prod(series.keyframe.chunked) for page in series):
        raise ValueError("it is truncated or damaged, having too few strips or tiles for its size")
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    else:
        parts = (zip(page.dataoffsets, page.databytecounts, strict=False) for page in series)
        end = max(offset + size for of_page in parts for offset, size in of_page)
    if end > file.filehandle.size:
        raise ValueError("it is truncated")
    stated = (file.imagej_metadata or {}).get("images", 1) if file.is_imagej else 1
    if series.kind != "imagej" and stated > len(file.pages):
        raise ValueError(f"it is truncated, having {len(file.pages)} of its {stated} images")


def _axes(series: Any) -> str:
    # For a bare array tifffile calls the last two axes Y and X, whatever they are.
    if series.kind == "shaped" and "Q" in series.axes and "S" not in series.axes:
        return "?" * len(series.axes)
    return "".join(_LETTERS.get(axis, "?") for axis in series.axes)


def _calibration(file: Any, series: Any) -> tuple[dict[str, float], str | None]:
    """The step along each of Z, Y and X, and its unit. Dots per inch are no calibration."""
    if series.kind == "ome":
        pixels = _ome_images(file)[file.series.index(series)]
        return {
            axis: float(size) * _MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", ""), 1)
            for axis in "ZYX"
            if (size := pixels.get(f"PhysicalSize{axis}"))
        }, "µm"
    if series.kind == "imagej":
        stated, (x, y) = file.imagej_metadata, series.keyframe.resolution
        if x and y and ("unit" in stated or "spacing" in stated or (x, y) != (1, 1)):
            steps = {"Z": abs(float(stated.get("spacing", 1))), "Y": 1 / y, "X": 1 / x}
            return steps, stated.get("unit")
    return {}, None


def _read(path: Path, window: Window) -> NDArray[Any]:
    from tifffile import TiffFile

    with TiffFile(path) as file:
        series = _only_series(file)
        if window == whole(series.shape):
            return np.asarray(series.asarray()).reshape(series.shape)
        if series.dataoffset is not None:
            dtype = series.dtype.newbyteorder(file.byteorder)
            return np.asarray(np.memmap(path, dtype, "r", series.dataoffset, series.shape)[window])
        import zarr

        with series.aszarr(level=0) as store:
            return np.asarray(zarr.open_array(store, mode="r")[window])


def _described(path: Path, file: Any, series: Any) -> StoredArray:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

    page, axes = series.keyframe, _axes(series)
    model, bits = PHOTOMETRIC(page.photometric).name, page.bitspersample
    lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    inverted = model == "MINISWHITE" and series.dtype.kind in "bu"
    plain = inverted or model in ("MINISBLACK", "RGB", "PALETTE")
    if not plain and (bits > 8 or model not in ("SEPARATED", "YCBCR", "CIELAB")):
        raise ValueError(f"its colours are {bits}-bit {model}; save it as grey or RGB")
    # Fax compression, usual for one bit, is new in imagecodecs.
    if not plain or (bits == 1 and page.compression not in TIFF.DECOMPRESSORS):
        return replace(open_picture(path), format="tiff", lossy=lossy)

    bare = series.kind == "shaped"  # an array, for which tifffile chose the tags
    has_alpha = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    white = 2**bits - 1 if series.dtype.kind == "u" else None
    steps, unit = _calibration(file, series)
    palette = None
    # With several channels or slices, a colour map only tints them on the screen.
    if model == "PALETTE" and bits <= 8 and series.size == page.imagelength * page.imagewidth:
        colours = page.colormap.T
        palette = padded_palette(colours >> 8 if colours.max() > 255 else colours)
    chunks = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
    stored = StoredArray(
        "tiff",
        series.shape,
        series.dtype,
        axes,
        partial(_read, path),
        chunks=None if page.is_final else tuple(chunks.get(axis, 1) for axis in series.axes),
        spacing=tuple(map(steps.get, series.axes)),
        placement={"flavour": series.kind, "unit": unit}
        if series.kind in ("ome", "imagej")
        else {},
        white=white if bits < 8 * series.dtype.itemsize and palette is None else None,
        palette=palette,
        lossy=lossy,
        alpha=("by-default" if bare else "tagged") if has_alpha else None,
    )

    inverted = inverted and not (bare and bits == 1)
    orientation = page.tags.valueof("Orientation", 1)
    if not inverted and orientation == 1:
        return stored
    check_size((series.size // page.samplesperpixel,), page.samplesperpixel)
    values = series.asarray().reshape(series.shape)
    if inverted:
        values = ~values if white is None else white - values
    values = upright(values, orientation, series.axes.index("Y"))
    if orientation in (5, 6, 7, 8):
        swapped = series.axes.replace("YX", "XY")
        stored = replace(stored, spacing=tuple(map(steps.get, swapped)))
    return replace(stored, shape=values.shape, read=values.__getitem__, windowed=False, chunks=None)


def open_tiff(path: Path) -> StoredArray:
    """A TIFF that is turned, inverted or in CMYK is decoded at once; any other by windows."""
    from tifffile import TiffFile

    with TiffFile(path) as file:
        if file.is_ome:
            _check_ome_claims(file)
        series = _only_series(file)
        check_claim(series.shape)
        _check_complete(file, series)
        stored, page = _described(path, file, series), series.keyframe
        has_mask = any(each.keyframe.is_mask for each in file.series)
        is_geo = has_mask or sidecars(path) or any(tag in page.tags for tag in GEO_TAGS)
        if is_geo and series.size == page.size and page.tags.valueof("Orientation", 1) == 1:
            return georeferenced(stored, path)
        if (nodata := page.tags.valueof("GDAL_NODATA")) is not None:  # GDAL reads only one page
            return replace(stored, nodata=float(nodata))
    return stored

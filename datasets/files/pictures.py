"""Decodes image files to their stored values, upright and at their full depth."""

import os
import warnings
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from fuzzsweep.datasets.case import read_npy
from fuzzsweep.datasets.settings import reading

MAX_PIXELS = 8192 * 8192
MAX_VALUES = 4 * MAX_PIXELS  # a gibibyte in float32
SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".npy", ".png", ".tif", ".tiff", ".webp"}
_PILLOW_FORMATS = ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]
_LIMIT = f"the limit of {MAX_PIXELS:,} pixels and {MAX_VALUES:,} values"


class Picture(NamedTuple):
    values: NDArray[Any]  # (H, W) or (H, W, bands)
    alpha: NDArray[Any] | None = None
    palette: NDArray[np.uint8] | None = None  # (256, 3), if the values are indices
    white: int | None = None  # if the file states its depth
    lossy: bool = False

    def indices(self) -> NDArray[np.intp]:
        """The entries of the palette that occur."""
        return np.flatnonzero(Image.fromarray(self.values).histogram())

    def colours(self) -> NDArray[np.uint8]:
        """The palette, as (256,) if the picture uses only its greys."""
        palette = np.asarray(self.palette)
        return palette if np.ptp(palette[self.indices()], axis=1).any() else palette[:, 0]


def check_size(height: int, width: int, bands: int = 1) -> None:
    if height * width > MAX_PIXELS or height * width * bands > MAX_VALUES:
        raise ValueError(f"{width:,} × {height:,} × {bands} is past {_LIMIT}")


def from_array(values: NDArray[Any]) -> Picture:
    """A fourth band is alpha only if it is opaque throughout: otherwise it may be a measurement."""
    shape = values.shape
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3) or not values.size:
        raise ValueError(f"expected numbers (H, W) or (H, W, bands), not {values.dtype} {shape}")
    if values.ndim == 2:
        check_size(*shape)
        return Picture(values)
    if shape[2] > 4 and 4 * shape[0] <= min(shape[1:]):
        raise ValueError(f"the shape {shape} seems to have its bands first; put them last")
    check_size(*shape)
    if shape[2] == 4 and values[0, 0, 3] in (1, 255, 65535) and is_flat(values[..., 3]):
        return Picture(values[..., :3])
    return Picture(values[..., 0] if shape[2] == 1 else values)


def is_flat(values: NDArray[Any]) -> bool:
    """Whether all pixels are alike."""
    return bool((values[0] == values[0, 0]).all() and (values == values[0]).all())


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view, by the orientation tag of EXIF and TIFF."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


def _ends_as_jpeg(stream: BinaryIO) -> bool:
    """libjpeg alone would fill the rest of a truncated file with grey."""
    stream.seek(-2, os.SEEK_END)
    return stream.read() == b"\xff\xd9"


def _is_lossy_webp(stream: BinaryIO) -> bool:
    """Pillow does not say. The picture's chunk is "VP8 " if it is, and "VP8L" if not."""
    stream.seek(12)
    while (head := stream.read(8)) and not head.startswith((b"VP8 ", b"VP8L")):
        size = int.from_bytes(head[4:], "little")
        stream.seek(size + size % 2, os.SEEK_CUR)
    return head.startswith(b"VP8 ")


def _with_pillow(stream: BinaryIO, deep_png: bool = False) -> Picture:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            file = Image.open(stream, formats=_PILLOW_FORMATS)
    except Image.DecompressionBombError as error:
        raise ValueError(f"its size is past {_LIMIT}") from error
    except UnidentifiedImageError as error:
        raise ValueError("it is not a PNG, JPEG, TIFF, GIF, BMP, WebP or NPY file") from error
    with file:
        check_size(file.height, file.width, len(file.getbands()))
        lossy = file.format in ("JPEG", "MPO")  # the further frames of an MPO are previews
        if getattr(file, "is_animated", False) and not lossy:
            raise ValueError("it holds several frames; save each as a file of its own")
        palette = None
        if deep_png:  # Pillow would keep only the high bytes
            from imagecodecs import png_decode

            stream.seek(0)
            values = png_decode(stream.read())
        elif file.format == "JPEG" and file.mode in ("L", "RGB") and _ends_as_jpeg(stream):
            from imagecodecs import jpeg8_decode

            stream.seek(0)
            values = jpeg8_decode(stream.read())  # Pillow's values, without its two copies
        elif file.mode in ("CMYK", "YCbCr", "LAB", "PA"):
            values = np.asarray(file.convert("RGB"))
        else:
            values = np.asarray(file)
        if file.mode == "P":
            palette = np.zeros((256, 3), np.uint8)
            colours = file.getpalette() or []
            palette.flat[: len(colours)] = colours
        values = _upright(values, file.getexif().get(ExifTags.Base.Orientation, 1))
        lossy = lossy or (file.format == "WEBP" and _is_lossy_webp(stream))
    if values.shape[2:] in ((2,), (4,)):
        colour = values[..., 0] if values.shape[2] == 2 else values[..., :3]
        return Picture(colour, values[..., -1], lossy=lossy)
    return Picture(values, palette=palette, lossy=lossy)


def _bands_last(axes: str, shape: tuple[int, ...]) -> list[int]:
    """The order in which to take the axes of a TIFF series, named as tifffile names them."""
    if axes in ("YX", "YXS", "YXC", "YXQ") or (axes == "QYX" and shape[2] < shape[0]):
        return list(range(len(axes)))  # QYX: an array that was saved with no word on its axes
    if axes in ("SYX", "CYX", "QYX", "IYX"):
        return [1, 2, 0]
    raise ValueError(f"it is a stack with the axes {axes} {shape}; save each image by itself")


def _tiff(stream: BinaryIO) -> Picture:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(stream) as file:
        if not file.series:
            raise ValueError("it holds no image")
        series, *others = file.series
        page = series.keyframe
        if any(other.shape == series.shape for other in others):
            raise ValueError("it holds several images; save each as a file of its own")
        order = _bands_last(series.axes, series.shape)
        check_size(*(series.shape[axis] for axis in order))
        lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
            if page.bitspersample <= 8:
                return _with_pillow(stream)._replace(lossy=lossy)
            if page.photometric != PHOTOMETRIC.MINISWHITE or series.dtype.kind != "u":
                model = f"{page.bitspersample}-bit {PHOTOMETRIC(page.photometric).name}"
                raise ValueError(f"its colours are {model}; save it as grey or RGB")
        values = _upright(series.asarray().transpose(order), page.tags.valueof("Orientation", 1))
    white = 2**page.bitspersample - 1 if values.dtype.kind == "u" else None
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        values = white - values
    # Writers tag the last of four bands as alpha unasked, so one that varies is kept.
    tagged = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if tagged and is_flat(values[..., -1]):
        values = values[..., :-1]
    if values.shape[2:] == (1,):
        values = values[..., 0]
    packed = page.bitspersample < 8 * values.itemsize
    return Picture(values, white=white if packed else None, lossy=lossy)


def decode(path: Path) -> Picture:
    """The format is told from the content. The size is checked before any pixel is decoded."""
    # Given a path instead of a stream, Pillow maps a raw TIFF and garbles it if it is turned.
    with reading(path, "an image"), Path(path).open("rb") as stream:
        start = stream.read(26)
        stream.seek(0)
        if start.startswith(np.lib.format.MAGIC_PREFIX):
            return from_array(read_npy(path))
        if start.startswith((b"II", b"MM")):
            return _tiff(stream)
        # A PNG's first chunk has the bit depth at byte 24, then the colour type: 0 is plain grey.
        deep_png = start[1:4] == b"PNG" and start[24:25] == b"\x10" and start[25] > 0
        return _with_pillow(stream, deep_png)

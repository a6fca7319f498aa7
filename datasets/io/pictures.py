"""PNG, JPEG, GIF, BMP, WebP and PPM, through Pillow: upright, and at their full depth."""

import os
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile, PngInfo

from fuzzsweep.datasets.files.signatures import HEAD, described
from fuzzsweep.datasets.io.output import SOFTWARE, Output
from fuzzsweep.datasets.io.stored import StoredArray

MAX_PIXELS = 8192 * 8192
_PILLOW_FORMATS = ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM"]
_LIMIT = f"the limit of {MAX_PIXELS:,} pixels for its format"
_UNKNOWN = "not a PNG, JPEG, TIFF, GIF, BMP, WebP, PPM, NIfTI, MAT or NPY file"


def used_entries(indices: NDArray[Any]) -> NDArray[np.intp]:
    """The entries of a palette that occur in a picture (H, W)."""
    return np.flatnonzero(Image.fromarray(indices.astype(np.uint8, copy=False)).histogram())


def is_flat(values: NDArray[Any]) -> bool:
    """Whether all pixels of a picture (H, W) or (H, W, bands) are alike."""
    return bool((values[0] == values[0, 0]).all() and (values == values[0]).all())


def upright(values: NDArray[Any], orientation: int, rows: int = 0) -> NDArray[Any]:
    """A view, by the orientation tag of EXIF and TIFF. The columns follow the axis `rows`."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(rows, rows + 1)
    if orientation in (3, 4, 7, 8):
        values = np.flip(values, rows)
    return np.flip(values, rows + 1) if orientation in (2, 3, 6, 7) else values


def _better_decoder(file: Image.Image, stream: BinaryIO) -> str | None:
    """The name of a decoder in imagecodecs, if Pillow would be wrong or slow on this file."""
    stream.seek(0)
    start = stream.read(29)
    if file.format == "PNG" and file.mode in ("RGB", "RGBA") and start[24] == 16:
        return "png_decode"  # Pillow would keep only the high bytes
    if file.format == "BMP" and (file.mode, start[28]) in (("1", 4), ("1", 8), ("L", 4)):
        return "bmp_decode"  # Pillow infers the depth from a palette of greys
    stream.seek(-2, os.SEEK_END)  # libjpeg would fill the rest of a truncated file with grey
    if file.format == "JPEG" and file.mode in ("L", "RGB") and stream.read() == b"\xff\xd9":
        return "jpeg8_decode"  # Pillow's values, without its two copies
    return None


def _is_lossy_webp(stream: BinaryIO) -> bool:
    """Whether the picture's chunk is "VP8 " and not "VP8L". Pillow does not tell."""
    stream.seek(12)
    while (head := stream.read(8)) and not head.startswith((b"VP8 ", b"VP8L")):
        size = int.from_bytes(head[4:], "little")
        stream.seek(size + size % 2, os.SEEK_CUR)
    return head.startswith(b"VP8 ")


def padded_palette(colours: Any) -> NDArray[np.uint8]:
    """A palette of any length as (256, 3)."""
    palette = np.zeros((256, 3), np.uint8)
    palette.flat[: np.size(colours)] = colours
    return palette


def _with_pillow(stream: BinaryIO) -> StoredArray:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            file = Image.open(stream, formats=_PILLOW_FORMATS)
    except Image.DecompressionBombError as error:
        raise ValueError(f"its size is past {_LIMIT}") from error
    except UnidentifiedImageError as error:
        stream.seek(0)
        raise ValueError(f"it is {described(stream.read(HEAD)) or _UNKNOWN}") from error
    with file:
        if file.height * file.width > MAX_PIXELS:
            raise ValueError(f"{file.width:,} × {file.height:,} is past {_LIMIT}")
        lossy = file.format in ("JPEG", "MPO")  # the further frames of an MPO are previews
        if getattr(file, "is_animated", False) and not lossy:
            raise ValueError("it holds several frames; save each as a file of its own")
        if decoder := _better_decoder(file, stream):
            import imagecodecs

            stream.seek(0)
            values = getattr(imagecodecs, decoder)(stream.read())
            values = values[..., 0] if file.mode == "1" and values.ndim == 3 else values
        else:
            converted = file.mode in ("CMYK", "YCbCr", "LAB")
            values = np.asarray(file.convert("RGB") if converted else file)
        if file.format == "PPM" and file.mode == "I":  # Pillow widens its 16 bits to 32
            values = values.astype(np.uint16)
        palette = None
        if file.mode in ("P", "PA"):
            palette = padded_palette(file.getpalette() or [])
            if "transparency" in file.info:
                values = np.dstack([values, np.asarray(file.convert("RGBA"))[..., 3]])
        # Pillow has turned a TIFF itself, and removed its tag.
        values = upright(values, file.getexif().get(ExifTags.Base.Orientation, 1))
        lossy = lossy or (file.format == "WEBP" and _is_lossy_webp(stream))
    alpha = "certain" if values.shape[2:] in ((2,), (4,)) else None
    axes = "yxc"[: values.ndim]
    return StoredArray.of("picture", values, axes, palette=palette, lossy=lossy, alpha=alpha)


def open_picture(path: Path) -> StoredArray:
    """These formats have no windows, so the file is decoded as soon as its size is checked."""
    # Given a path instead of a stream, Pillow maps a raw TIFF and garbles it if it is turned.
    with path.open("rb") as stream:
        return _with_pillow(stream)


def write_png(path: Path, output: Output) -> None:
    """Labels of up to 16 bits, or 8-bit colours."""
    values = output.values[...]
    if values.dtype.itemsize > 2:
        raise ValueError(f"A PNG cannot hold labels up to {values.max()}: write .npy instead.")
    mark = PngInfo()
    mark.add_text("Software", SOFTWARE)
    Image.fromarray(values).save(path, "PNG", compress_level=1, pnginfo=mark)


def software(path: Path) -> str:
    with path.open("rb") as stream:  # unlike `Image.open`, this takes a picture of any size
        return str(PngImageFile(stream).info.get("Software"))

"""Writes an array in the format that a file's name asks for, so that it overlays its image."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.datasets.files.writing import staged
from fuzzsweep.datasets.io import mat, nifti, npy, ome_zarr, pictures, tiff_writer
from fuzzsweep.datasets.io.formats import suffix_of
from fuzzsweep.datasets.io.output import SOFTWARE, Output
from fuzzsweep.datasets.io.stored import Shape


class _Writer(NamedTuple):
    write: Callable[[Path, Output], None]
    software: Callable[[Path], str]  # reads what a file says of the program that wrote it


_TIFF = (
    ".tif",
    ".tiff",
    ".btf",
    ".gtif",
    ".gtiff",
    ".geotiff",
    ".ome.tif",
    ".ome.tiff",
    ".ome.btf",
)
_WRITERS = {
    ".png": _Writer(pictures.write_png, pictures.software),
    ".npy": _Writer(npy.write_npy, npy.software),
    ".mat": _Writer(mat.write_mat, mat.software),
    **dict.fromkeys((".nii", ".nii.gz"), _Writer(nifti.write_nifti, nifti.software)),
    **dict.fromkeys((".zarr", ".ome.zarr"), _Writer(ome_zarr.write_zarr, ome_zarr.software)),
    **dict.fromkeys(_TIFF, _Writer(tiff_writer.write_tiff, tiff_writer.software)),
}
WRITABLE = tuple(_WRITERS)


def suffix_like(placement: dict[str, Any] | None, shape: Shape) -> str:
    """The extension of an image's own format; or .png for a flat picture that has no placement."""
    placement = placement or {}
    format = placement.get("format")
    if format == "nifti":
        return ".nii.gz"
    if format == "zarr":
        return ".ome.zarr" if "ome_axes" in placement else ".zarr"
    if format == "mat":
        return ".mat"
    if format == "geotiff" or placement.get("flavour"):
        return ".ome.tif" if placement.get("flavour") == "ome" else ".tif"
    if len(shape) == 2 and math.prod(shape) <= pictures.MAX_PIXELS:
        return ".png"
    return ".tif" if format in ("tiff", "picture") else ".npy"


def is_ours(path: Path) -> bool:
    """Whether the file says that we wrote it."""
    with suppress(Exception):  # each library has its own errors for a file of another kind
        return _WRITERS[suffix_of(path).lower()].software(path) == SOFTWARE
    return False


def check_writable(path: Path, shape: Shape) -> None:
    """Refuse, before any work, what `write_output` could not write for this spatial shape."""
    if path.suffix.lower() == ".png" and len(shape) == 3:
        raise ValueError(f"{path} cannot hold a volume. Write .nii.gz, .tif, .npy or .zarr.")
    if path.is_dir() and any(path.iterdir()) and not is_ours(path):
        raise ValueError(f"{path} is not ours, and is never overwritten. Choose another output.")


def write_output(path: Path, output: Output) -> None:
    """Write a file or a zarr folder, a slab at a time. It appears whole or not at all.

    Parameters
    ----------
    path : Path
        Its extension, one of `WRITABLE`, chooses the format.
    output : Output
        If its image had that format, the file gets the image's axis order and its affine,
        georeferencing or scale. In another format it keeps the order of its spatial axes, and
        their spacing where the format has a place for it.
    """
    check_writable(path, output.shape)
    with staged(path) as partial:
        _WRITERS[suffix_of(path).lower()].write(partial, output)

"""Saves an array as a file that other programs read, without loss."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fuzzsweep.pipeline.results.folder import replace_file


def save_array(file: Path, array: NDArray[Any]) -> None:
    """By the file's suffix: as NPY, as TIFF, or else as PNG, which takes whole numbers."""
    content = io.BytesIO()
    if file.suffix.lower() == ".npy":
        np.save(content, array)
    elif file.suffix.lower() == ".tif":
        from tifffile import imwrite

        colours = "rgb" if array.shape[2:] == (3,) else "minisblack"
        bands = "contig" if array.ndim == 3 else None
        imwrite(content, array, photometric=colours, planarconfig=bands)
    elif (top := array.max()) < 2**16:
        picture = Image.fromarray(array.astype(np.min_scalar_type(top), copy=False))
        picture.save(content, "PNG", compress_level=1)
    else:
        raise ValueError(f"A PNG cannot hold labels up to {top}: write {file.stem}.npy instead.")
    replace_file(file, content.getvalue())

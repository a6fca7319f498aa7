"""Reads images and masks."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fuzzsweep.datasets.case import Case, Recipe, Truth
from fuzzsweep.datasets.dataset import SourceSettings


def read_image(path: Path) -> NDArray[np.float32]:
    """(H, W) or (H, W, bands) on a 0-1 scale."""
    with Image.open(path) as image:
        mode = "RGB" if image.mode in ("RGB", "RGBA") else "L"
        return np.asarray(image.convert(mode), np.float32) / np.float32(255)


def read_mask(path: Path) -> Truth:
    with Image.open(path) as image:
        return Truth.of(np.asarray(image))


def read_case(image: Path, mask: Path | None) -> Case:
    return Case("image", read_image(image), (read_mask(mask),) if mask else ())


def image_source(source: SourceSettings) -> Recipe:
    if source.path is None:
        raise ValueError("A source needs a path.")
    return partial(read_case, source.path, source.truth)

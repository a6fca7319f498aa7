"""Feature extractors: an image (H, W) or (H, W, bands) on a 0-1 scale to features (H, W, D)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.imaging.gabor import gabor


def pixels(image: NDArray[Any]) -> NDArray[np.float32]:
    """The pixels' own values, on a 0-255 scale."""
    return np.asarray(np.multiply(np.atleast_3d(image), 255, dtype=np.float32))


def lab(image: NDArray[Any]) -> NDArray[np.float32]:
    """CIE Lab of sRGB; for a grey image, lightness alone."""
    from skimage.color import rgb2lab  # slow to import

    bands = np.atleast_3d(image).astype(np.float32)
    if bands.shape[2] == 1:
        return np.ascontiguousarray(rgb2lab(np.repeat(bands, 3, axis=2))[..., :1])
    if bands.shape[2] != 3:
        raise ValueError(f"Lab features need a grey or RGB image, not {bands.shape[2]} bands.")
    return np.asarray(rgb2lab(bands))


FEATURES: dict[str, Callable[..., NDArray[Any]]] = {"pixels": pixels, "lab": lab, "gabor": gabor}

"""Feature extractors: an image or volume, with or without channels, to features (*grid, D).

Each takes `image_shape`, `roi` and `spacing` as `Grid.of_image` does, reads nothing outside the
region, and gives 0 there. One with the attribute `by_patch` gives (rows, columns, D) instead, for
patches that tile the least box around the region.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.deep.features import dinov2
from fuzzsweep.algorithms.imaging.gabor import gabor
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.imaging.images import on_unit_scale


def pixels(
    image: NDArray[Any],
    *,
    image_shape: Shape | None = None,
    roi: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> NDArray[np.float32]:
    """The samples' own values times 255, which takes a picture from a 0-1 to a 0-255 scale."""
    grid = Grid.of_image(image, image_shape, roi, spacing)
    return grid.scatter(np.multiply(grid.rows(image), 255, dtype=np.float32))


def lab(
    image: NDArray[Any],
    *,
    image_shape: Shape | None = None,
    roi: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> NDArray[np.float32]:
    """CIE Lab of sRGB; for a grey image, lightness alone. Values beyond 0-1 are brought there."""
    from skimage.color import rgb2lab  # slow to import

    grid = Grid.of_image(image, image_shape, roi, spacing)
    bands = grid.rows(image).astype(np.float32)
    if bands.shape[1] not in (1, 3):
        raise ValueError(f"Lab features need a grey or RGB image, not {bands.shape[1]} bands.")
    if bands.min() < 0 or bands.max() > 1:
        bands = on_unit_scale(bands, grid.cropped)
    if bands.shape[1] == 1:
        return grid.scatter(rgb2lab(np.repeat(bands, 3, axis=1))[:, :1].copy())
    return grid.scatter(rgb2lab(bands))


def interpolated(patches: NDArray[Any], grid: Grid) -> NDArray[Any]:
    """From patches (rows, columns, D) to the samples (N, D), linearly between their centres."""
    box = grid.cropped
    for axis, length in enumerate(box.shape):
        count = patches.shape[axis]
        places = ((np.arange(length) + 0.5) * count / length - 0.5).clip(0, count - 1)
        before, share = places.astype(np.intp), (places % 1).astype(patches.dtype)
        steps = np.diff(patches, axis=axis, append=patches.take([-1], axis)).take(before, axis)
        steps *= share.reshape(-1, *[1] * (2 - axis))
        steps += patches.take(before, axis)
        patches = steps
    return box.rows(patches)


FEATURES: dict[str, Callable[..., NDArray[Any]]] = {
    "pixels": pixels,
    "lab": lab,
    "gabor": gabor,
    "dinov2": dinov2,
}

"""The extractor `dinov2`."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.deep.weights import DEFAULT_MODEL, model_files
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.parameters import Allowed, Flag, OptionalCount, check_parameters, whole

_MOST_PATCHES = 20_000  # attention takes minutes there, and grows with the square
_MODEL = Allowed("a name on the hub or a folder", lambda v: isinstance(v, str | Path) and v != "")
_PATCHES = Allowed(
    f"a whole number from 1 to {_MOST_PATCHES:,}", lambda v: whole(1).test(v) and v <= _MOST_PATCHES
)


def _lattice(box: Grid, count: int) -> tuple[int, int]:
    """The rows and columns of about `count` square patches, none of them smaller than a pixel."""
    height, width = np.multiply(box.shape, box.steps)
    side = math.sqrt(height * width / count)
    rows, columns = np.rint([height / side, width / side]).clip(1, np.minimum(box.shape, count))
    return int(rows), int(columns)


def _principal_components(features: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    rows = features.reshape(-1, features.shape[2]).astype(np.float64)
    rows -= rows.mean(axis=0)
    axes = np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]
    axes *= np.sign(axes.sum(axis=0))  # or else the signs would depend on the LAPACK
    return np.asarray(rows @ axes, np.float32).reshape(*features.shape[:2], -1)


def dinov2(
    image: NDArray[Any],
    *,
    model: Annotated[str | Path, _MODEL] = DEFAULT_MODEL,
    patches: Annotated[int, _PATCHES] = 800,
    components: OptionalCount = 20,
    denoise: Flag = True,
    image_shape: Shape | None = None,
    roi: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> NDArray[np.float32]:
    """Self-supervised features of a photograph, from DINOv2. Needs the extra `deep`.

    Parameters
    ----------
    image : array (H, W) or (H, W, 3)
    model : str or Path
        A folder with config.json and model.safetensors, or a name on the Hugging Face hub, which
        is downloaded at its first use.
    patches : int
        About how many patches tile the image, whatever its size.
    components : int or None
        How many principal components of this image's unit-length tokens to keep. None keeps the
        tokens themselves, and only those can be compared between images.
    denoise : bool
        Whether impulses and white noise are removed first, if the image has any.
    image_shape, roi, spacing : optional
        As in `Grid.of_image`. Nothing outside the region is read.

    Returns
    -------
    float32 array (rows, columns, D)
        The patches tile the least box around the region. `features.interpolated` takes them to
        the pixels, as a sweep does for every method.
    """
    settings = {"model": model, "patches": patches, "components": components, "denoise": denoise}
    check_parameters(dinov2, settings)
    from fuzzsweep.algorithms.deep.photograph import photograph  # numba is slow to import

    image = np.asarray(image)
    grid = Grid.of_image(image, image_shape, roi, spacing)
    rgb = photograph(grid.rows(image), grid.cropped, denoise)
    files, lattice = model_files(model), _lattice(grid.cropped, patches)
    from fuzzsweep.algorithms.deep.network import embed  # now that PyTorch is known to be there

    tokens = embed(files, rgb, *lattice)
    tokens /= np.linalg.norm(tokens, axis=2, keepdims=True)
    return tokens if components is None else _principal_components(tokens, components)


dinov2.by_patch = True  # type: ignore[attr-defined]

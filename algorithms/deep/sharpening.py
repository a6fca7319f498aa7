"""From the features of coarse square patches to those of superpixels, along the image's edges."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fuzzsweep.algorithms.deep.superpixels import Superpixels
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.kernels.lanes import Array

_COLOUR_STEP = 0.03  # neighbours whose colours are this far apart are tied half as strongly
_ANCHOR = 0.1  # how strongly a superpixel keeps to the patches that it lies in


def sharpened(patches: Array, parts: Superpixels, box: Grid, smoothness: float) -> Array:
    """The features (S, D) of the superpixels that best explain the patches' (rows, columns, D).

    A patch on an outline sees a mixture of both sides. So each patch should be the mean of the
    superpixels in it, and neighbours of like colour should have like features. That is one sparse
    least-squares problem, and it moves each change of the features to the nearest edge.
    """
    rows, columns, depth = patches.shape
    row, column = (
        (2 * np.arange(pixels) + 1) * count // (2 * pixels)
        for pixels, count in zip(box.shape, (rows, columns), strict=True)
    )
    patch_of = box.gather(row[:, None] * columns + column)
    shares = np.full(box.n_samples, 1 / box.n_samples)
    count = len(parts.sizes)
    overlaps = sparse.csr_array((shares, (patch_of, parts.labels)), (rows * columns, count))
    areas = overlaps.sum(axis=1)
    mixing = overlaps.T @ sparse.diags_array(1 / np.where(areas > 0, areas, 1)) @ overlaps

    i, j = parts.pairs.T
    steps = np.square(parts.colours[i] - parts.colours[j]).sum(axis=1) / _COLOUR_STEP**2
    ties = sparse.csr_array((smoothness * parts.lengths / (1 + steps), (i, j)), (count, count))
    ties += ties.T
    system = mixing + sparse.diags_array(_ANCHOR * parts.sizes + ties.sum(axis=1)) - ties
    seen = (1 + _ANCHOR) * (overlaps.T @ patches.reshape(-1, depth))
    return np.ascontiguousarray(splu(system.tocsc(), "MMD_AT_PLUS_A").solve(seen))

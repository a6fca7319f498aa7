"""Two regions are a figure and its ground, which a normalised cut finds (Shi and Malik 2000).

The top of the hierarchy is a poor guess at them, since a ground of sky and grass is two things.
"""

import numpy as np
from scipy import ndimage
from scipy.linalg import eigh
from scipy.spatial.distance import pdist, squareform

from fuzzsweep.algorithms.deep.hierarchy import Hierarchy
from fuzzsweep.algorithms.deep.superpixels import group_means
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.kernels.lanes import Array

# These were chosen on the Weizmann photographs that are not in the sweep `beyond`.
_REGIONS = 40  # of the hierarchy, which the cut keeps whole
_AXES = 5  # with more, a small oddity such as a date stamp is the easiest thing to cut off
_WIDTH = 0.35  # of the affinity, as a share of the mean squared distance
_SIZE_POWER = 0.8  # below 1, so that a small object holds its own against a wide ground


def _affinities(means: Array, sizes: Array) -> Array:
    """Between regions with these means (R, D), along their principal axes. They sum to 1."""
    centred = means - sizes @ means
    axes = np.linalg.svd(centred * np.sqrt(sizes)[:, None], full_matrices=False).Vh[:_AXES]
    squares = squareform(pdist(centred @ axes.T, "sqeuclidean"))
    links = np.exp(-squares / (_WIDTH * sizes @ squares @ sizes + 1e-12))
    links *= np.outer(sizes, sizes) ** _SIZE_POWER
    return np.asarray(links / links.sum())


def _on_frame(box: Grid) -> Array:
    """Whether each sample is on the outer edge of the image, or of its region of interest."""
    filled = ndimage.binary_fill_holes(box.scatter(np.ones(box.n_samples, bool)))
    return box.gather(~ndimage.binary_erosion(filled))


def figure_and_ground(hierarchy: Hierarchy, features: Array, frame: float) -> Array:
    """Labels (N,) of 0 and 1, given the features (S, D) of at least two superpixels.

    All regions attract each other as far as they are alike, whether or not they touch. So do
    those along the image's frame, and these links weigh `frame` times as much as the others.
    """
    regions, leaf_sizes = hierarchy.of_superpixels(_REGIONS), np.bincount(hierarchy.superpixels)
    labels = regions[hierarchy.superpixels]
    means, sizes = group_means(regions, features, leaf_sizes), np.bincount(labels) / len(labels)

    rim = labels[_on_frame(hierarchy.grid.cropped)]
    exposure = np.bincount(rim, minlength=len(sizes)) / len(rim)
    links = _affinities(means, sizes) + frame * np.outer(exposure, exposure)

    degrees = links.sum(axis=1)
    fiedler = eigh(np.diag(degrees) - links, np.diag(degrees), subset_by_index=(1, 1))[1][:, 0]
    splits = np.argsort(np.argsort(fiedler)) < np.arange(1, len(sizes))[:, None]
    severed = np.sum((splits @ links) * ~splits, axis=1)
    best = splits[np.argmin(severed / (splits @ degrees) + severed / (~splits @ degrees))]
    is_figure = best if exposure @ best < exposure @ ~best else ~best
    return np.asarray(is_figure[labels], np.intp)

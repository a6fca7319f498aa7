"""Small regions that follow an image's edges, and what lies along the borders between them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from skimage.color import rgb2lab
from skimage.measure import block_reduce
from skimage.segmentation import watershed

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.wide_blur import WideBlur
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.regions import after_merges, merge_neighbours
from fuzzsweep.algorithms.scoring.contingency import renumbered

_SIDE = 400  # pixels. The blurs below are for an image of this side, and grow with a larger one.
_ENOUGH = 600  # pixels in the side. A larger image is shrunk towards that, by a whole factor.
_GRAIN, _EDGE, _TEXTURE, _TEXTURE_EDGE, _SURROUND = 0.7, 1.2, 2.0, 3.0, 16.0
_LAB_UNITS = np.array([100, 50, 50], np.float32)  # shading changes lightness more than hue
_FAINT = 0.005  # an edge or a texture that is weaker than this hardly counts
_COLOUR_POWERS = np.array([0.5, 1, 0, 1, 0, 0])  # see `merge_neighbours`


class Superpixels(NamedTuple):
    """Lengths are in units of the image's side, so nothing here depends on its resolution."""

    labels: Array  # (N,): the superpixel of each sample
    sizes: Array  # (S,), which sum to 1
    colours: Array  # (S, 3): Lab
    roughness: Array  # (S,): the logarithm of the usual gradient
    centres: Array  # (S, 2)
    pairs: Array  # (B, 2): neighbours
    lengths: Array  # (B,): of their borders
    contrast: Array  # (B,): the edge's strength there, over the usual strength around it
    texture_edge: Array  # (B,): the gradient of roughness there


def group_means(labels: Array, values: Array, weights: Array) -> Array:
    """The weighted mean (K, D) of the values (N, D) that have each label."""
    members = sparse.csc_array((weights, labels, np.arange(len(labels) + 1)))
    return np.asarray(members @ values / np.bincount(labels, weights)[:, None])


def _slope(planes: Array, sigma: float) -> Array:
    """The length (H, W) of the gradient of blurred planes (D, H, W), times the blur's width."""
    blurred = ndimage.gaussian_filter(planes, sigma, axes=(1, 2), truncate=3)
    padded = np.pad(blurred, [(0, 0), (1, 1), (1, 1)], "edge")
    down = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    across = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    return np.asarray(np.sqrt((down**2 + across**2).sum(axis=0)) * (sigma / 2))


def _borders(labels: Array, cues: Array) -> tuple[Array, Array]:
    """The pairs of neighbours in labels (H, W), each with its length and sums of cues (H, W, C)."""
    count, flat, cues = int(labels.max()) + 1, labels.ravel(), cues.reshape(labels.size, -1)
    places = np.arange(labels.size).reshape(labels.shape)
    left, above = (
        places[:, :-1][labels[:, :-1] != labels[:, 1:]],
        places[:-1][labels[:-1] != labels[1:]],
    )
    one, other = np.r_[left, above], np.r_[left + 1, above + labels.shape[1]]
    ends = flat[one].astype(np.int64), flat[other].astype(np.int64)
    codes, border = np.unique(np.minimum(*ends) * count + np.maximum(*ends), return_inverse=True)
    summed = [np.ones(len(one)), *np.maximum(cues[one], cues[other]).T]
    sums = np.column_stack([np.bincount(border, each) for each in summed]).astype(np.float64)
    return np.column_stack(np.divmod(codes, count)), sums


def _basins(strength: Array, box: Grid) -> Array:
    """Watershed basins (H, W). The outside goes to the nearest, so a region's parts all touch."""
    basins = box.scatter(renumbered(box.gather(watershed(strength))))
    if box.roi is None:
        return basins
    return np.asarray(basins[*ndimage.distance_transform_edt(~box.roi, None, False, True)])


def _merged_basins(rgb: Array, box: Grid, count: int) -> Superpixels:
    side = math.sqrt(box.n_samples)
    zoom = max(1.0, side / _SIDE)
    lab = rgb2lab(rgb) / _LAB_UNITS
    planes = np.ascontiguousarray(lab.transpose(2, 0, 1))
    strength = _slope(planes, _EDGE * zoom)
    around = WideBlur(np.ones_like(strength), [_SURROUND * zoom] * 2)(strength)
    grain = ndimage.gaussian_filter(_slope(planes[:1], _GRAIN * zoom), _TEXTURE * zoom, truncate=3)
    roughness = np.log(grain + _FAINT)
    cues = np.dstack(
        [
            strength + _FAINT,
            strength / (around + _FAINT) + _FAINT,
            _slope(roughness[None], _TEXTURE_EDGE * zoom) + 4 * _FAINT,
        ]
    )
    places = np.moveaxis(np.indices(box.shape, np.float32), 0, -1) / np.float32(side)
    values, ones = box.gather(np.dstack([lab, roughness, places])), np.ones(box.n_samples)

    basins = _basins(strength, box)
    labels = box.gather(basins)
    sizes = np.bincount(labels) / len(labels)
    colours = group_means(labels, values[:, :3], ones)
    left = min(count, len(sizes))
    merges = merge_neighbours(colours, sizes, *_borders(basins, cues), _COLOUR_POWERS, left)[0]
    merged = after_merges(merges, len(sizes))[basins]

    labels = box.gather(merged)
    means = group_means(labels, values, ones)
    pairs, sums = _borders(merged, cues)
    return Superpixels(
        labels,
        np.bincount(labels) / len(labels),
        means[:, :3],
        means[:, 3],
        means[:, 4:],
        pairs,
        sums[:, 0] / side,
        sums[:, 2] / sums[:, 0],
        sums[:, 3] / sums[:, 0],
    )


def superpixels(rgb: Array, box: Grid, count: int) -> Superpixels:
    """At most `count` of them: watershed basins of the gradient, merged by colour.

    A large image is shrunk first, by less than the width of the blur that finds its edges.
    """
    factor = min(math.isqrt(box.n_samples) // _ENOUGH, *box.shape)
    if factor < 2:
        return _merged_basins(rgb, box, count)
    padding = [(0, -length % factor) for length in box.shape]
    small = block_reduce(np.pad(rgb, [*padding, (0, 0)], "edge"), (factor, factor, 1), np.mean)
    inside = None if box.roi is None else block_reduce(box.roi, factor, np.any)
    blocks = Grid(small.shape[:2], inside)
    parts = _merged_basins(small, blocks, count)
    block_of = np.ix_(*(np.arange(length) // factor for length in box.shape))
    labels = box.gather(blocks.scatter(parts.labels)[block_of])
    return parts._replace(labels=labels, sizes=np.bincount(labels) / len(labels))

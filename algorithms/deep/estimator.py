"""Deep regions: our own method for photographs. docs/deep-regions.md explains it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.counting import Counting
from fuzzsweep.algorithms.deep.features import dinov2
from fuzzsweep.algorithms.deep.figure import figure_and_ground
from fuzzsweep.algorithms.deep.hierarchy import Hierarchy, agglomerate
from fuzzsweep.algorithms.deep.photograph import photograph
from fuzzsweep.algorithms.deep.sharpening import sharpened
from fuzzsweep.algorithms.deep.superpixels import Superpixels, superpixels
from fuzzsweep.algorithms.estimator import as_samples, check_clusters
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Flag, NonNegative, OptionalPositive
from fuzzsweep.algorithms.sharing import shared

_SUPERPIXELS = 1200


def _superpixels(image: Array, grid: Grid, count: int, denoise: bool) -> Superpixels:
    return superpixels(photograph(grid.rows(image), grid.cropped, denoise), grid.cropped, count)


def _checked(patch_features: ArrayLike) -> Array:
    patches = np.asarray(patch_features)
    if patches.ndim != 3 or not patches.size:
        raise ValueError(f"patch_features must be (rows, columns, D), not {patches.shape}.")
    as_samples(patches.reshape(-1, patches.shape[2]), "patch_features")
    return patches


def _tree(
    image: Array,
    patches: Array,
    grid: Grid,
    count: int,
    denoise: bool,
    smoothness: float,
    colour: float,
    edges: bool,
) -> tuple[Hierarchy, Array]:
    """The hierarchy, and the features and colours of its superpixels."""
    parts = shared(_superpixels, image, grid, count, denoise)
    features = sharpened(patches, parts, grid.cropped, smoothness)
    tree = agglomerate(parts, features, grid, colour, edges)
    return tree, np.hstack([features, colour * parts.colours])


@dataclass(eq=False, repr=False)
class DeepRegions(Counting):
    """Segments a photograph into the things that it shows, by pretrained features.

    DINOv2's patch features are sharpened along the image's edges, and superpixels then merge by
    those features, by colour and by the borders between them. Nothing is random.

    Parameters
    ----------
    n_clusters : int, optional
        The number of regions. By default the image decides. Two regions are a figure and its
        ground, and need not be connected; any other number is a cut of the hierarchy.
    scale : float, optional
        Where the hierarchy is cut, in place of `n_clusters`: by default at 1. A larger scale
        gives fewer regions.
    colour : float, default 0.6
        The weight of colour and roughness beside the features.
    smoothness : float, default 0.3
        How strongly neighbours of like colour share their features.
    edges : bool, default True
        Whether the border between two regions counts in the cost of merging them.
    frame : float, default 0.25
        With two regions, how strongly all that touches the image's frame is taken for one.
    denoise : bool, default True
        Whether impulses and white noise are removed first, if the image has any.

    Attributes
    ----------
    labels_ : array (N,)
        The region of each sample, from 0. With `n_clusters=2`, 1 is the figure.
    n_clusters_ : int
        The number of regions.
    hierarchy_ : Hierarchy
        The regions at every other scale.
    collapsed_ : bool
        Whether the image has too few edges for `n_clusters` regions.
    """

    scale: OptionalPositive = None
    colour: NonNegative = 0.6
    smoothness: NonNegative = 0.3
    edges: Flag = True
    frame: NonNegative = 0.25
    denoise: Flag = True

    replaces_n_clusters = ("scale",)  # so a sweep that sets it does not pass the case's number

    @property
    def needs(self) -> Needs:
        return Needs(case="image", dimensions=(2,), random="never")

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike | None = None,
        y: object = None,
        image: ArrayLike | None = None,
        image_shape: Shape | None = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        patch_features: ArrayLike | None = None,
    ) -> Self:
        """Segment an image.

        Parameters
        ----------
        X : array (N, bands), optional
            The pixels of `image_shape`, which are used if there is no `image`.
        y : ignored
        image : array (H, W) or (H, W, 3), optional
        image_shape, roi, spacing : optional
            As in `Grid.of_image`. With `roi`, X and the results hold only the pixels inside it.
        patch_features : array (rows, columns, D), optional
            Features of about unit length, for patches that tile the least box around the region.
            By default `dinov2` computes them, with its default model.
        """
        self.check_parameters()
        if image is None:
            if X is None or (image_shape is None and roi is None):
                raise ValueError("Give an image, or its pixels X and image_shape.")
            X = as_samples(X)
            grid = Grid.of_samples(len(X), image_shape, roi, spacing)
            assert grid is not None
            image = grid.scatter(X)
        else:
            image = np.asarray(image)
            grid = Grid.of_image(image, image_shape, roi, spacing)
        if (wanted := self.n_clusters) and self.scale:
            raise ValueError("scale and n_clusters both set the number of clusters: keep one.")
        if wanted != 2 and self.frame != DeepRegions.frame:
            raise ValueError("frame tells a figure from its ground, so it needs two clusters.")
        check_clusters(wanted or 1, grid.n_samples, "the image")
        if patch_features is None:
            patch_features = dinov2(
                image, denoise=self.denoise, image_shape=grid.shape, roi=grid.roi, spacing=spacing
            )
        settings = self.denoise, self.smoothness, self.colour, self.edges
        count = max(_SUPERPIXELS, wanted or 1)
        tree, features = shared(_tree, image, _checked(patch_features), grid, count, *settings)
        if wanted == 2 and len(features) > 1:
            self.labels_ = figure_and_ground(tree, features, self.frame)
        else:
            self.labels_ = tree.cut(n_regions=wanted or tree.count(self.scale or 1))
        self.hierarchy_, self.n_clusters_ = tree, int(self.labels_.max()) + 1
        self.collapsed_ = report_empty(self.labels_, wanted or 1)
        return self
